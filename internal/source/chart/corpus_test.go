package chart_test

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/kubeapi"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/tree"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// eachRealChart visits the newest release of each real chart.
func eachRealChart(t *testing.T, visit func(t *testing.T, dir string, release *history.Release)) {
	t.Helper()
	charts, _ := filepath.Glob(testenv.Shared(t, "corpus", "helm", "*"))
	if len(charts) == 0 {
		t.Fatal("no charts")
	}
	for _, dir := range charts {
		releases, _ := filepath.Glob(filepath.Join(dir, "*", "Chart.yaml"))
		if len(releases) == 0 {
			continue
		}
		t.Run(filepath.Base(dir), func(t *testing.T) {
			version := func(path string) string { return filepath.Base(filepath.Dir(path)) }
			dir := filepath.Dir(slices.MaxFunc(releases, func(a, b string) int { return history.CompareNames(version(a), version(b)) }))
			release, err := chart.Load(tree.Tree{FS: os.DirFS(dir)}, nil)
			if err == nil {
				release, err = release.Rendered(history.Env{Name: "app"})
			}
			if err != nil {
				t.Fatal(err)
			}
			visit(t, dir, release)
		})
	}
}

func TestRealChartsRenderAsHelmRendersThem(t *testing.T) {
	eachRealChart(t, func(t *testing.T, dir string, release *history.Release) {
		out, err := exec.CommandContext(t.Context(), testenv.Binary(t, "helm3"), "template", "app", dir,
			"--namespace", history.DefaultNamespace, "--kube-version", kubeapi.Default, "--include-crds").Output()
		if err != nil {
			t.Fatal(err)
		}
		want := testenv.Set(t, string(out))
		if len(want) != len(release.Manifests) {
			t.Errorf("got %d objects, want %d", len(release.Manifests), len(want))
		}
		for _, m := range release.Manifests {
			// Helm 3 prints the nulls in a chart's default values, which Helm 4 drops; Diff takes them as absent.
			if differences := object.Diff(m.Object, want[m.Object.ID()], nil); m.Generated == nil && differences != nil {
				t.Errorf("%s differs: %v", m.Object.ID(), differences)
			}
		}
	})
}

func TestRealChartsLinesWriteTheirFields(t *testing.T) {
	eachRealChart(t, func(t *testing.T, dir string, release *history.Release) {
		var check func(m history.Manifest, path object.Path, fields object.Object)
		check = func(m history.Manifest, path object.Path, fields object.Object) {
			for _, key := range slices.Sorted(maps.Keys(fields)) {
				at, _ := m.Locate(path.Child(key))
				text, err := fs.ReadFile(os.DirFS(dir), at.File)
				if err != nil || at.Line == 0 {
					t.Fatalf("%s of %s is at %s: %v", path.Child(key), m.Object.ID(), at, err)
				}
				if line := strings.Split(string(text), "\n")[at.Line-1]; !strings.Contains(line, key) && !strings.Contains(line, "{{") {
					t.Errorf("%s of %s is at %s: %q", path.Child(key), m.Object.ID(), at, line)
				}
				check(m, path.Child(key), fields.Map(key))
			}
		}
		for _, m := range release.Manifests {
			check(m, nil, m.Object)
		}
	})
}
