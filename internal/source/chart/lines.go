package chart

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// lineMap traces rendered lines back to templates. It does so only when asked,
// by running a template again with a mark on each line.
type lineMap struct {
	job       *job
	answers   lookups
	entangled bool
}

// trace returns the origin of each line of a template's text; nil if no marked run gives that many lines.
func (l *lineMap) trace(name string, count int) []object.Position {
	for _, depth := range [...]markDepth{deepMarks, shallowMarks} {
		r := &run{job: l.job, cluster: &recorder{answers: slices.Clone(l.answers)}, revision: l.job.revision(), marks: marking{depth, name}, effects: newEffects()}
		if !l.entangled {
			r.only = map[string]bool{name: true}
		}
		if marked, ok := r.try()[name]; ok && strings.Count(marked, "\n") == count {
			return l.origins(marked, object.Position{File: l.job.templates[name]})
		}
	}
	return nil
}

// of returns the origin of each line of one template's text: the whole file if it cannot be traced.
func (l *lineMap) of(name, text string) func(line int) object.Position {
	whole, count := object.Position{File: l.job.templates[name]}, strings.Count(text, "\n")
	origins := sync.OnceValue(func() []object.Position { return l.trace(name, count) })
	return func(line int) object.Position {
		if all := origins(); len(all) > 0 {
			return all[min(max(line, 1), len(all))-1]
		}
		return whole
	}
}

// origins gives each line the last mark before its first visible character.
func (l *lineMap) origins(text string, current object.Position) []object.Position {
	files := make(map[string]string, len(l.job.templates))
	for name, file := range l.job.templates {
		files[markOf(name)] = file
	}
	var origins []object.Position
	for line := range strings.SplitSeq(text, "\n") {
		origin, settled := current, false
		for {
			before, rest, found := strings.Cut(line, markStart)
			if !found {
				break
			}
			settled = settled || strings.TrimSpace(before) != ""
			var mark string
			mark, line, _ = strings.Cut(rest, markEnd)
			file, number, _ := strings.Cut(mark, "_")
			if n, err := strconv.Atoi(number); err == nil && files[file] != "" {
				current = object.Position{File: files[file], Line: n}
			}
			if !settled {
				origin = current
			}
		}
		origins = append(origins, origin)
	}
	return origins
}
