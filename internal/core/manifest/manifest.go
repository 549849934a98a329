// Package manifest turns bytes into objects, reading them as Kubernetes does
// and keeping the file and line of every field.
package manifest

import (
	"bytes"
	"errors"
	"path"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Limits on one file.
const (
	MaxFileSize   = 64 << 20
	MaxDepth      = 200
	MaxAliasNodes = 1_000_000

	// An entry is a key or a list item.
	maxDocumentEntries = 500_000
	maxFileEntries     = 5_000_000
)

// File is what one file holds.
type File struct {
	Docs     []Doc
	Warnings []Error
	// Skipped is set for a file that holds something, but no object that can be read, such as a values file.
	Skipped bool
	// Unread says where and why the file may hold objects besides Docs.
	Unread []Error

	hasAliases bool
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
	file, err := parse(data, nil)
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
	for _, fault := range file.Unread {
		fault.File = name
		out.Unread = append(out.Unread, fault)
	}
	return out, nil
}

// lfsPointer starts the text that git keeps in the place of a large file.
const lfsPointer = "version https://git-lfs.github.com/spec/"

func parse(data []byte, pool *object.Pool) (*File, error) {
	if len(data) > MaxFileSize {
		return nil, limitAt(0, "larger than the limit of %d MiB per manifest file; split it", MaxFileSize>>20)
	}
	data = UTF8(data)
	if bytes.HasPrefix(data, []byte(lfsPointer)) {
		return nil, errorAt(0, "a Git LFS pointer, not the file itself; check the release out, run 'git lfs pull', and give that folder")
	}
	file, err := read(data, pool)
	fault, ok := errors.AsType[*Error](err)
	if !ok || fault.limit {
		return file, err
	}
	if mentionsObjects(data) {
		return nil, blameTemplate(data, fault)
	}
	if why := whyUnparsed(data); why != "" {
		return &File{Skipped: true, Unread: []Error{{Cause: why}}}, nil
	}
	return &File{Skipped: true, Warnings: []Error{*errorAt(fault.Line, "skipped, as it names no apiVersion or kind and does not parse: %s", fault.Cause)}}, nil
}

func read(data []byte, pool *object.Pool) (*File, error) {
	r := reader{converter: converter{pool: pool}}
	err := eachPiece(data, func(p piece, roots []*yaml.Node) error {
		r.roots = newSyntax(p.linesBefore, p.text)
		for i, root := range roots {
			if err := r.document(i, root); err != nil {
				return err
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(r.docs) == 0 && (r.stray != nil || r.unread != nil):
		return &File{Skipped: true, Unread: r.unread}, nil //nolint:nilerr // A stray document is a fault only beside objects.
	case r.stray == nil:
		return &File{Docs: r.docs, Warnings: r.warnings, Unread: r.unread, hasAliases: r.aliasedNodes > 0}, nil
	}
	return nil, r.stray
}

func mentionsObjects(data []byte) bool {
	return bytes.Contains(data, []byte("apiVersion")) || bytes.Contains(data, []byte("kind")) || bytes.Contains(data, []byte("metadata"))
}
