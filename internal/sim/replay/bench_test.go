package replay

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/sys/parallel"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// floor reads every manifest and parses each distinct one once, on all cores, keeping nothing.
func floor(b *testing.B, dirs []string) testenv.Usage {
	start := time.Now()
	var paths []string
	for _, dir := range dirs {
		if err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if manifest.HasExtension(path) {
				paths = append(paths, path)
			}
			return err
		}); err != nil {
			b.Fatal(err)
		}
	}
	var seen sync.Map
	if err := parallel.Each(b.Context(), runtime.GOMAXPROCS(0), paths, func(_ context.Context, path string) error {
		data, err := os.ReadFile(path)
		if _, known := seen.LoadOrStore(sha256.Sum256(data), true); !known {
			for decoder := yaml.NewDecoder(bytes.NewReader(data)); decoder.Decode(&yaml.Node{}) == nil; {
				continue
			}
		}
		return err
	}); err != nil {
		b.Fatal(err)
	}
	return testenv.Usage{Wall: time.Since(start)}
}

func BenchmarkCorpus(b *testing.B) {
	dirs := []string{testenv.Shared(b, "corpus", "openshift"), testenv.Shared(b, "corpus", "openshift-4.11-fc")}
	binary := testenv.Vestige(b)
	for b.Loop() {
		base := testenv.Median(5, func() testenv.Usage { return floor(b, dirs) })
		whole := testenv.Median(5, func() testenv.Usage {
			return testenv.Measure(b, binary, append([]string{"replay", "-o", "json"}, dirs...)...)
		})
		b.ReportMetric(base.Wall.Seconds(), "floor-s")
		b.ReportMetric(whole.Wall.Seconds(), "replay-s")
		b.ReportMetric(whole.Wall.Seconds()/base.Wall.Seconds(), "x-floor")
		b.ReportMetric(whole.PeakMB, "peak-MB")
	}
}

func BenchmarkStart(b *testing.B) {
	binary := testenv.Vestige(b)
	for b.Loop() {
		for _, arg := range []string{"--help", "demo"} {
			usage := testenv.Median(21, func() testenv.Usage { return testenv.Measure(b, binary, arg) })
			b.ReportMetric(float64(usage.Wall.Microseconds())/1000, strings.TrimLeft(arg, "-")+"-ms")
		}
	}
}

// writeHistory changes every object in every release, and leaves one sticky default in each.
func writeHistory(b *testing.B, releases, objects int) string {
	root := b.TempDir()
	for r := range releases {
		tag := fmt.Sprint(r)
		if r == 0 {
			tag = "latest"
		}
		var text strings.Builder
		for o := range objects {
			text.WriteString(strings.Replace(deployment("web", "web:"+tag, ""), "name: web, ", fmt.Sprintf("name: web-%d, ", o), 1))
		}
		dir := filepath.Join(root, fmt.Sprintf("1.%d.0", r))
		if err := os.Mkdir(dir, 0o755); err != nil {
			b.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, "all.yaml"), []byte(text.String()), 0o644); err != nil {
			b.Fatal(err)
		}
	}
	return root
}

func BenchmarkGrowth(b *testing.B) {
	binary := testenv.Vestige(b)
	measure := func(releases, objects int) testenv.Usage {
		dir := writeHistory(b, releases, objects)
		return testenv.Median(3, func() testenv.Usage { return testenv.Measure(b, binary, "replay", dir) })
	}
	for b.Loop() {
		base := measure(30, 50)
		b.ReportMetric(base.Wall.Seconds(), "base-s")
		b.ReportMetric(base.PeakMB, "base-MB")
		for name, grown := range map[string]testenv.Usage{"releases": measure(300, 50), "objects": measure(30, 500)} {
			b.ReportMetric(grown.Wall.Seconds()/base.Wall.Seconds(), "x-time-10x-"+name)
			b.ReportMetric(grown.PeakMB/base.PeakMB, "x-memory-10x-"+name)
		}
	}
}
