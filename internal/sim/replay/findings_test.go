package replay

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/severity"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// deployment has its selector on line 6, its image on line 13 and podSpec on line 14.
func deployment(selector, image, podSpec string) string {
	return `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector:
    matchLabels: {app: ` + selector + `}
  template:
    metadata: {labels: {app: ` + selector + `}}
    spec:
      containers:
      - name: web
        args: [` + strings.ReplaceAll(image, ":", "-") + `]
        image: ` + image + `
      ` + podSpec + "\n---\n"
}

func selecting(selector string) string { return deployment(selector, "web:1", "") }

func namespace(labels string) string {
	return "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {" + labels + "}}\n---\n"
}

func keys(report *finding.Report) (all []string) {
	for _, f := range report.Findings {
		all = append(all, f.Key)
	}
	slices.Sort(all)
	return all
}

func TestARefusalBelongsToTheReleaseThatChangedTheField(t *testing.T) {
	h := plainHistory(t, selecting("a"), selecting("b"), selecting("b"), selecting("b"))
	both, direct := only(t, run(t, h, scenario.Options{})), only(t, run(t, h, scenario.Options{Paths: []string{"direct"}}))
	if both.At != "2" || direct.At != "4" || both.Key != direct.Key {
		t.Errorf("chain and direct give %s at %s, direct alone %s at %s", both.Key, both.At, direct.Key, direct.At)
	}
	if line := direct.Cause.Changed; line.Release != "2" || line.Line != 6 || direct.Location.Line != 6 {
		t.Errorf("the cause is %+v, shown at %v", line, direct.Location)
	}
}

func TestAFieldAddedAndRemovedBlocksOnlyThoseWhoPassThrough(t *testing.T) {
	h := plainHistory(t, selecting("a"), selecting("b"), selecting("a"))
	const blocked = "upgrade-blocked Deployment shop/web spec.selector at "
	sameSet(t, lines(run(t, h, scenario.Options{Paths: []string{"direct"}})), []string{blocked + "3 born 2"})
	sameSet(t, lines(run(t, h, scenario.Options{Paths: []string{"any"}})), []string{blocked + "2 born 1", blocked + "3 born 1,2"})
}

func TestAKeySurvivesNewReleasesButNotASecondChange(t *testing.T) {
	cvo, with, without := scenario.Options{Appliers: []string{"cvo"}}, namespace("a: x"), namespace("")
	first := keys(run(t, plainHistory(t, with, without), cvo))
	for name, releases := range map[string][]string{
		"a later release":   {with, without, without},
		"a release between": {with, with, without},
		"an older release":  {without, with, without},
		"another line":      {"# moved\n" + with, without},
	} {
		if got := keys(run(t, plainHistory(t, releases...), cvo)); len(got) != 1 || !slices.Equal(got, first) {
			t.Errorf("%s: got %v, want %v", name, got, first)
		}
	}
	if again := keys(run(t, plainHistory(t, with, without, with, without), cvo)); slices.Equal(again, first) {
		t.Error("a label that is dropped a second time keeps its key")
	}
	if got := keys(run(t, plainHistory(t, selecting("a"), selecting("b"), selecting("a"), selecting("b")), scenario.Options{})); len(slices.Compact(got)) != 3 {
		t.Errorf("three changes of a selector have the keys %v", got)
	}
}

func TestAKeyDoesNotDependOnDates(t *testing.T) {
	cvo, with, without := scenario.Options{Appliers: []string{"cvo"}}, namespace("a: x"), namespace("")
	h := plainHistory(t, with, without, with, without, without)
	undated := keys(run(t, h, cvo))
	for i, date := range []int64{1, 4, 2, 3, 5} {
		h.Releases[i].Date = date
	}
	if got := keys(run(t, h, cvo)); len(got) == 0 || !slices.Equal(got, undated) {
		t.Errorf("with a backport the keys are %v, and without dates %v", got, undated)
	}
}

func TestNewOnly(t *testing.T) {
	options := scenario.Options{Appliers: []string{"cvo"}, NewOnly: new(true)}
	labelled, dropped := namespace(`openshift.io/run-level: "1"`)+selecting("a"), namespace("")+selecting("a")
	for name, c := range map[string]struct {
		releases []string
		fails    bool
	}{
		"new residue fails":         {[]string{labelled, dropped}, true},
		"released residue does not": {[]string{labelled, dropped, dropped}, false},
		"unless it breaks something new": {
			[]string{labelled, dropped, namespace("") + deployment("a", "web:1", "securityContext: {runAsNonRoot: true}")}, true,
		},
	} {
		report := run(t, plainHistory(t, c.releases...), options)
		if only(t, report); report.Fails(finding.Medium) != c.fails {
			t.Errorf("%s: got %+v", name, report.Findings)
		}
	}
}

func TestARefusalIsNotNewWhereTheHopWasRefusedAlready(t *testing.T) {
	crd := func(api, spec string) string {
		return "{apiVersion: apiextensions.k8s.io/" + api + ", kind: CustomResourceDefinition, metadata: {name: as.b.io}, " +
			"spec: {group: b.io, scope: Cluster, names: {plural: as, kind: A}, " + spec + "}}"
	}
	serving := func(version, size string) string {
		return crd("v1", "versions: [{name: "+version+", served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: "+size+"}}}}]")
	}
	// A default is refused where v1beta1 left preserveUnknownFields on, and v2 where objects were stored as v1.
	for version, isNew := range map[string]bool{"v1": true, "v2": false} {
		h := plainHistory(t, crd("v1beta1", "version: v1"), serving(version, "{type: integer}"), serving(version, "{type: integer, default: 1}"))
		report := run(t, h, scenario.Options{NewOnly: new(true)})
		i := slices.IndexFunc(report.Findings, func(f finding.Finding) bool { return f.Type == finding.UpgradeBlocked && f.At == "3" })
		if i < 0 || report.Fails(finding.Medium) != isNew || strings.Contains(report.Findings[i].Fix.Summary, "delete the object") {
			t.Errorf("%s: got %+v", version, report.Findings)
		}
	}
}

func TestAStickyDefaultPointsAtTheLineThatExposedIt(t *testing.T) {
	f := only(t, run(t, plainHistory(t, deployment("a", "web:latest", ""), deployment("a", "web:2", ""), deployment("a", "web:3", "")), scenario.Options{}))
	if c := f.Cause; !c.Defaulted || c.LastSet.Release != "2" || c.LastSet.Line != 13 {
		t.Errorf("got %+v at %+v", c, c.LastSet)
	}
}

func TestPruningANamespaceLosesWhatIsInIt(t *testing.T) {
	h := plainHistory(t, namespace("")+selecting("a"), selecting("a"))
	report := run(t, h, scenario.Options{Prune: true})
	sameSet(t, lines(report), []string{"data-loss Namespace shop at 2 born 1", "missing-object Deployment shop/web born 1"})
	if report.Findings[0].Severity != finding.Critical {
		t.Errorf("data loss is %s", report.Findings[0].Severity)
	}
}

func TestADeleteManifestIsNoFinding(t *testing.T) {
	deleted := "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop, annotations: {release.openshift.io/delete: 'true'}}"
	sameSet(t, lines(run(t, plainHistory(t, namespace("")+selecting("a"), deleted), scenario.Options{Appliers: []string{"cvo"}})), nil)
}

func TestARefusedClaimIsUnknownFromThenOn(t *testing.T) {
	claim := func(class string) string {
		return "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: db}\nspec: {storageClassName: " + class + ", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	}
	report := run(t, plainHistory(t, claim("slow"), claim("fast"), claim("fast")), scenario.Options{})
	if only(t, report).Type != finding.UpgradeBlocked || len(report.Unknown) != 1 || !strings.Contains(report.Unknown[0].What, "born in 1") {
		t.Errorf("got %q, unknown %v", lines(report), report.Unknown)
	}
}

func TestSecretValuesReachNoPartOfTheReport(t *testing.T) {
	secret := func(body string) string { return "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n" + body }
	h := plainHistory(t,
		secret("stringData: {a: hushhush1, b: hushhush2}"), secret("stringData: {a: hushhush3, b: hushhush4}"),
		secret("immutable: true\nstringData: {a: hushhush5}"), secret("immutable: true\nstringData: {a: hushhush6}"))
	for _, name := range []string{"kubectl", "ssa", "helm3", "cvo"} {
		for _, to := range []string{"3", "4"} {
			report := run(t, h, scenario.Options{Appliers: []string{name}, To: to})
			text := finding.Text(report)
			if strings.Contains(text, "hushhush") || strings.Contains(text, "aHVzaGh1") {
				t.Errorf("%s to %s: %s", name, to, text)
			}
			if all := keys(report); name == "kubectl" && (len(all) == 0 || len(slices.Compact(slices.Clone(all))) != len(all)) {
				t.Errorf("to %s the keys are %v", to, all)
			}
		}
	}
}

func TestAConsequenceBelongsToTheFindingsWhoseReversalEndsIt(t *testing.T) {
	const account = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: old, namespace: shop}"
	policy := func(rest string) string {
		return "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: p, namespace: shop}\nspec: {podSelector: {}" + rest + "}"
	}
	nonRoot := deployment("a", "web:1", "securityContext: {runAsNonRoot: true}")
	for name, c := range map[string]struct {
		options  scenario.Options
		releases []string
		want     []string
	}{
		"one of two labels": {
			scenario.Options{Appliers: []string{"cvo"}},
			[]string{namespace(`a: x, openshift.io/run-level: "1"`) + selecting("a"), namespace("") + nonRoot},
			[]string{"critical openshift.io/run-level: scc-bypassed shop true", "critical openshift.io/run-level: pod-will-not-start web false"},
		},
		"a known image user makes it certain": {
			scenario.Options{Appliers: []string{"cvo"}, ImageUsers: map[string]string{"web:1": "root"}},
			[]string{namespace(`openshift.io/run-level: "1"`) + selecting("a"), namespace("") + nonRoot},
			[]string{"critical openshift.io/run-level: scc-bypassed shop true", "critical openshift.io/run-level: pod-will-not-start web true"},
		},
		"no SCC rules off OpenShift": {
			scenario.Options{Appliers: []string{"ssa", "2=kubectl"}},
			[]string{namespace(`openshift.io/run-level: "1"`) + selecting("a"), namespace("") + nonRoot}, nil,
		},
		"what a fresh install suffers too": {
			scenario.Options{Appliers: []string{"cvo"}},
			[]string{namespace(`a: x, openshift.io/run-level: "1"`) + nonRoot, namespace(`openshift.io/run-level: "1"`) + nonRoot}, nil,
		},
		"Pod Security on any cluster": {
			scenario.Options{Appliers: []string{"ssa", "2=kubectl"}},
			[]string{namespace("pod-security.kubernetes.io/enforce: restricted") + selecting("a"), namespace("") + selecting("a")},
			[]string{"high pod-security.kubernetes.io/enforce: pod-refused web true"},
		},
		"a pruned account that sticks under two names": {
			scenario.Options{Appliers: []string{"helm3"}},
			[]string{deployment("a", "web:1", "serviceAccountName: old") + account, selecting("a")},
			[]string{"high serviceAccount: reference-gone web true", "high serviceAccountName: reference-gone web true"},
		},
		"an account that no release shipped is not gone": {
			scenario.Options{Appliers: []string{"helm3"}}, []string{deployment("a", "web:1", "serviceAccountName: old"), selecting("a")}, nil,
		},
		"egress rules that do not count": {
			scenario.Options{}, []string{policy(""), policy(", egress: [{ports: [{port: 53}]}]")},
			[]string{"critical policyTypes: network-policy-differs p true"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			report := run(t, plainHistory(t, c.releases...), c.options)
			if len(report.Findings) == 0 {
				t.Fatal("no findings")
			}
			var got []string
			for _, f := range report.Findings {
				for _, consequence := range f.Consequences {
					got = append(got, fmt.Sprint(f.Severity, " ", f.Path.Last(), ": ", consequence.Rule, " ", consequence.Name, " ", consequence.Certain))
				}
			}
			sameSet(t, got, c.want)
		})
	}
}

func TestASchemaIsShownAsTheFieldsThatDiffer(t *testing.T) {
	crd := func(size string) string {
		return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kilns.example.com, annotations: {release.openshift.io/create-only: "true"}}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Kiln, plural: kilns}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: ` + size + `}}}}]`
	}
	old := crd("{type: integer, description: old}")
	for size, want := range map[string]string{
		"{type: integer, description: new}": "info description",
		"{type: string, description: new}":  "low type description",
	} {
		report := run(t, plainHistory(t, old, crd(size)), scenario.Options{Appliers: []string{"cvo"}})
		f := report.Findings[slices.IndexFunc(report.Findings, func(f finding.Finding) bool { return f.Type == finding.StaleValue })]
		got := string(f.Severity)
		for _, d := range f.Details {
			got += " " + strings.TrimPrefix(d.Path.String(), "spec.versions[name=v1].schema.openAPIV3Schema.properties.size.")
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBadOptionsAndInputSayWhatToDo(t *testing.T) {
	good := []string{selecting("a"), selecting("a")}
	for want, c := range map[string]struct {
		options  scenario.Options
		releases []string
	}{
		`--to: no release "9"; the releases are 1, 2`: {scenario.Options{To: "9"}, good},
		"--born: release 2 has no route":              {scenario.Options{To: "1", Born: []string{"2"}}, good},
		`--applier: no release "9"`:                   {scenario.Options{Appliers: []string{"9=ssa"}}, good},
		`unknown applier "argo"; choose from`:         {scenario.Options{Appliers: []string{"argo"}}, good},
		`--paths: unknown path "all"`:                 {scenario.Options{Paths: []string{"all"}}, good},
		"--paths graph: the sources declare no hops":  {scenario.Options{Paths: []string{"graph"}}, good},
		`--kube-version: "new" is not`:                {scenario.Options{KubeVersions: []string{"new"}}, good},
		"--openshift:":                                {scenario.Options{OpenShift: "new"}, good},
		"release 2: test.yaml:14: Deployment shop/web: spec.template.spec.hostPID must be": {
			scenario.Options{}, []string{selecting("a"), deployment("a", "web:1", "hostPID: [1]")},
		},
	} {
		e, err := Open(t.Context(), plainHistory(t, c.releases...), c.options)
		if err == nil {
			_, err = e.Report(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFaultNamesItsFileAsTheUserOpensIt(t *testing.T) {
	h := plainHistory(t, deployment("a", "web:1", "hostPID: [1]"))
	h.Releases[0].Dir = "releases"
	if _, err := engine(t, h, scenario.Options{}).Report(t.Context()); err == nil || !strings.Contains(err.Error(), filepath.Join("releases", "test.yaml:14")) {
		t.Errorf("got %v", err)
	}
}

func TestACancelledReplayStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := engine(t, plainHistory(t, selecting("a"), selecting("b")), scenario.Options{}).Report(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAdvanceStartsFromLiveObjects(t *testing.T) {
	e := engine(t, plainHistory(t, selecting("b"), selecting("b")), scenario.Options{})
	other := object.Object{"apiVersion": "v1", "kind": "ConfigMap"}.With("other", "metadata", "name")
	earlier := engine(t, plainHistory(t, selecting("a")), scenario.Options{})
	drifted, err := earlier.Cluster(t.Context(), earlier.scenario.Operations...)
	if err != nil {
		t.Fatal(err)
	}
	drifted.Objects[other.ID()] = other
	next, err := e.Advance(t.Context(), drifted.Objects, e.scenario.Operations...)
	if err != nil || len(next.Refusals) != 1 || next.Objects[other.ID()] == nil {
		t.Errorf("got %+v, %v", next, err)
	}
}

func TestAdvanceGivesLiveObjectsTheDefaultsThatTheyLack(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a, namespace: example, labels: {version: %q}}\n"
	const service = "---\napiVersion: v1\nkind: Service\nmetadata: {name: a, namespace: example}\nspec: {ports: [{port: 80}]%s}\n"
	e := engine(t, plainHistory(t, fmt.Sprintf(secret+service, "1", ""), fmt.Sprintf(secret+service, "2", ", selector: {a: b}")), scenario.Options{})
	next, err := e.Advance(t.Context(), testenv.Set(t, fmt.Sprintf(secret+service, "1", ", clusterIP: 10.0.0.9")), e.scenario.Operations...)
	if err != nil || len(next.Refusals) > 0 {
		t.Fatalf("got %+v, %v", next, err)
	}
	if got := next.Objects[object.ID{Kind: "Service", Namespace: "example", Name: "a"}].Text("spec", "clusterIP"); got != "10.0.0.9" {
		t.Errorf("the Service's address is %q", got)
	}
}

func TestAdvanceHoldsACRDToItsLiveStoredVersions(t *testing.T) {
	const crd = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: ws.x.io}\n" +
		"spec: {group: x.io, scope: Namespaced, names: {kind: W, plural: ws}, versions: [%s{name: v2, served: true, storage: true}]}\n"
	both := fmt.Sprintf(crd, "{name: v1, served: true, storage: false}, ")
	e := engine(t, plainHistory(t, both, fmt.Sprintf(crd, "")), scenario.Options{})
	for stored, want := range map[string]int{"[v1, v2]": 1, "[v2]": 0} {
		next, err := e.Advance(t.Context(), testenv.Set(t, both+"status: {storedVersions: "+stored+"}\n"), e.scenario.Operations...)
		if err != nil || len(next.Refusals) != want {
			t.Errorf("stored as %s: got %+v, %v; want %d refusals", stored, next, err, want)
		}
	}
}

func TestAControlThatIsOffIsCritical(t *testing.T) {
	const enforce = "pod-security.kubernetes.io/enforce: "
	privileged := strings.Replace(selecting("a"), "        image:", "        securityContext: {privileged: true}\n        image:", 1)
	handOver := scenario.Options{Appliers: []string{"ssa", "2=kubectl"}}
	for name, c := range map[string]struct {
		releases []string
		want     finding.Severity
	}{
		"a container stays privileged":       {[]string{privileged, selecting("a")}, finding.Critical},
		"a level that is the default anyway": {[]string{namespace(enforce + "privileged"), namespace("")}, finding.Medium},
	} {
		if f := only(t, run(t, plainHistory(t, c.releases...), handOver)); f.Severity != c.want {
			t.Errorf("%s: got %s", name, f.Severity)
		}
	}
	stale := severity.Difference{Finding: &finding.Finding{Type: finding.StaleValue, ID: object.NamespaceID("shop")}, Kept: "privileged", Wanted: "restricted"}
	stale.Path = object.Path{"metadata", "labels", "pod-security.kubernetes.io/enforce"}
	if got := severity.Of(stale); got != finding.Critical {
		t.Errorf("Pod Security that is not enforced is %s", got)
	}
}

func TestAnApplierMayChangeAtAReleaseThatWasNotRead(t *testing.T) {
	h := open(t, source.Options{Since: "2.0.0"}, filepath.Join(testenv.Root(), "examples", "manifests"))
	if got := run(t, h, scenario.Options{Appliers: []string{"1.0.0=ssa"}}).Appliers; len(got) != 1 || got[0].Name != "ssa" {
		t.Errorf("got %v", got)
	}
}

func TestASelectorChangeIsRefusedThoughTheTemplateDoesNotFollowIt(t *testing.T) {
	unmatched := strings.Replace(selecting("a"), "matchLabels: {app: a}", "matchLabels: {app: a, tier: x}", 1)
	for _, name := range []string{"kubectl", "ssa", "replace", "helm3", "helm4", "cvo"} {
		report := run(t, plainHistory(t, selecting("a"), unmatched), scenario.Options{Appliers: []string{name}})
		sameSet(t, lines(report), []string{
			"upgrade-blocked Deployment shop/web spec.selector at 2 born 1", "install-blocked Deployment shop/web spec.template.metadata.labels at 2 born 1",
		})
	}
}
