// Package manifest turns bytes into objects, reading them as Kubernetes does
// and keeping the file and line of every field.
package manifest

import (
	"bytes"
	"errors"
	"path"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"
)

// Limits on one file.
const (
	MaxFileSize   = 64 << 20
	MaxDepth      = 200
	MaxAliasNodes = 1_000_000
)

// File is what one file holds.
type File struct {
	Docs     []Doc
	Warnings []Error
	// Skipped is set for a file that is plainly not a manifest, such as a values file.
	Skipped bool
}

// HasExtension reports whether a file is named as manifests are.
func HasExtension(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".yaml", ".yml", ".json":
		return true
	}
	return false
}

// Parse reads the objects in YAML or JSON text. The name labels positions.
// The File keeps data, which must not change afterwards.
func Parse(name string, data []byte) (*File, error) {
	file, err := parse(data)
	return named(name, file, err)
}

// named labels a copy, since files with equal bytes share one result.
func named(name string, file *File, err error) (*File, error) {
	if err != nil {
		return nil, InFile(name, err)
	}
	out := &File{Skipped: file.Skipped}
	for _, doc := range file.Docs {
		doc.File = name
		out.Docs = append(out.Docs, doc)
	}
	for _, warning := range file.Warnings {
		warning.File = name
		out.Warnings = append(out.Warnings, warning)
	}
	return out, nil
}

// lfsPointer starts the text that git keeps in the place of a large file.
const lfsPointer = "version https://git-lfs.github.com/spec/"

func parse(data []byte) (*File, error) {
	if len(data) > MaxFileSize {
		return nil, limitAt(0, "larger than the limit of %d MiB per manifest file; split it", MaxFileSize>>20)
	}
	if data = UTF8(data); bytes.HasPrefix(data, []byte(lfsPointer)) {
		return nil, errorAt(0, "a Git LFS pointer, not the file itself; check the release out, run 'git lfs pull', and give that folder")
	}
	file, err := read(data)
	if fault, ok := errors.AsType[*Error](err); ok && !fault.limit && !mentionsObjects(data) {
		return &File{Skipped: true, Warnings: []Error{*errorAt(fault.Line, "skipped, as it names no apiVersion or kind and does not parse: %s", fault.Cause)}}, nil
	}
	return file, err
}

func read(data []byte) (*File, error) {
	roots, err := Nodes(data)
	if err != nil {
		return nil, err
	}
	// Node trees are several times the size of their text, so they are dropped
	// here and built again for the few files that a finding points into.
	r := reader{roots: sync.OnceValue(func() []*yaml.Node {
		again, _ := Nodes(data)
		return again
	})}
	for i, root := range roots {
		if err := r.document(i, root); err != nil {
			return nil, err
		}
	}
	switch {
	case r.stray == nil:
		return &File{Docs: r.docs, Warnings: r.warnings}, nil
	case len(r.docs) == 0:
		return &File{Skipped: true}, nil
	}
	return nil, r.stray
}

func mentionsObjects(data []byte) bool {
	return bytes.Contains(data, []byte("apiVersion")) || bytes.Contains(data, []byte("kind")) || bytes.Contains(data, []byte("metadata"))
}
