package histgen

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// The files of a release that is not a chart.
const (
	DefinitionsFile = "00-crds.yaml"
	ObjectsFile     = "objects.yaml"
)

// Appliers returns the history's --applier flags.
func (h History) Appliers() []string {
	var flags []string
	for _, r := range h.Releases {
		flags = append(flags, r.Name+"="+r.Applier)
	}
	return flags
}

// YAML returns objects as one file.
func YAML(t testing.TB, objects ...object.Object) string {
	t.Helper()
	var text strings.Builder
	for _, o := range objects {
		data, err := yaml.Marshal(o)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&text, "---\n%s", data)
	}
	return text.String()
}

// Plain returns the history as plain manifests, whatever its appliers.
func (h History) Plain(t testing.TB) *history.History {
	t.Helper()
	plain := &history.History{}
	for _, r := range h.Releases {
		release := &history.Release{Name: r.Name, Format: history.Plain}
		for _, doc := range testenv.Docs(t, YAML(t, slices.Concat(r.Definitions, r.Objects)...)) {
			release.Manifests = append(release.Manifests, history.Manifest{Doc: doc})
		}
		plain.Releases = append(plain.Releases, release)
	}
	return plain
}

// Write makes a directory for each release under dir: a chart, or plain manifests.
func (h History) Write(t testing.TB, dir string) {
	t.Helper()
	for _, r := range h.Releases {
		files := map[string]string{DefinitionsFile: YAML(t, r.Definitions...), ObjectsFile: YAML(t, r.Objects...)}
		if r.Chart {
			files = map[string]string{
				"Chart.yaml":               fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", h.Name, r.Name),
				"crds/" + DefinitionsFile:  files[DefinitionsFile],
				"templates/" + ObjectsFile: files[ObjectsFile],
			}
		}
		for name, text := range files {
			if text == "" {
				continue
			}
			path := filepath.Join(dir, r.Name, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}
