package manifest

import (
	"crypto/sha256"
	"sync"
)

// Cache parses equal bytes once, so that releases share their unchanged objects.
// The zero value is ready and safe for concurrent use; a nil Cache keeps nothing.
type Cache struct{ files sync.Map }

// Parse is the package's Parse, through the cache.
func (c *Cache) Parse(name string, data []byte) (*File, error) {
	if c == nil {
		return Parse(name, data)
	}
	once, _ := c.files.LoadOrStore(sha256.Sum256(data), sync.OnceValues(func() (*File, error) { return parse(data) }))
	file, err := once.(func() (*File, error))()
	return named(name, file, err)
}
