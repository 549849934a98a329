package fixmanifests

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/manifest/edit"
	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/source/payload"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

func plan(t testing.TB, options Options, sources ...string) *Plan {
	t.Helper()
	h, err := source.Open(t.Context(), sources, source.Options{})
	if err != nil {
		t.Fatal(err)
	}
	options.Floor, options.Profile = finding.Low, payload.DefaultProfile
	options.Open = func(dir string) edit.ReadFunc {
		return func(name string) ([]byte, error) { return os.ReadFile(filepath.Join(dir, name)) }
	}
	p, err := New(t.Context(), h, options)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func write(t *testing.T, p *Plan) {
	t.Helper()
	for _, change := range p.Changes {
		if err := os.WriteFile(change.Path, change.After, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// touched lists the lines that a plan adds and removes.
func touched(p *Plan) (lines []string) {
	for _, change := range p.Changes {
		for _, line := range strings.Split(change.Diff(), "\n")[2:] {
			if strings.HasPrefix(line, "+") || strings.HasPrefix(line, "-") {
				lines = append(lines, line[:1]+strings.TrimSpace(line[1:]))
			}
		}
	}
	return lines
}

func keys(r *finding.Report) (keys []string) {
	for _, f := range r.Findings {
		keys = append(keys, fmt.Sprint(f.ID, f.Path, f.BornIn, len(f.Consequences)))
	}
	return keys
}

const (
	inProfile = `include.release.openshift.io/self-managed-high-availability: "true"`
	runLevel  = "\n  labels:\n    openshift.io/run-level: \"1\""
)

func file(name string, objects ...string) string {
	return "-- " + name + " --\n" + strings.Join(objects, "---\n")
}

func simple(kind, name, more string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: %s\nmetadata:\n  name: %s\n  annotations: {%s}%s\n", kind, name, inProfile, more)
}

func web(image, podSpec string) string {
	return `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: ` + image + "\n      " + podSpec + "\n"
}

func chart(version string) string {
	return file(version+"/Chart.yaml", "{apiVersion: v2, name: app, version: "+version+"}\n") + file(version+"/templates/keep.yaml", simple("ConfigMap", "keep", ""))
}

func TestPlans(t *testing.T) {
	bypass := file("4.2/release-manifests/a.yaml", simple("Namespace", "shop", runLevel), simple("Namespace", "till", runLevel), web("web:1", "securityContext: {runAsUser: 65534}")) +
		file("4.5/release-manifests/a.yaml", simple("Namespace", "shop", ""), simple("Namespace", "till", ""), web("web:1", ""))
	orphans := file("4.10/release-manifests/a.yaml", simple("Namespace", "shop", ""), simple("Namespace", "till", ""), simple("ConfigMap", "old", "\n  namespace: shop")) +
		file("4.11/release-manifests/a.yaml", simple("Namespace", "shop", ""))
	sticky := file("1.0/a.yaml", web("web:latest", "")) + file("2.0/a.yaml", web("web:2", ""))
	claim := simple("PersistentVolumeClaim", "data", "\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	helm := Options{Replay: scenario.Options{Appliers: []string{"helm3"}}}
	tests := []struct {
		name, files string
		options     Options
		// lines are all that the diff touches; says is part of the text.
		lines []string
		says  string
	}{
		{name: "withholds only the edit that would get a pod refused", files: bypass,
			lines: []string{"+labels:", `+openshift.io/run-level: ""`}, says: "clusters born in 4.2 would get pod-refused on Deployment shop/web"},
		{name: "lets an accepted consequence through", files: bypass, options: Options{Accept: []string{rule.PodRefused}},
			lines: []string{"+labels:", `+openshift.io/run-level: ""`, "+labels:", `+openshift.io/run-level: ""`}},
		{name: "writes library-go's marker in an operand",
			files: file("4.5/release-manifests/a.yaml", simple("Namespace", "shop", runLevel)) + file("4.6/operands/op/a.yaml", simple("Namespace", "shop", "")) +
				file("4.6/release-manifests/a.yaml", simple("Namespace", "till", "")),
			lines: []string{"+labels:", `+openshift.io/run-level-: ""`}},
		{name: "withholds an emptied key that fresh installs would gain", says: "WITHHELD  ConfigMap shop/c: set data.old",
			files: file("4.5/release-manifests/a.yaml", simple("ConfigMap", "c", "\n  namespace: shop\ndata:\n  a: b\n  old: c")) +
				file("4.6/release-manifests/a.yaml", simple("ConfigMap", "c", "\n  namespace: shop\ndata:\n  a: b"))},
		{name: "spells out a sticky default", files: sticky, lines: []string{"+imagePullPolicy: IfNotPresent"}},
		{name: "leaves a waived finding alone", files: sticky, says: "it is waived", options: Options{Waive: func(r *finding.Report) {
			r.Findings[0].Suppressed = &finding.Suppression{By: finding.Waiver}
		}}},
		{name: "leaves orphans unless asked", files: orphans, says: "only with --delete-orphans"},
		{name: "withholds the deletion of what an operator may have adopted", files: orphans, options: Options{DeleteOrphans: true}, says: "an operator may have adopted it"},
		{name: "deletes orphans that are certain, but no Namespace", files: strings.ReplaceAll(orphans, "release-manifests/", ""), says: "would destroy data",
			options: Options{DeleteOrphans: true, Replay: scenario.Options{Appliers: []string{"cvo"}}},
			lines:   []string{"+apiVersion: v1", "+kind: ConfigMap", "+metadata:", "+annotations:", "+" + inProfile, `+release.openshift.io/delete: "true"`, "+name: old", "+namespace: shop"}},
		{name: "prints the change for a template", says: "imagePullPolicy: IfNotPresent",
			files: chart("1.0.0") + file("1.0.0/templates/a.yaml", web("web:latest", "")) + chart("2.0.0") + file("2.0.0/templates/a.yaml", web("web:{{ .Chart.Version }}", ""))},
		{name: "asks for the keep policy where a chart drops a claim", says: "BY HAND  PersistentVolumeClaim example/data: ship it again",
			files: chart("1.0.0") + file("1.0.0/templates/a.yaml", claim) + chart("2.0.0")},
		{name: "withholds the keep policy once the data is lost", options: helm, says: useless,
			files: file("1.0/a.yaml", claim, web("web:1", "")) + file("2.0/a.yaml", web("web:1", "")) + file("3.0/a.yaml", web("web:1", ""))},
		{name: "leaves to a person what an anchor shares", says: "YAML anchor", options: Options{Replay: scenario.Options{Appliers: []string{"cvo"}}},
			files: file("1.0/a.yaml", simple("ConfigMap", "c", "\n  namespace: shop\n  labels: {a: b, c: d}")) + file("2.0/a.yaml", simple("ConfigMap", "c", "\n  namespace: shop\n  labels: &l {a: b}\ndata: *l"))},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			dir := t.TempDir()
			if err := txtar.Write(txtar.Parse([]byte(test.files)), dir); err != nil {
				t.Fatal(err)
			}
			p := plan(t, test.options, dir)
			var text strings.Builder
			if err := p.WriteText(&text, false, report.Options{}); err != nil {
				t.Fatal(err)
			}
			if got := touched(p); !slices.Equal(got, test.lines) || !strings.Contains(text.String(), test.says) {
				t.Errorf("touched %q, and said\n%s", got, &text)
			}
			write(t, p)
			if again := plan(t, test.options, dir); len(again.Changes) > 0 || !slices.Equal(keys(again.Before), keys(p.After)) {
				t.Errorf("the written release has %q and needs %q; the plan promised %q", keys(again.Before), touched(again), keys(p.After))
			}
		})
	}
}

func TestAnUnprovenEditIsMadeOnceItIsNamed(t *testing.T) {
	dir := t.TempDir()
	files := file("4.10/release-manifests/a.yaml", simple("Namespace", "shop", ""), simple("ConfigMap", "a", "\n  namespace: shop"), simple("ConfigMap", "b", "\n  namespace: shop")) +
		file("4.11/release-manifests/a.yaml", simple("Namespace", "shop", ""))
	if err := txtar.Write(txtar.Parse([]byte(files)), dir); err != nil {
		t.Fatal(err)
	}
	withheld := plan(t, Options{DeleteOrphans: true}, dir).With(Withheld)
	if len(withheld) != 2 {
		t.Fatalf("withheld %v", withheld)
	}
	ready := plan(t, Options{DeleteOrphans: true, Only: withheld[0].Findings}, dir).With(Ready)
	if len(ready) != 1 || ready[0].ID != withheld[0].ID {
		t.Errorf("ready: %v", ready)
	}
}

func TestAnEditThatBreaksFreshInstallsTooIsAHarm(t *testing.T) {
	dir := t.TempDir()
	files := file("4.10/a.yaml", web("web:1", "")) + file("4.11/a.yaml", web("web:1", "securityContext: {runAsUser: 0}"))
	if err := txtar.Write(txtar.Parse([]byte(files)), dir); err != nil {
		t.Fatal(err)
	}
	h, err := source.Open(t.Context(), []string{dir}, source.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var outcomes []*outcome
	for _, target := range h.Names() {
		p := planner{Options: Options{Replay: scenario.Options{To: target, OpenShift: "4.20"}}}
		o, err := p.replay(t.Context(), h)
		if err != nil {
			t.Fatal(err)
		}
		outcomes = append(outcomes, o)
	}
	if got := harmTexts(newHarms(outcomes[0], outcomes[1])); len(got) != 1 || !strings.HasPrefix(got[0], "a fresh install would get pod-refused") {
		t.Errorf("got %q", got)
	}
}

func TestTheOpenShiftRunLevelBugIsRepairedExceptWhereThatWouldHarm(t *testing.T) {
	older, target := testenv.Shared(t, "corpus", "openshift"), t.TempDir()
	if err := os.CopyFS(target, os.DirFS(testenv.Shared(t, "corpus", "openshift-4.11-fc"))); err != nil {
		t.Fatal(err)
	}
	options := Options{Replay: scenario.Options{To: "4.11.0-fc.3"}}
	p := plan(t, options, older, target)
	if removed := slices.DeleteFunc(touched(p), func(line string) bool { return line[0] == '+' }); len(removed) > 0 {
		t.Errorf("disturbed %q", removed)
	}
	withheld := slices.DeleteFunc(p.With(Withheld), func(e *Edit) bool { return !e.IsNamespace() || e.Name != "openshift-machine-api" })
	if len(withheld) != 1 || strings.Count(fmt.Sprint(withheld[0].Reasons), "born in 4.1 to 4.2 would get pod-refused") != 2 {
		t.Errorf("withheld %v", p.With(Withheld))
	}
	write(t, p)
	// Naming a finding that has no edit makes this a plain replay of the files.
	options.Only = []string{p.Left[slices.IndexFunc(p.Left, func(l Left) bool { return l.Why == noEdit })].Finding.Key}
	before, after := consequences(p.Before), consequences(plan(t, options, older, target).Before)
	for place := range after {
		if _, old := before[place]; !old || place.what == rule.PodWillNotStart {
			t.Errorf("afterwards: %s on %s, born in %s", place.what, place.ID, place.birth)
		}
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(before)), func(p place) bool { return p.what == rule.PodWillNotStart }) {
		t.Error("no pod was at risk to begin with")
	}
}
