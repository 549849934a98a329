//go:build unix

package helm_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

// timedReplay measures the whole process, its start included.
func timedReplay(b *testing.B, binary string, args ...string) (report finding.Report, elapsed time.Duration, process *os.ProcessState) {
	b.Helper()
	cmd := exec.CommandContext(b.Context(), binary, slices.Concat([]string{"replay", "-o", "json", "-n", "app", "--release-name", "app"}, args)...)
	cmd.Stderr = os.Stderr
	start := time.Now()
	out, runErr := cmd.Output()
	elapsed = time.Since(start)
	if err := json.Unmarshal(out, &report); err != nil {
		b.Fatal(runErr, err)
	}
	return report, elapsed, cmd.ProcessState
}

// realHelm counts the time of Helm's upgrade commands alone.
type realHelm struct {
	*testing.B
	kubeconfig string
	elapsed    time.Duration
	commands   int
	// refusals reads like "2.0.0 at 3.2.2".
	refusals []string
}

func (h *realHelm) run(tool string, args ...string) error {
	cmd := exec.CommandContext(h.Context(), testenv.Binary(h, tool), append(args, "--kubeconfig", h.kubeconfig, "-n", "app")...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", tool, args, err, out)
	}
	return nil
}

func (h *realHelm) must(err error) {
	if err != nil {
		h.Fatal(err)
	}
}

func (h *realHelm) upgrade(chart string) error {
	start := time.Now()
	err := h.run("helm3", "upgrade", "--install", "app", chart)
	h.elapsed += time.Since(start)
	h.commands++
	return err
}

// chain gets past a refused selector as the replay does, by deleting the Deployment.
func (h *realHelm) chain(dir string, releases []string) {
	for _, release := range releases {
		err := h.upgrade(filepath.Join(dir, release))
		if err != nil && strings.Contains(err.Error(), "field is immutable") {
			h.refusals = append(h.refusals, releases[0]+" at "+release)
			h.must(h.run("kubectl", "delete", "deployment", "app-podinfo"))
			err = h.upgrade(filepath.Join(dir, release))
		}
		h.must(err)
	}
	h.must(h.run("helm3", "uninstall", "app"))
}

// BenchmarkPodinfoAgainstHelm runs the chain from every birth both ways, and requires the same refusals.
func BenchmarkPodinfoAgainstHelm(b *testing.B) {
	dir, binary := testenv.Shared(b, "corpus", "helm", "podinfo"), testenv.Vestige(b)
	for b.Loop() {
		// One short run is at the mercy of the scheduler, so the median of five counts.
		var report finding.Report
		times := make([]time.Duration, 5)
		for i := range times {
			report, times[i], _ = timedReplay(b, binary, dir, "--paths", "chain", "--explore", "none")
		}
		slices.Sort(times)
		ours := times[len(times)/2]

		helm := &realHelm{B: b, kubeconfig: planetest.New(b, controlplane.Options{}).Kubeconfig}
		helm.must(helm.run("kubectl", "create", "namespace", "app"))
		for birth := range len(report.Releases) - 1 {
			helm.chain(dir, report.Releases[birth:])
		}
		var predicted []string
		for _, f := range report.Findings {
			for _, birth := range f.BornIn {
				predicted = append(predicted, birth+" at "+f.At)
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(predicted)), slices.Sorted(slices.Values(helm.refusals))) {
			b.Fatalf("vestige predicts %q, and Helm was refused %q", predicted, helm.refusals)
		}
		b.ReportMetric(float64(helm.commands), "helm-commands")
		b.ReportMetric(helm.elapsed.Seconds(), "helm-s")
		b.ReportMetric(ours.Seconds(), "vestige-s")
		b.ReportMetric(helm.elapsed.Seconds()/ours.Seconds(), "x-faster")
	}
}

const longChartHelpers = `{{- define "labels" -}}
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}`

// longChartKinds are the apiVersion, kind and body of each component's five objects.
var longChartKinds = [...][3]string{
	{"v1", "ServiceAccount", ""},
	{"v1", "ConfigMap", "data:\n  level: {{ .Values.level }}"},
	{"v1", "Service", "spec:\n  selector: {app: NAME}\n  ports: [{name: http, port: 80, targetPort: http}]"},
	{"rbac.authorization.k8s.io/v1", "Role", "rules: [{apiGroups: [''], resources: [configmaps], verbs: [get, list]}]"},
	{"apps/v1", "Deployment", `spec:
  selector:
    matchLabels: {app: NAME}
  template:
    metadata:
      labels:
        app: NAME
        {{- include "labels" . | nindent 8 }}
    spec:
      serviceAccountName: NAME
      containers:
        - name: main
          image: example.com/NAME:{{ .Chart.AppVersion }}
          ports: [{name: http, containerPort: 8080}]
          env: [{name: LEVEL, value: {{ .Values.level }}}]
          readinessProbe: {httpGet: {path: /ready, port: http}}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}`},
}

// writeLongChart gives every object a version label, so that no two releases share one.
func writeLongChart(b *testing.B, releases, components int) string {
	b.Helper()
	dir := b.TempDir()
	for i := range releases {
		version := fmt.Sprintf("1.%d.0", i)
		files := map[string]string{
			"Chart.yaml":             fmt.Sprintf("{apiVersion: v2, name: long, version: %s, appVersion: %[1]s}", version),
			"values.yaml":            "{level: info, resources: {requests: {cpu: 100m, memory: 64Mi}}}",
			"templates/_helpers.tpl": longChartHelpers,
		}
		for component := range components {
			name := fmt.Sprint("part", component)
			for _, k := range longChartKinds {
				files["templates/"+name+"-"+k[1]+".yaml"] = strings.ReplaceAll(fmt.Sprintf(
					"apiVersion: %s\nkind: %s\nmetadata:\n  name: NAME\n  labels:\n    {{- include \"labels\" . | nindent 4 }}\n%s\n", k[0], k[1], k[2]), "NAME", name)
			}
		}
		if err := os.MkdirAll(filepath.Join(dir, version, "templates"), 0o700); err != nil {
			b.Fatal(err)
		}
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(dir, version, name), []byte(text), 0o600); err != nil {
				b.Fatal(err)
			}
		}
	}
	return dir
}

// BenchmarkLongChart replays 200 releases of 50 objects under the default paths.
func BenchmarkLongChart(b *testing.B) {
	const releases, objects = 200, 50
	dir, binary := writeLongChart(b, releases, objects/len(longChartKinds)), testenv.Vestige(b)
	for _, applier := range [...]string{"helm3", "helm4"} {
		b.Run(applier, func(b *testing.B) {
			for b.Loop() {
				report, elapsed, process := timedReplay(b, binary, dir, "--applier", applier)
				if len(report.Releases) != releases || report.ObjectCount != objects || len(report.Findings)+len(report.Unknown) > 0 {
					b.Fatalf("%d releases, %d objects, findings %v, unknown %v", len(report.Releases), report.ObjectCount, report.Findings, report.Unknown)
				}
				peak := float64(process.SysUsage().(*syscall.Rusage).Maxrss)
				if runtime.GOOS != "darwin" {
					peak *= 1024
				}
				b.ReportMetric(elapsed.Seconds(), "wall-s")
				b.ReportMetric((process.UserTime() + process.SystemTime()).Seconds(), "cpu-s")
				b.ReportMetric(peak/1e6, "peak-MB")
			}
		})
	}
}
