package kustomize

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sys/memo"
)

// The schemas of CRDs are most of a build's text, and kustomize copies each level of them once for every level
// above it. It has no use for them, so it gets stand-ins, and they are put back into what it builds.

const schemaKey, standInKey = "openAPIV3Schema", "vestigeStandIn"

// schemas are those that one build was spared.
type schemas struct {
	// resources says of each file that a kustomization lists as one whether it has been read.
	resources map[string]bool
	byName    map[string]schema
	// needed is set if the build may look into a schema, and so has to be made again with them.
	needed bool
}

func newSchemas() *schemas {
	return &schemas{resources: map[string]bool{}, byName: map[string]schema{}}
}

type schema struct {
	value any
	doc   manifest.Doc
}

// abridged is a file with stand-ins; the zero value if it can have none.
type abridged struct {
	text []byte
	// values and docs give each stand-in's schema, and the index of its document.
	values map[string]any
	docs   map[string]int
}

var abridgedFiles = memo.New[[sha256.Size]byte, abridged](16 << 20)

// list notes the resources of the kustomization in a folder.
func (s *schemas) list(dir string, resources []string) {
	for _, name := range resources {
		if s != nil && !s.resources[path.Join(dir, name)] {
			s.resources[path.Join(dir, name)] = false
		}
	}
}

// hide returns the text that kustomize gets for a file. File is nil if it holds no objects.
func (s *schemas) hide(name string, data []byte, file *manifest.File) []byte {
	if s == nil || !bytes.Contains(data, []byte(schemaKey)) {
		return data
	}
	if read, listed := s.resources[name]; read || !listed || file == nil {
		s.needed = true
		return data
	}
	s.resources[name] = true
	sum := sha256.Sum256(data)
	short, _ := abridgedFiles.Get(sum, len(data)/8, func() (abridged, error) { return abridge(data, fmt.Sprintf("s%x", sum[:8]), file.Docs), nil })
	if short.text == nil {
		return data
	}
	for name, value := range short.values {
		s.byName[name] = schema{value, file.Docs[short.docs[name]]}
	}
	return short.text
}

func abridge(data []byte, prefix string, docs []manifest.Doc) abridged {
	short, indent, count := abridged{values: map[string]any{}, docs: map[string]int{}}, -1, 0
	var previous []byte
	for line := range bytes.Lines(data) {
		content := bytes.TrimSpace(line)
		depth := len(line) - len(bytes.TrimLeft(line, " "))
		if indent >= 0 && (depth > indent || len(content) == 0) {
			if readsOtherwise(previous, content) {
				return abridged{}
			}
			previous = content
			continue
		}
		short.text, indent = append(short.text, line...), -1
		if string(content) == schemaKey+":" {
			short.text = fmt.Appendf(short.text, "%*s%s: %s-%d\n", depth+2, "", standInKey, prefix, count)
			indent, count = depth, count+1
		}
	}
	// Cutting by indentation is right only if nothing else has changed.
	file, err := manifest.Parse("", short.text)
	if err != nil || len(file.Docs) != len(docs) {
		return abridged{}
	}
	for i, doc := range file.Docs {
		if !short.pair(map[string]any(doc.Object), map[string]any(docs[i].Object), i) {
			return abridged{}
		}
	}
	if len(short.values) != count || slices.ContainsFunc(slices.Collect(maps.Values(short.docs)), func(i int) bool { return !docs[i].Object.ID().IsCRD() }) {
		return abridged{}
	}
	return short
}

// pair notes what each stand-in stands for, and reports whether all else is equal.
func (a abridged) pair(short, whole any, doc int) bool {
	same := func(short, whole any) bool { return a.pair(short, whole, doc) }
	switch short := short.(type) {
	case map[string]any:
		whole, ok := whole.(map[string]any)
		if name, isStandIn := short[standInKey].(string); isStandIn {
			a.values[name], a.docs[name] = whole, doc
			return ok && len(short) == 1
		}
		return ok && maps.EqualFunc(short, whole, same)
	case []any:
		whole, ok := whole.([]any)
		return ok && slices.EqualFunc(short, whole, same)
	}
	return object.Equal(short, whole)
}

// Kustomize reads YAML 1.2, with dates, and a patch drops nulls. These are the bare words on which that shows.
var ambiguous = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?i:y|n|yes|no|on|off|null|~)$|\d{4}-\d|[-+]?0[\dxob_]|[-+]?\d[\d.]*[_:]|!!)`)
})

// readsOtherwise reports whether kustomize might take a line to mean something other than Kubernetes does.
func readsOtherwise(previous, line []byte) bool {
	item := bytes.TrimLeft(line, "- ")
	key, value, isField := bytes.Cut(item, []byte(":"))
	if !isField && len(item) == len(line) && !bytes.HasSuffix(previous, []byte(":")) && !bytes.HasSuffix(previous, []byte("[")) {
		// It goes on with a description.
		return false
	}
	for _, part := range [...][]byte{key, value} {
		part, _, _ = bytes.Cut(bytes.TrimSpace(part), []byte(" #"))
		words := [][]byte{part}
		if len(part) > 0 && (part[0] == '[' || part[0] == '{') {
			words = bytes.FieldsFunc(item, func(r rune) bool { return bytes.ContainsRune([]byte(" ,[]{}:"), r) })
		}
		if slices.ContainsFunc(words, func(word []byte) bool {
			return len(word) > 0 && (len(word) <= 4 || word[0] <= '9') && ambiguous().Match(word)
		}) {
			return true
		}
	}
	return false
}

// restore puts the schemas back into a built object, and has their fields located in the file that they came from.
func (s *schemas) restore(doc manifest.Doc, pool *object.Pool) manifest.Doc {
	if s == nil || !doc.Object.ID().IsCRD() {
		return doc
	}
	var source *manifest.Doc
	var whole func(v any) any
	whole = func(v any) any {
		switch v := v.(type) {
		case map[string]any:
			if hidden, ok := s.byName[object.Object(v).Text(standInKey)]; ok {
				source = &hidden.doc
				return hidden.value
			}
			m := maps.Clone(v)
			for key, child := range v {
				m[key] = whole(child)
			}
			return pool.Map(m)
		case []any:
			list := slices.Clone(v)
			for i, item := range v {
				list[i] = whole(item)
			}
			return pool.List(list)
		}
		return v
	}
	doc.Object = whole(map[string]any(doc.Object)).(map[string]any)
	doc.Source = func(field object.Path) *manifest.Doc {
		if !slices.Contains(field, schemaKey) {
			return nil
		}
		return source
	}
	return doc
}
