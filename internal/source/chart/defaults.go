package chart

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sys/memo"
)

// A chart's default values are large, and few of their sections change from one release to the next.
// This file spares Helm the reading and copying of the others.

const (
	valuesFile = "values.yaml"
	// maxSectioned keeps a file that is read in sections within the limit on a document's entries.
	maxSectioned = 500_000
)

// loadFiles is Helm's loader for one chart's own files, of which releases keep one copy.
func loadFiles(cache *manifest.Cache, dir string, files []file) (*helmchart.Chart, error) {
	var text []byte
	var values map[string]any
	files = slices.Clone(files)
	for i, f := range files {
		files[i] = &archive.BufferedFile{Name: f.Name, ModTime: f.ModTime, Data: cache.Text(f.Data)}
		if f.Name == valuesFile {
			text = files[i].Data
			values = readBySection(text, cache.Pool())
			if values != nil {
				files[i].Data = nil
			}
		}
	}
	if err := withinLimits(dir, files); err != nil {
		return nil, err
	}
	c, err := loader.LoadFiles(files)
	if err != nil {
		return nil, loadFault(dir, files, err)
	}
	if values == nil {
		cache.Pool().Share(c.Values)
		return c, nil
	}
	c.Values = values
	c.Raw[slices.IndexFunc(c.Raw, func(f *common.File) bool { return f.Name == valuesFile })].Data = text
	return c, nil
}

// WithDefaults returns a chart's release with other values as its values.yaml, and any other release as it is.
func WithDefaults(release *history.Release, values history.Values) (*history.Release, error) {
	c := Of(release)
	if c == nil {
		return release, nil
	}
	text, err := yaml.Marshal(values)
	if err != nil {
		return nil, err
	}
	root, out := clone(c.root), *release
	root.Raw = slices.DeleteFunc(slices.Clone(root.Raw), func(f *common.File) bool { return f.Name == valuesFile })
	root.Values, root.Raw = values, append(root.Raw, &common.File{Name: valuesFile, Data: text})
	out.Template = &Chart{name: c.name, root: root, paths: c.paths, missing: c.missing, cache: c.cache, traits: traitsOf(root), placeholders: c.placeholders}
	return &out, nil
}

var (
	sectionValues = memo.New[string, map[string]any](16 << 20)
	anchorPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`&[\w-]+\s`) })
)

// readBySection reads each key at the top of a values file alone; nil unless every one stands alone.
func readBySection(text []byte, pool *object.Pool) map[string]any {
	if len(text) > maxSectioned || anchorPattern().Match(text) {
		return nil
	}
	values := map[string]any{}
	for len(text) > 0 {
		section := text[:manifest.NextKey(text)]
		text = text[len(section):]
		// Only comments and a --- may come before the first key.
		hasKey := manifest.NextKey([]byte{'\n', section[0]}) == 1
		if bytes.Contains(section, []byte("\n...")) || hasKey && bytes.Contains(section, []byte("\n---")) {
			return nil
		}
		read, err := sectionValues.Get(string(section), 3*len(section)+200, func() (map[string]any, error) {
			if err := manifest.Check(valuesFile, section); err != nil {
				return nil, err
			}
			read, err := loader.LoadValues(bytes.NewReader(section))
			pool.Share(read)
			return read, err
		})
		count := len(values)
		maps.Copy(values, read)
		if err != nil || len(values) != count+len(read) || hasKey != (len(read) > 0) {
			return nil
		}
	}
	return values
}

// splitDefaults parts the chart's defaults into those that Helm has to merge with something, and the rest as templates see them.
func (c *Chart) splitDefaults(env history.Env) (merged, untouched map[string]any) {
	merges := map[string]bool{common.GlobalKey: true, "tags": true}
	for _, sub := range c.root.Dependencies() {
		merges[sub.Name()] = true
	}
	for _, d := range c.root.Metadata.Dependencies {
		if len(d.ImportValues) > 0 {
			return c.root.Values, nil
		}
		merges[d.Name], merges[d.Alias] = true, true
		for condition := range strings.SplitSeq(strings.TrimSpace(d.Condition), ",") {
			key, _, _ := strings.Cut(condition, ".")
			merges[key] = true
		}
	}
	merged, untouched = map[string]any{}, map[string]any{}
	for key, value := range c.root.Values {
		if _, given := env.Values[key]; given || merges[key] || env.DefaultsFrom != nil {
			merged[key] = value
		} else {
			untouched[key] = value
		}
	}
	return merged, withoutNulls(untouched)
}

// withoutNulls drops the nulls of a map and of the maps in it, but not of those in lists, as Helm does.
func withoutNulls(m map[string]any) map[string]any {
	d := object.Draft{Map: m}
	for key, v := range m {
		if inner, ok := v.(map[string]any); ok {
			if clean := withoutNulls(inner); !object.Same(clean, inner) {
				d.Put(key, clean)
			}
		} else if v == nil {
			d.Put(key, nil)
		}
	}
	return d.Map
}
