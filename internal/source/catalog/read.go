package catalog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"go.yaml.in/yaml/v4"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

const (
	packageSchema = "olm.package"
	channelSchema = "olm.channel"
	bundleSchema  = "olm.bundle"
	ignoreFile    = ".indexignore"
)

// record is one document of a catalog, with the fields of every schema that matter here.
type record struct {
	Schema, Name, Package, Image string
	DefaultChannel               string `yaml:"defaultChannel"`
	Entries                      []channelEntry
	Properties                   []property
	at                           object.Position
}

type channelEntry struct {
	Name, Replaces string
	Skips          []string
	SkipRange      string `yaml:"skipRange"`
}

// property's value has a shape that depends on its type.
type property struct {
	Type  string
	Value yaml.Node
}

func (r record) packageName() string {
	if r.Schema == packageSchema {
		return r.Name
	}
	return r.Package
}

func (r record) faultf(format string, args ...any) error {
	return &manifest.Error{Position: r.at, Cause: fmt.Sprintf(format, args...)}
}

// Is reports whether a tree, or that one file in it, is a file-based catalog.
func Is(t tree.Tree, file string) bool {
	// Every file of a catalog holds its records, so the first few tell.
	left, found := 4, false
	_ = walk(t, file, func(name string) error {
		if data, err := t.ReadFile(name); err == nil {
			found = startsWithRecord(manifest.UTF8(data))
		}
		if left--; found || left == 0 {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

func startsWithRecord(data []byte) bool {
	if !bytes.Contains(data, []byte("olm.")) {
		return false
	}
	// A pattern, not the parser, so that a broken catalog is still reported as one.
	matched, _ := regexp.Match(`(?m)(^|^\s*"|[{,]")schema"?\s*:\s*["']?olm\.(package|channel|bundle)["']?\s*(,|}|$)`, data)
	return matched && !bytes.Contains(data, []byte("olm.template.")) && !bytes.Contains(data, []byte("\napiVersion:")) && !bytes.HasPrefix(data, []byte("apiVersion:"))
}

// walk visits the catalog's files, less those that an .indexignore names.
func walk(t tree.Tree, file string, visit func(name string) error) error {
	if file != "" {
		return visit(file)
	}
	var ignored []gitignore.Pattern
	return fs.WalkDir(t.FS, t.Path("."), func(inFS string, entry fs.DirEntry, err error) error {
		name := "."
		if inFS != t.Path(".") {
			name = strings.TrimPrefix(inFS, t.Path(".")+"/")
		}
		hidden := name != "." && path.Base(name)[0] == '.'
		switch {
		case err != nil:
			return tree.Fault(name, err)
		case entry.IsDir() && hidden:
			return fs.SkipDir
		case entry.IsDir():
			ignored = append(ignored, readIgnored(t, name)...)
		case !hidden && manifest.HasExtension(name) && !gitignore.NewMatcher(ignored).Match(strings.Split(name, "/"), false):
			return visit(name)
		}
		return nil
	})
}

func readIgnored(t tree.Tree, dir string) []gitignore.Pattern {
	data, _ := t.ReadFile(path.Join(dir, ignoreFile))
	domain := slices.DeleteFunc(strings.Split(dir, "/"), func(step string) bool { return step == "." })
	var patterns []gitignore.Pattern
	for line := range strings.Lines(string(data)) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			patterns = append(patterns, gitignore.ParsePattern(line, domain))
		}
	}
	return patterns
}

// read returns the name of every package, and the records of those wanted; if
// none is, of the first, since the whole of a public catalog is too large to hold.
func (c Catalog) read(ctx context.Context) (packages []string, records []record, err error) {
	wanted := c.Series
	err = walk(c.Tree, c.File, func(name string) error {
		data, err := c.Tree.ReadFile(name)
		if err != nil {
			return err
		}
		all, err := parse(name, data)
		for _, r := range all {
			if r.Schema == packageSchema {
				packages = append(packages, r.Name)
			}
			if len(wanted) == 0 {
				wanted = []string{r.packageName()}
			}
			if slices.Contains(wanted, r.packageName()) {
				records = append(records, r)
			}
		}
		return errors.Join(err, ctx.Err())
	})
	slices.Sort(packages)
	return slices.Compact(packages), records, err
}

func parse(name string, data []byte) ([]record, error) {
	roots, err := manifest.Documents(name, data)
	if err != nil {
		return nil, err
	}
	var records []record
	for _, root := range roots {
		if root.Tag == "!!null" {
			continue
		}
		var head struct{ Schema string }
		r := record{at: object.Position{File: name, Line: root.Line}}
		if err := root.Decode(&head); err != nil || head.Schema == "" {
			return nil, r.faultf("this document has no schema; list the file in %s if it is not part of the catalog", ignoreFile)
		}
		if head.Schema != packageSchema && head.Schema != channelSchema && head.Schema != bundleSchema {
			continue
		}
		if err := root.Decode(&r); err != nil {
			return nil, r.faultf("not a valid %s: %v", head.Schema, err)
		}
		if r.Name == "" || r.packageName() == "" {
			return nil, r.faultf("this %s lacks its name or its package", head.Schema)
		}
		records = append(records, r)
	}
	return records, nil
}
