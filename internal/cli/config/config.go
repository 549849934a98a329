// Package config reads vestige.yaml. Its settings are a command's flags under
// camelCase names, so the two cannot drift apart.
package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v4"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/report/waiver"
)

// Version is the version of the file's format, and what a file that names none has.
const Version = 1

// MaxSize is the largest file that is read.
const MaxSize = 4 << 20

// The keys that are not flags.
const (
	versionKey = "schemaVersion"
	sourcesKey = "sources"
	waiversKey = "waivers"
)

// pathKey is the one key of a waiver that also takes a list, as JSON reports give it.
const pathKey = "path"

// File is what a configuration file holds.
type File struct {
	Sources  []string
	Settings []Setting
	Waivers  []waiver.Waiver
}

// Setting is the values for one flag, as they would be typed.
type Setting struct {
	Flag   string
	Values []string
	Source object.Position
}

// Key returns the key that sets a flag: failOn for fail-on.
func Key(flag string) string {
	words := strings.Split(flag, "-")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

// settable returns the flags that a file may set, by key.
func settable(flags *pflag.FlagSet) map[string]*pflag.Flag {
	byKey := map[string]*pflag.Flag{}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "config" && flag.Name != "help" {
			byKey[Key(flag.Name)] = flag
		}
	})
	return byKey
}

func repeatable(flag *pflag.Flag) bool {
	return strings.HasSuffix(flag.Value.Type(), "Slice") || strings.HasSuffix(flag.Value.Type(), "Array") || flag.Value.Type() == "stringToString"
}

// Parse reads a file whose settings are the given flags. The name labels errors.
func Parse(name string, data []byte, flags *pflag.FlagSet) (*File, error) {
	p := parser{name: name, flags: settable(flags)}
	if err := p.parse(data); err != nil {
		return nil, manifest.InFile(name, err)
	}
	return &p.file, nil
}

type parser struct {
	name  string
	flags map[string]*pflag.Flag
	file  File
}

func (p *parser) parse(data []byte) error {
	roots, err := manifest.Documents(p.name, data)
	if roots = slices.DeleteFunc(roots, isNull); err != nil || len(roots) == 0 {
		return err
	}
	if len(roots) > 1 {
		return fault(roots[1], "a second YAML document; put all settings in one")
	}
	// A newer file may well have keys that this version lacks, so its version is read first.
	if err := eachEntry(roots[0], "the file", checkVersion); err != nil {
		return err
	}
	return eachEntry(roots[0], "the file", p.entry)
}

func checkVersion(key, value *yaml.Node) error {
	if key.Value == versionKey && value.Value != strconv.Itoa(Version) {
		return fault(key, "%s is %q, and this vestige reads %d", versionKey, value.Value, Version)
	}
	return nil
}

func (p *parser) entry(key, value *yaml.Node) (err error) {
	switch flag := p.flags[key.Value]; {
	case key.Value == versionKey:
	case key.Value == sourcesKey:
		p.file.Sources, err = texts(key.Value, value)
	case key.Value == waiversKey:
		err = p.waivers(value)
	case flag == nil:
		err = unknownKey(key, slices.AppendSeq([]string{versionKey, sourcesKey, waiversKey}, maps.Keys(p.flags)),
			"the keys are sources, waivers and the flags of 'vestige replay --help' in camelCase")
	case !isNull(value):
		err = p.setting(flag, key, value)
	}
	return err
}

func (p *parser) setting(flag *pflag.Flag, key, value *yaml.Node) error {
	if value.Kind != yaml.ScalarNode && !repeatable(flag) {
		return fault(key, "%s takes a single value", key.Value)
	}
	values, err := texts(key.Value, value)
	if err != nil {
		return err
	}
	if flag.Value.Type() == "bool" {
		var on bool
		if value.Decode(&on) != nil {
			return fault(key, "%s must be true or false", key.Value)
		}
		values = []string{strconv.FormatBool(on)}
	}
	p.file.Settings = append(p.file.Settings, Setting{flag.Name, values, object.Position{File: p.name, Line: key.Line}})
	return nil
}

func (p *parser) waivers(list *yaml.Node) error {
	if list.Kind != yaml.SequenceNode && !isNull(list) {
		return fault(list, "waivers must be a list; start each with a dash")
	}
	for _, item := range list.Content {
		w := waiver.Waiver{Source: object.Position{File: p.name, Line: item.Line}}
		if err := eachEntry(item, "a waiver", func(key, value *yaml.Node) error { return setField(&w, key, value) }); err != nil {
			return err
		}
		if err := w.Validate(); err != nil {
			return fault(item, "%v", err)
		}
		p.file.Waivers = append(p.file.Waivers, w)
	}
	return nil
}

func setField(w *waiver.Waiver, key, value *yaml.Node) error {
	var known []string
	for _, field := range w.Fields() {
		known = append(known, field.Key)
		if field.Key != key.Value {
			continue
		}
		if key.Value == pathKey && value.Kind == yaml.SequenceNode && len(value.Content) > 0 {
			segments, err := texts(pathKey, value)
			w.Path = strings.Join(segments, ".")
			return err
		}
		// An empty selector would be left out, and so waive more than was meant.
		if value.Kind != yaml.ScalarNode || isNull(value) || value.Value == "" {
			return fault(key, "a waiver's %s must be text that is not empty; leave it out to match any", key.Value)
		}
		*field.Value = value.Value
		return nil
	}
	return unknownKey(key, known, "a waiver has "+strings.Join(known, ", "))
}

// Apply gives each flag that the command line left alone its setting, if flags has it.
func (f *File) Apply(flags *pflag.FlagSet) error {
	for _, s := range f.Settings {
		flag := flags.Lookup(s.Flag)
		if flag == nil || flag.Changed {
			continue
		}
		// An empty list differs from no setting: "capabilities: []" enables none.
		if slice, ok := flag.Value.(pflag.SliceValue); ok && len(s.Values) == 0 {
			flag.Changed = slice.Replace([]string{}) == nil
		}
		for _, value := range s.Values {
			if err := flags.Set(s.Flag, value); err != nil {
				return fmt.Errorf("%s: %s: %w", s.Source, Key(s.Flag), err)
			}
		}
	}
	return nil
}
