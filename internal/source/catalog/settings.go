package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// What a package's folder holds beside its bundles, in the repositories that OperatorHub is built from.
const (
	ciFile            = "ci.yaml"
	templatesDir      = "catalog-templates"
	releaseConfigFile = "release-config.yaml"
)

// The values of updateGraph.
const (
	replacesMode  = "replaces"
	semverMode    = "semver"
	skipPatchMode = "semver-skippatch"
)

// settings are what a package's folder says about its hops.
type settings struct {
	ci
	hasCI     bool
	templates []template
	// pending holds, by folder, the entries that a bundle asks the pipeline to add to the templates.
	pending map[string][]pendingEntry
	// heads are the channels of the older package format.
	heads []channelHead
}

type ci struct {
	UpdateGraph string `yaml:"updateGraph"`
	FBC         struct {
		Enabled *bool
		Mapping []struct {
			Template string `yaml:"template_name"`
		} `yaml:"catalog_mapping"`
	}
}

type pendingEntry struct {
	Template  string `yaml:"template_name"`
	Channels  []string
	Replaces  string
	Skips     []string
	SkipRange string `yaml:"skipRange"`
}

type channelHead struct {
	Name       string
	CurrentCSV string `yaml:"currentCSV"`
}

// isExplicit reports whether the folder says where hops come from, so that no others exist.
func (s *settings) isExplicit() bool { return s.UpdateGraph != "" || len(s.templates) > 0 }

// headOf returns the channels of a package manifest that end in a bundle, or the one without a name.
func (s *settings) headOf(b Bundle) (names []string) {
	for _, head := range s.heads {
		if head.CurrentCSV == b.Name {
			names = append(names, head.Name)
		}
	}
	if names == nil {
		return []string{""}
	}
	return names
}

func (s *settings) read(t tree.Tree) error {
	err := s.readCI(t)
	if err == nil && (s.FBC.Enabled == nil || *s.FBC.Enabled) {
		err = s.readTemplates(t)
	}
	if err == nil {
		err = s.readBeside(t)
	}
	if fault, ok := errors.AsType[*manifest.Error](err); ok {
		located := *fault
		located.File = path.Join(t.Origin, fault.File)
		return &located
	}
	return err
}

func (s *settings) readCI(t tree.Tree) error {
	if !t.Exists(ciFile) {
		return nil
	}
	s.hasCI = true
	at, err := decodeFile(t, ciFile, &s.ci)
	s.UpdateGraph = strings.TrimSuffix(s.UpdateGraph, "-mode")
	if err == nil && !slices.Contains([]string{"", replacesMode, semverMode, skipPatchMode}, s.UpdateGraph) {
		return &manifest.Error{Position: at, Cause: fmt.Sprintf("updateGraph is %q; choose replaces-mode or semver-mode", s.UpdateGraph)}
	}
	return err
}

// readTemplates reads those that ci.yaml maps to a catalog, or else all.
func (s *settings) readTemplates(t tree.Tree) error {
	var names []string
	for _, mapped := range s.FBC.Mapping {
		names = append(names, mapped.Template)
	}
	if len(names) == 0 {
		entries, _ := fs.ReadDir(t.FS, t.Path(templatesDir))
		for _, entry := range entries {
			if manifest.HasExtension(entry.Name()) {
				names = append(names, entry.Name())
			}
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		found, err := readTemplate(t, path.Join(templatesDir, name))
		if err != nil {
			return err
		}
		s.templates = append(s.templates, found)
	}
	return nil
}

// readBeside reads each bundle's release-config.yaml, and a package manifest.
func (s *settings) readBeside(t tree.Tree) error {
	entries, _ := fs.ReadDir(t.FS, t.Path("."))
	s.pending = map[string][]pendingEntry{}
	for _, entry := range entries {
		var file struct {
			Pending  []pendingEntry `yaml:"catalog_templates"`
			Channels []channelHead
		}
		name := path.Join(entry.Name(), releaseConfigFile)
		switch {
		case strings.HasSuffix(entry.Name(), "package.yaml"):
			name = entry.Name()
		case len(s.templates) == 0 || !entry.IsDir() || !t.Exists(name):
			continue
		}
		if _, err := decodeFile(t, name, &file); err != nil {
			return err
		}
		s.pending[entry.Name()], s.heads = file.Pending, append(s.heads, file.Channels...)
	}
	return nil
}

// decodeFile reads the first document of a file, and returns where that begins.
func decodeFile[T any](t tree.Tree, name string, into *T) (object.Position, error) {
	at := object.Position{File: name, Line: 1}
	data, err := t.ReadFile(name)
	if err != nil {
		return at, &manifest.Error{Position: object.Position{File: name}, Cause: strings.TrimPrefix(err.Error(), name+": ")}
	}
	if err := manifest.Check(name, data); err != nil {
		return at, err
	}
	roots, err := manifest.Documents(name, data)
	for _, root := range roots {
		if root.Tag == "!!null" {
			continue
		}
		at.Line = root.Line
		if err := root.Decode(into); err != nil {
			return at, &manifest.Error{Position: at, Cause: "not what a package's folder holds under this name: " + err.Error()}
		}
		break
	}
	return at, err
}
