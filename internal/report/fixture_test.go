package report

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// hostile tries to leave its place in a page, a comment, a terminal and a CI log.
const hostile = "</script><img src=x onerror=alert(1)> `` [a](http://x.test) @all \x1b[2J\u202e\n::error::x"

func sample() *finding.Report {
	namespace := object.Object{"apiVersion": "v1", "kind": "Namespace"}.With("shop", "metadata", "name")
	const why = "The CVO never removes a label."
	r := &finding.Report{
		Target: "5.0", TargetRoot: "deploy/my app", TargetAnchor: &object.Position{File: "first.yaml", Line: 2},
		Releases: []string{"1.0", "2.0", "3.0", "4.0", "5.0"}, Births: []string{"1.0", "2.0", "3.0", "4.0"},
		Appliers: []finding.ApplierSpan{{From: "1.0", Name: "cvo"}, {From: "4.0", Name: "library-go"}}, Paths: []string{"chain"},
		FailOn: finding.Medium, ObjectCount: 7, SkippedFiles: 2,
		Unknown: []finding.Unknown{{What: "the user of image web:5", Why: "give it with --image-user"}},
		Notices: []string{"0.9 has no route to 5.0"},
		Objects: map[string]object.Object{"old": namespace.With("1", "metadata", "labels", "openshift.io/run-level"), "new": namespace},
		Findings: []finding.Finding{{
			Key: "aaa", Type: finding.LeftoverField, Severity: finding.Critical, ID: object.NamespaceID("shop"),
			Path: object.Path{"metadata", "labels", "openshift.io/run-level"}, Value: "1",
			BornIn: []string{"1.0", "2.0"}, Via: []string{"1.0", "2.0", "3.0", "4.0", "5.0"},
			Cause: finding.Cause{Summary: "Dropped in 3.0. " + why, Why: why, LastSet: &finding.Source{Release: "2.0", Position: object.Position{File: "ns.yaml", Line: 6}}},
			Consequences: []finding.Consequence{{
				Rule: "pod-will-not-start", ID: object.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"},
				Severity: finding.High, Certain: true, BornIn: []string{"1.0"}, Message: "its image runs as root",
			}},
			Fix:      finding.Fix{Summary: `Set the label to "".`, Command: "kubectl label namespace/shop openshift.io/run-level-"},
			Timeline: []finding.Span{{From: "1.0", To: "2.0", State: finding.SpanSet}, {From: "3.0", To: "5.0", State: finding.SpanUnset}},
			Location: &object.Position{File: "ns.yaml", Line: 4}, Upgraded: "old", Fresh: "new",
		}, {
			Key: "bbb", Type: finding.StaleValue, Severity: finding.Medium, ID: object.ID{Kind: "Secret", Namespace: "shop", Name: "db"},
			Path: object.Path{"data", "password"}, Redacted: true, BornIn: []string{"1.0", "3.0", "4.0"}, Location: &object.Position{File: "db.yaml"},
		}, {
			Key: "ccc", Type: finding.UpgradeBlocked, Severity: finding.High, ID: object.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"},
			Path: object.Path{"spec", "selector"}, At: "2.0", Error: "field is immutable", BornIn: []string{"1.0"},
			Suppressed: &finding.Suppression{By: finding.AlreadyReleased},
		}, {
			Key: "ddd", Type: finding.Orphan, Severity: finding.Low, ID: object.ID{Kind: "ConfigMap", Namespace: "shop", Name: "old"},
			Suppressed: &finding.Suppression{By: finding.Waiver, Reason: "the notes say to delete it"},
		}, {
			Key: "eee", Type: finding.LeftoverField, Severity: finding.Info, ID: object.NamespaceID("shop"),
			Path: object.Path{"metadata", "annotations", "description"}, Value: int64(1<<53 + 1),
		}},
	}
	r.Normalize()
	return r
}

func audited() *finding.Report {
	r := &finding.Report{
		Cluster: &finding.Cluster{BornIn: "4.3.18", Version: "4.4.1", History: []finding.HistoryEntry{{Version: "4.4.1", State: "Partial"}, {Version: "4.3.18", State: "Completed"}}},
		FailOn:  finding.Medium, ObjectCount: 1,
		Findings: []finding.Finding{{
			Key: "fff", Rule: "scc-bypassed", Severity: finding.Critical, ID: object.NamespaceID("shop"), Message: "Its pods skip SCC admission.",
			WrittenBy: []finding.Writer{{Manager: "kubectl", Operation: "Update", Time: "2022-06-01T10:00:00Z"}},
		}},
	}
	r.Normalize()
	return r
}

// varied is an incomplete run on a chart, whose findings each need something: values, an applier, a rollback or a failure.
func varied() *finding.Report {
	deployment := func(name string) object.ID {
		return object.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: name}
	}
	r := &finding.Report{
		Target: "1.1.0", Releases: []string{"1.0.0", "1.1.0"}, Births: []string{"1.0.0"}, Explored: "tried 4 other configurations",
		VersionBump: &finding.VersionBump{From: "1.0.0", To: "1.1.0", Declared: finding.MinorBump, Breaking: finding.MajorBump},
		FailOn:      finding.Critical, Unread: []finding.Unread{{What: "release 0.9.0", Why: "it needs values"}},
		Findings: []finding.Finding{{
			Key: "values", Type: "data-stranded", Severity: finding.High, ID: deployment("a"), At: "1.1.0", Message: "it no longer mounts claim data",
			BornIn: []string{"1.0.0"}, Via: []string{"1.0.0", "1.1.0"}, Values: map[string]any{"persistence": map[string]any{"enabled": true}},
		}, {
			Key: "applier", Type: finding.Orphan, Severity: finding.Medium, ID: deployment("b"), BornIn: []string{"1.0.0"}, Appliers: []string{"argocd"},
			Fix: finding.Fix{Summary: "Delete it.", Command: "kubectl delete deployment.apps/b"},
		}, {
			Key: "rollback", Type: finding.UpgradeBlocked, Severity: finding.Medium, ID: deployment("c"), At: "1.0.0", Error: "field is immutable",
			BornIn: []string{"1.0.0"}, Via: []string{"1.0.0", "1.1.0", "1.0.0 (rollback)"}, Detour: finding.Rollback,
			Fix: finding.Fix{Summary: "Delete it first.", Command: "kubectl delete deployment.apps/c"},
		}, {
			Key: "failed", Type: finding.Orphan, Severity: finding.Low, ID: deployment("d"), BornIn: []string{"1.0.0"},
			Via: []string{"1.0.0", "1.1.0 (failed)", "1.1.0"}, Detour: finding.FailedUpgrade,
		}},
	}
	r.Normalize()
	return r
}

// installed is an audit of two installs, with a finding that explains another and two objects of one kind and name.
func installed() *finding.Report {
	r := audited()
	web := object.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	r.Installs = []finding.Install{{Name: "db", Namespace: "shop", Tool: finding.Flux}, {Name: "web", Namespace: "shop", Tool: finding.Helm, Chart: "nginx", Version: "2.1.0"}}
	r.Findings[0].Fix = finding.Fix{Command: "vestige fix cluster fff", ReadOnly: true}
	r.Findings[0].Consequences = []finding.Consequence{{Rule: "pod-will-not-start", ID: web, Severity: finding.High, Certain: true}}
	r.Findings = append(r.Findings, finding.Finding{Key: "pod", Rule: "pod-will-not-start", Severity: finding.High, ID: web, Install: "shop/web", ExplainedBy: []string{"fff"}})
	for _, group := range []string{"config.openshift.io", "operator.openshift.io"} {
		r.Findings = append(r.Findings, finding.Finding{Key: group, Rule: "drift", Severity: finding.Low, ID: object.ID{Group: group, Kind: "Network", Name: "cluster"}})
	}
	r.Normalize()
	return r
}

// attacked has hostile text wherever a manifest or a waiver can put any.
func attacked() *finding.Report {
	r := sample()
	r.Target, r.Releases[0], r.Births[0], r.Notices[0], r.Unknown[0].What = hostile, hostile, hostile, hostile, hostile
	r.Objects["old"] = r.Objects["old"].With(hostile, "metadata", "labels", hostile)
	r.Installs, r.Unread = []finding.Install{{Name: hostile, Chart: hostile}}, []finding.Unread{{What: hostile, Why: hostile}}
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Install, f.Appliers, f.ReleaseName, f.Via = "/"+hostile, []string{hostile}, hostile, []string{hostile}
		f.Name, f.Kind, f.Path, f.Value, f.Error, f.BornIn = hostile, hostile, object.Path{"metadata", "labels", hostile}, hostile, hostile, []string{hostile}
		f.Cause, f.Fix = finding.Cause{Summary: hostile, Why: hostile}, finding.Fix{Summary: hostile, Command: hostile}
		f.Location, f.Consequences = &object.Position{File: hostile}, []finding.Consequence{{Severity: finding.High, Message: hostile}}
		if f.Suppressed != nil {
			f.Suppressed.Reason = hostile
		}
	}
	return r
}

// crowded has n medium findings, named cm-0 and on.
func crowded(n int) *finding.Report {
	r := sample()
	template := r.Findings[0]
	template.Severity, r.Findings = finding.Medium, nil
	for i := range n {
		template.Key, template.ID = fmt.Sprint("id", i), object.ID{Kind: "ConfigMap", Namespace: "shop", Name: fmt.Sprint("cm-", i)}
		r.Findings = append(r.Findings, template)
	}
	return r
}

func render(t testing.TB, r *finding.Report, format Format, options Options) string {
	t.Helper()
	var b strings.Builder
	if err := Write(&b, r, format, options); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

var update = flag.Bool("update", false, "rewrite the expected files")

func matchFile(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || got != string(want) {
		t.Errorf("%s is not current (%v); run this test with -update. Got:\n%s", filepath.Base(path), err, got)
	}
}
