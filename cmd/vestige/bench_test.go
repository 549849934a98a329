package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/testenv"
)

// repeat joins a text n times, with each # replaced by the count so far.
func repeat(n int, text string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return b.String()
}

const workloads = `---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: part#
  labels: {version: {{ .Chart.Version | quote }} }
spec:
  selector: {matchLabels: {app: part#} }
  template:
    metadata: {labels: {app: part#} }
    spec:
      containers: [{name: main, image: "example.com/app:{{ .Chart.Version }}"}]
`

const keptPassword = `{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlpha 16 | b64enc }}{{ end }}
`

// largeCRD is a template of about 500 KB, which gains a field in every tenth release.
func largeCRD(release int) string {
	return `{{- if .Values.crds }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: things.example.com
  labels: {version: {{ .Chart.Version | quote }} }
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Thing, plural: things}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
` + repeat(4000+release/10, "          field#:\n            type: string\n            description: What field # is for, in a sentence of the usual length.\n") + "{{- end }}\n"
}

// BenchmarkShapes replays charts of the shapes that are slow, from git tags, beside `helm template` of each release.
func BenchmarkShapes(b *testing.B) {
	binary, helm := testenv.Vestige(b), testenv.Binary(b, "helm3")
	for _, shape := range []struct {
		name     string
		releases int
		template func(release int) string
	}{
		{"crd", 100, largeCRD},
		{"lookup", 200, func(int) string { return keptPassword }},
		{"tags", 600, func(int) string { return configMap }},
	} {
		b.Run(shape.name, func(b *testing.B) {
			repo := b.TempDir()
			chart := filepath.Join(repo, "app")
			git := func(args ...string) {
				identity := []string{"-C", repo, "-c", "user.name=test", "-c", "user.email=test@example.com"}
				if out, err := exec.CommandContext(b.Context(), "git", append(identity, args...)...).CombinedOutput(); err != nil {
					b.Fatalf("%v\n%s", err, out)
				}
			}
			git("init")
			write(b, filepath.Join(chart, "values.yaml"), "crds: true\n", 0)
			write(b, filepath.Join(chart, "templates", "workloads.yaml"), repeat(10, workloads), 0)
			var rendering float64
			for i := range shape.releases {
				version := fmt.Sprintf("1.%d.0", i)
				write(b, filepath.Join(chart, "Chart.yaml"), "apiVersion: v2\nname: app\nversion: "+version+"\n", 0)
				write(b, filepath.Join(chart, "templates", "shape.yaml"), shape.template(i), 0)
				git("add", ".")
				git("commit", "-m", version)
				git("tag", "app-"+version)
				rendering += testenv.Measure(b, helm, "template", chart).Wall.Seconds()
			}
			for b.Loop() {
				usage := testenv.Measure(b, binary, "replay", chart)
				b.ReportMetric(rendering, "helm-template-s")
				b.ReportMetric(usage.Wall.Seconds(), "replay-s")
				b.ReportMetric(usage.PeakMB, "peak-MB")
			}
		})
	}
}

// BenchmarkTenTimes runs commands on inputs that could make them quadratic, at one size and at ten times that.
func BenchmarkTenTimes(b *testing.B) {
	binary := testenv.Vestige(b)
	const object = "---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: team-#\n"
	renames := func(dir string, n int) []string {
		for i := range n {
			write(b, filepath.Join(dir, fmt.Sprintf("1.%d.0", i), "all.yaml"), strings.Replace(configMap, "name: a", fmt.Sprint("name: config-", i), 1), 0)
		}
		return []string{"replay", dir}
	}
	for _, c := range []struct {
		name string
		size int
		// input writes n of something into dir, and returns the arguments.
		input func(dir string, n int) []string
	}{
		{"renames-30", 30, renames},
		{"renames-100", 100, renames},
		{"fix-manifests", 300, func(dir string, n int) []string {
			write(b, filepath.Join(dir, "1.0.0", "all.yaml"), repeat(n, object+"  labels:\n    openshift.io/run-level: \"1\"\n"), 0)
			write(b, filepath.Join(dir, "1.1.0", "all.yaml"), repeat(n, object), 0)
			return []string{"fix", "manifests", dir, "--applier", "cvo", "--write"}
		}},
		{"allocate", 1000, func(dir string, n int) []string {
			write(b, filepath.Join(dir, "all.yaml"), repeat(n, object), 0)
			return []string{"allocate", dir, "--write"}
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			measure := func(n int) float64 {
				return testenv.Median(3, func() testenv.Usage { return testenv.Measure(b, binary, c.input(b.TempDir(), n)...) }).Wall.Seconds()
			}
			for b.Loop() {
				base := measure(c.size)
				b.ReportMetric(base, "base-s")
				b.ReportMetric(measure(10*c.size)/base, "x-time")
			}
		})
	}
}
