package source_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vestige-k8s/vestige/internal/cli"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

func releaseFolders(t *testing.T, dir string) []string {
	entries, err := os.ReadDir(dir)
	check(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if len(names) < 2 {
		t.Fatalf("%s holds no history", dir)
	}
	slices.SortFunc(names, history.CompareNames)
	return names
}

func replayCommand(t *testing.T, args ...string) (status int, report finding.Report) {
	var stdout, stderr bytes.Buffer
	status = cli.Run(t.Context(), append([]string{"replay", "-o", "json"}, args...), nil, &stdout, &stderr)
	if err := json.Unmarshal(stdout.Bytes(), &report); err != nil {
		t.Fatalf("exit %d: %s", status, &stderr)
	}
	return status, report
}

func TestPodinfoInARepositoryAsANewUser(t *testing.T) {
	corpus, r := testenv.Shared(t, "corpus", "helm", "podinfo"), newRepository(t)
	for _, version := range releaseFolders(t, corpus) {
		r.commit(readFiles(t, filepath.Join(corpus, version)).under("charts/podinfo"), version)
	}
	t.Chdir(r.dir)
	// The checkout is the last release, which drops the Linkerd profile.
	if status, report := replayCommand(t, "./charts/podinfo"); status != 1 || !strings.Contains(finding.Text(report.Findings), "no longer reads linkerd.profile.enabled") {
		t.Errorf("exit %d on the tag, with:\n%s", status, summary(report.Findings))
	}
	files{"values.yaml": strings.Replace(readFiles(t, "charts/podinfo")["values.yaml"], "replicaCount: 1", "replicaCount: 2", 1)}.writeTo(t, "charts/podinfo")
	status, report := replayCommand(t, "./charts/podinfo")
	var released []string
	for _, f := range report.Findings {
		if f.Suppressed != nil && f.Suppressed.By == finding.AlreadyReleased && f.Path.String() == "spec.selector" {
			released = append(released, f.At)
		}
	}
	if slices.Sort(released); status != 0 || !slices.Equal(released, []string{"3.2.2", "5.0.0"}) {
		t.Fatalf("exit %d, with selector changes already released in %v", status, released)
	}

	const template = "templates/deployment.yaml"
	text := readFiles(t, "charts/podinfo")[template]
	before, _, _ := strings.Cut(text, "    matchLabels:\n")
	text = strings.Replace(text, "    matchLabels:\n", "    matchLabels:\n      tier: web\n", 1)
	files{template: strings.Replace(text, "      labels:\n", "      labels:\n        tier: web\n", 1)}.writeTo(t, "charts/podinfo")
	status, report = replayCommand(t, "./charts/podinfo")
	fresh := slices.DeleteFunc(report.Findings, func(f finding.Finding) bool { return f.Suppressed != nil })
	if status != 1 || len(fresh) != 1 {
		t.Fatalf("exit %d, with new findings:\n%s", status, summary(fresh))
	}
	if at, line := fresh[0].Location, strings.Count(before, "\n")+2; at == nil || at.File != template || at.Line != line || report.TargetRoot != "charts/podinfo" {
		t.Errorf("the finding is at %v in %s, want %s:%d", at, report.TargetRoot, template, line)
	}
}

func TestKialiReplaysWithoutFalseAlarms(t *testing.T) {
	corpus := testenv.Shared(t, "corpus", "olm", "kiali")
	status, report := replayCommand(t, corpus)
	// Its last release does narrow the CRD, which OLM checks.
	narrowed := len(report.Findings) == 1 && strings.Contains(report.Findings[0].Message, "limits spec.health_config.compute.duration to a list of values")
	if want := releaseFolders(t, corpus); status != 1 || !narrowed || !slices.Equal(report.Births, want) {
		t.Errorf("exit %d, births %v, findings:\n%s", status, report.Births, summary(report.Findings))
	}
	if report.Appliers[0].Name != "olm" || !slices.Equal(report.Paths, []string{"graph"}) || !strings.Contains(strings.Join(report.Notices, " "), "unverified") {
		t.Errorf("appliers %v, paths %v, notices %q", report.Appliers, report.Paths, report.Notices)
	}
}

func TestReleaseImagesBuiltFromTheCorpus(t *testing.T) {
	corpus, s := testenv.Shared(t, "corpus", "openshift"), serveRegistry(t)
	var folders, images []string
	for _, version := range []string{"4.3", "4.4"} {
		payload := files{}
		for name, text := range readFiles(t, filepath.Join(corpus, version)) {
			if strings.Contains(name, "_00_cluster-version-operator_") {
				name = "manifests/" + filepath.Base(name)
			}
			payload[name] = text
		}
		folders = append(folders, filepath.Join(corpus, version))
		images = append(images, s.push(t, "release:"+version+"-x86_64", releaseImage(t, payload)))
	}
	want := summary(findingsOf(t, from(folders...)))
	if got := summary(findingsOf(t, from(images...))); got != want || !strings.Contains(got, "openshift.io/run-level") {
		t.Errorf("findings:\n%swant, with a run level among them:\n%s", got, want)
	}
}

// BenchmarkOpenCorpus compares Open with reading the same files and parsing each distinct one once.
func BenchmarkOpenCorpus(b *testing.B) {
	corpus := testenv.Shared(b, "corpus", "openshift")
	var floor, open time.Duration
	for b.Loop() {
		runtime.GC()
		start := time.Now()
		parseAll(b, corpus)
		floor += time.Since(start)
		runtime.GC()
		start = time.Now()
		from(corpus).mustOpen(b)
		open += time.Since(start)
	}
	b.ReportMetric(open.Seconds()/float64(b.N), "s/open")
	b.ReportMetric(float64(open)/float64(floor), "x-floor")
}

func parseAll(b *testing.B, dir string) {
	var cache manifest.Cache
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	check(b, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if manifest.HasExtension(path) {
			group.Go(func() error {
				data, err := os.ReadFile(path)
				_, _ = cache.Parse(path, data) // The operator's own templates do not parse as they are.
				return err
			})
		}
		return err
	}))
	check(b, group.Wait())
}
