package object

import "maps"

// Draft is a map that is copied at its first change, so that an unchanged one stays shared.
type Draft struct {
	Map     map[string]any
	Changed bool
}

// Put sets a key, or removes it if value is nil.
func (d *Draft) Put(key string, value any) {
	if !d.Changed {
		own := make(map[string]any, len(d.Map)+1)
		maps.Copy(own, d.Map)
		d.Map, d.Changed = own, true
	}
	if value == nil {
		delete(d.Map, key)
	} else {
		d.Map[key] = value
	}
}
