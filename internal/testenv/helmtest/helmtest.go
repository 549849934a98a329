// Package helmtest holds small chart histories with the findings that they must
// give, for the tests of the model and of a real API server alike.
package helmtest

import (
	"embed"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
)

//go:embed testdata/*.txtar
var archives embed.FS

// Scenario is an archive whose files are releases, and whose heading is these fields in YAML.
type Scenario struct {
	Name    string
	Options scenario.Options
	// Findings reads like "orphan ConfigMap a born 1", and maps each to words of its reason and its line.
	Findings map[string]struct{ Why, Line string }
	// Notices holds a part of each notice that is expected, in order.
	Notices []string
	// ModelOnly says why a current API server cannot run the scenario.
	ModelOnly string

	files []txtar.File
}

// Scenarios returns them all, in name order.
func Scenarios(t testing.TB) []Scenario {
	t.Helper()
	entries, err := archives.ReadDir("testdata")
	if err != nil {
		t.Fatal(err)
	}
	scenarios := make([]Scenario, len(entries))
	for i, entry := range entries {
		data, err := archives.ReadFile(path.Join("testdata", entry.Name()))
		if err != nil {
			t.Fatal(err)
		}
		scenarios[i] = Parse(t, strings.TrimSuffix(entry.Name(), ".txtar"), string(data))
	}
	return scenarios
}

// Parse reads one scenario.
func Parse(t testing.TB, name, text string) Scenario {
	t.Helper()
	archive := txtar.Parse([]byte(text))
	s := Scenario{Name: name, files: archive.Files}
	if err := yaml.UnmarshalStrict(archive.Comment, &s); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return s
}

// Dir writes the releases to disk. A file's name may start with several releases,
// as in "1,2/values.yaml", and a release with templates/ gets a Chart.yaml if it has none.
func (s Scenario) Dir(t testing.TB) string {
	t.Helper()
	files := map[string][]byte{}
	for _, f := range s.files {
		releases, name, _ := strings.Cut(f.Name, "/")
		for release := range strings.SplitSeq(releases, ",") {
			files[path.Join(release, name)] = f.Data
			if metadata := path.Join(release, "Chart.yaml"); strings.HasPrefix(name, "templates/") && files[metadata] == nil {
				files[metadata] = []byte("{apiVersion: v2, name: app, version: " + release + ".0.0}")
			}
		}
	}
	dir := t.TempDir()
	for name, data := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// Engine prepares the scenario's replay.
func (s Scenario) Engine(t testing.TB) *replay.Engine {
	t.Helper()
	return Open(t, s.Dir(t), s.Options)
}

// Open prepares the replay of a folder of releases, as the command does.
func Open(t testing.TB, dir string, options scenario.Options) *replay.Engine {
	t.Helper()
	h, err := source.Open(t.Context(), []string{dir}, source.Options{Namespace: options.Namespace})
	if err != nil {
		t.Fatal(err)
	}
	engine, err := replay.Open(t.Context(), h, options)
	if err != nil {
		t.Fatal(err)
	}
	return engine
}
