package replay_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/command/replay"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/testenv/helmtest"
)

// toolCase is a history, the scenario's options in YAML, and its findings, each as "TYPE NAME[ PATH]: WORDS OF ITS REASON".
type toolCase struct {
	name, options string
	releases      []string
	want          []string
}

// The objects of the cases. Each takes its annotations in YAML.
func configMap(name, annotations, data string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}, data: {%s}}\n", name, annotations, data)
}

func claim(annotations, class string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {%s}}, "+
		"spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n", annotations, class)
}

func job(annotations, image string) string {
	return fmt.Sprintf("---\n{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {%s}}, "+
		"spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: %s}]}}}}\n", annotations, image)
}

func binding(role string) string {
	return "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: web}, " +
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: " + role + "}}\n"
}

func service(name, annotations string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: %s, annotations: {%s}}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}}\n",
		name, annotations)
}

// crd has one version, whose spec has one field.
func crd(metadata, version, size string) string {
	return fmt.Sprintf("---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com, %s}, "+
		"spec: {group: example.com, scope: Namespaced, names: {plural: widgets, kind: Widget}, versions: [%s{name: v1, served: true, storage: %t, "+
		"schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer, %s}}}}}]}}\n", metadata, version, version == "", size)
}

const storedV2 = "{name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}, "

// asChart makes a release a chart; what follows inCRDs is in its crds/.
const asChart, inCRDs = "chart\n", "crds\n"

// steady is an object that never changes, and versioned one that starts a sync.
var steady = configMap("base", "", "")

func versioned(version string) string { return configMap("base", "", "version: v"+version) }

func (c toolCase) run(t *testing.T, also ...string) (*finding.Report, error) {
	t.Helper()
	text := "options: {detours: true, " + c.options + "}\n"
	for i, release := range c.releases {
		templates, isChart := strings.CutPrefix(release, asChart)
		if !isChart {
			text += fmt.Sprintf("-- %d/all.yaml --\n%s", i+1, release)
			continue
		}
		templates, crds, _ := strings.Cut(templates, inCRDs)
		text += fmt.Sprintf("-- %d/templates/all.yaml --\n%s", i+1, templates)
		if crds != "" {
			text += fmt.Sprintf("-- %d/crds/all.yaml --\n%s", i+1, crds)
		}
	}
	s := helmtest.Parse(t, c.name, text)
	return replay.Run(t.Context(), s.Engine(t).Scenario(), replay.Options{Scenario: s.Options, Also: also})
}

func check(t *testing.T, cases []toolCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			report, err := c.run(t)
			if err != nil {
				t.Fatal(err)
			}
			missing := slices.Clone(c.want)
			for _, f := range report.Findings {
				// The hop rules have tests of their own.
				if f.FromHopRule() && f.Type != finding.UpgradeBlocked {
					continue
				}
				got, says := strings.TrimSpace(fmt.Sprint(f.Type, " ", f.Name, " ", f.Path)), f.Hop()+" to "+f.At+f.Cause.Why+f.Fix.Summary
				i := slices.IndexFunc(missing, func(want string) bool {
					what, words, _ := strings.Cut(want, ": ")
					return what == got && strings.Contains(says, words)
				})
				if i < 0 {
					t.Errorf("unexpected %s: %s", got, says)
					continue
				}
				missing = slices.Delete(missing, i, i+1)
			}
			if len(missing) > 0 {
				t.Errorf("missing %q", missing)
			}
		})
	}
}

func TestArgoCD(t *testing.T) {
	const (
		argo, pruning = "appliers: [argocd]", "appliers: [argocd], prune: true"
		options, hook = "argocd.argoproj.io/sync-options: ", "argocd.argoproj.io/hook: "
		preInstall    = "helm.sh/hook: pre-install"
	)
	revised := func(image string) string {
		return strings.Replace(job("", image), "migrate", `"migrate-{{ .Release.Revision }}"`, 1)
	}
	dropped := func(object string) []string { return []string{steady + object, steady} }
	check(t, []toolCase{
		{"a CRD is not pruned", pruning, dropped(crd("", "", "") + configMap("extra", "", "")), []string{"orphan widgets.example.com: no tracking mark"}},
		{"a CRD that names a namespace is", pruning, dropped(crd("namespace: x", "", "")), []string{"data-loss widgets.example.com: Prune=false"}},
		{"no pruning", argo, dropped(configMap("extra", "", "")), []string{"orphan extra: Without automated pruning"}},
		{"Helm's mark does not keep", pruning, dropped(claim("helm.sh/resource-policy: keep", "a")), []string{"data-loss data: mark for Helm"}},
		{"its own mark keeps", pruning, dropped(claim(options+"Prune=false", "a")), []string{"orphan data: Prune=false"}},
		{"an object overrides the Application", pruning + ", argocd: {syncOptions: [Prune=confirm]}",
			dropped(claim(options+"Prune=true", "a") + configMap("extra", "", "")), []string{"data-loss data: prunes", "orphan extra: approves"}},
		{"a hook is not pruned", pruning, []string{versioned("1") + claim(preInstall, "a"), versioned("2")}, []string{"orphan data: hook annotation"}},
		{"an install hook runs again", argo, []string{versioned("1") + claim(preInstall, "a"), versioned("2") + claim(preInstall, "a")}, []string{"data-loss data: every sync"}},
		{"nothing is sent for a hook alone", argo, []string{steady + configMap("h", hook+"PreSync", "a: x"), steady + configMap("h", hook+"PreSync", "a: z")},
			[]string{"stale-value h data.a: starts no sync"}},
		{"a person syncs anyway", argo + ", argocd: {manual: true}", []string{steady + configMap("h", hook+"PreSync", "a: x"), steady + configMap("h", hook+"PreSync", "a: z")}, nil},
		{"nor for an ignored field", argo + ", argocd: {ignoreDifferences: [{kind: ConfigMap, path: [data]}]}", []string{versioned("1"), versioned("2")},
			[]string{"stale-value base data.version: ignoreDifferences"}},
		{"nor to prune everything", pruning, []string{steady, configMap("t", "helm.sh/hook: test", "")}, []string{"orphan base: prune every object"}},
		{"a hook that stays is patched", argo, []string{
			versioned("1") + job(hook+"Sync, argocd.argoproj.io/hook-delete-policy: HookFailed", "a"),
			versioned("2") + job(hook+"Sync, argocd.argoproj.io/hook-delete-policy: HookFailed", "b"),
		}, []string{"upgrade-blocked migrate spec.template: BeforeHookCreation"}},
		{"the revision is always 1", argo, []string{asChart + revised("a"), asChart + revised("b")}, []string{"upgrade-blocked migrate-1 spec.template: a hook"}},
		{"a binding is created again", argo, []string{binding("a"), binding("b")}, nil},
		{"but not server-side", argo + ", argocd: {syncOptions: [ServerSideApply=true]}", []string{binding("a"), binding("b")}, []string{"upgrade-blocked web roleRef: client-side"}},
		{"force deletes on a refusal", argo, []string{claim(options+"Force=true", "a"), claim("", "b")}, []string{"data-loss data: Force=true"}},
		{"force is not the Application's", argo + ", argocd: {syncOptions: [Force=true]}", []string{job("", "a"), job("", "b")},
			[]string{"upgrade-blocked migrate spec.template: Make the Job a hook"}},
		{"force and replace always delete", argo, []string{versioned("1") + claim(options+"'Force=true,Replace=true'", "a"), versioned("2") + claim(options+"'Force=true,Replace=true'", "a")},
			[]string{"data-loss data: Force=true"}},
		{"unless the object is in sync", argo + ", argocd: {syncOptions: [ApplyOutOfSyncOnly=true]}",
			[]string{versioned("1") + claim(options+"'Force=true,Replace=true'", "a"), versioned("2") + claim(options+"'Force=true,Replace=true'", "a")}, nil},
		{"pruning frees a port first", pruning, []string{service("a", ""), service("b", "")}, nil},
		{"unless it comes last", pruning, []string{service("a", options+"PruneLast=true"), service("b", "")}, []string{"upgrade-blocked b spec.ports.nodePort: node port"}},
		{"taking over from kubectl", "appliers: [kubectl, 2=argocd], prune: true", []string{configMap("a", "", "k: x") + configMap("b", "", ""), configMap("a", "", "")},
			[]string{"orphan b: another tool"}},
		{"taking over from Helm", "appliers: [helm3, 2=argocd]", []string{asChart + configMap("a", "", "k: x"), asChart + configMap("a", "", "")},
			[]string{"leftover-field a data.k: another tool", `leftover-field a metadata.labels["app.kubernetes.io/managed-by"]: Helm adds`}},
		{"crds/ is upgraded", argo, []string{asChart + steady + inCRDs + crd("", "", ""), asChart + steady + inCRDs + crd("", "", "default: 1")}, nil},
	})
}

func TestKustomizeController(t *testing.T) {
	const flux, pruning, mark = "appliers: [flux]", "appliers: [flux], prune: true", "kustomize.toolkit.fluxcd.io/"
	secret := func(data string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {" + data + "}}\n"
	}
	check(t, []toolCase{
		{"stringData is data", flux, []string{secret("a: x, b: x"), secret("a: x")}, nil},
		{"a CRD is pruned", pruning, []string{steady + crd("", "", ""), steady}, []string{"data-loss widgets.example.com: prune: disabled"}},
		{"Argo CD's mark does not keep", pruning, []string{steady + claim("argocd.argoproj.io/sync-options: Prune=false", "a"), steady}, []string{"data-loss data: Argo CD"}},
		{"its own mark keeps", pruning, []string{steady + claim(mark+"prune: Disabled", "a"), steady}, []string{"orphan data: marked"}},
		{"a hook is an ordinary object", flux, []string{job("helm.sh/hook: pre-upgrade", "a"), job("helm.sh/hook: pre-upgrade", "b")},
			[]string{"upgrade-blocked migrate spec.template: force: enabled"}},
		{"force deletes a claim", flux + ", flux: {force: true}", []string{claim("", "a"), claim("", "b")}, []string{"data-loss data: under force"}},
		{"created once", flux, []string{configMap("a", mark+"ssa: IfNotPresent", "k: x"), configMap("a", mark+"ssa: IfNotPresent", "k: z")},
			[]string{"stale-value a data.k: never changes"}},
		{"a skipped CRD is waited for", flux, []string{steady, steady + crd("annotations: {"+mark+"reconcile: disabled}", "", "")},
			[]string{"upgrade-blocked widgets.example.com: waits"}},
		{"kubectl's fields are taken over", "appliers: [kubectl, 2=flux]", []string{configMap("a", "", "k: x"), configMap("a", "", "")}, nil},
		{"but not under Merge", "appliers: [kubectl, 2=flux]", []string{configMap("a", "", "k: x"), configMap("a", mark+"ssa: Merge", "")},
			[]string{"leftover-field a data.k: kubectl-client-side-apply"}},
		{"nor Argo CD's", "appliers: [argocd, 2=flux]", []string{configMap("a", "", "k: x"), configMap("a", "", "")}, []string{"leftover-field a data.k: argocd-controller"}},
	})
}

func TestHelmController(t *testing.T) {
	crds := []string{asChart + steady + inCRDs + crd("", "", ""), asChart + steady + inCRDs + crd("", "", "default: 1")}
	dropsKey := []string{asChart + configMap("a", "", "k: x, v: a"), asChart + configMap("a", "", "v: b")}
	check(t, []toolCase{
		{"server-side, crds/ is upgraded", "appliers: [flux]", crds, nil},
		{"client-side it is not", "appliers: [helm3, 2=flux]", crds, []string{"stale-value widgets.example.com spec.versions: CreateReplace"}},
		{"unless it is replaced", "appliers: [helm3, 2=flux], flux: {upgradeCRDs: CreateReplace}", crds, nil},
		{"or skipped", "appliers: [flux], flux: {upgradeCRDs: Skip}", crds, []string{"stale-value widgets.example.com spec.versions: policy Skip"}},
		{"Helm 3's record carries on", "appliers: [helm3, 2=flux]", dropsKey, nil},
		{"Helm 4's fields stay", "appliers: [helm4, 2=flux]", dropsKey, []string{`leftover-field a data.k: owned by "helm"`}},
		{"ownership is taken", "appliers: [kubectl, 2=flux]", dropsKey, []string{"leftover-field a data.k: kubectl-client-side-apply"}},
		{"unless that is off", "appliers: [kubectl, 2=flux], flux: {disableTakeOwnership: true}", dropsKey, []string{"upgrade-blocked a: disableTakeOwnership"}},
		{"force replaces", "paths: [chain], appliers: [kubectl, 2=flux], flux: {installServerSide: false, force: true}", append(dropsKey, dropsKey[1]), nil},
	})
}

func TestHelmControllerReinstallsARenamedChart(t *testing.T) {
	renamed := []string{asChart + claim("", "a"), asChart + claim("", "a") + "-- 2/Chart.yaml --\n{apiVersion: v2, name: other, version: 2.0.0}\n"}
	check(t, []toolCase{
		{"by default", "appliers: [flux]", renamed, []string{"data-loss data: InPlaceUpdate"}},
		{"in place", "appliers: [flux], flux: {renameInPlace: true}", renamed, nil},
	})
}

func TestOLMv1(t *testing.T) {
	const olm = "appliers: [olm1]"
	check(t, []toolCase{
		{"a CRD is deleted", olm, []string{steady + crd("", "", ""), steady}, []string{"data-loss widgets.example.com: OLM v1"}},
		{"a new bound is refused", olm, []string{crd("", "", ""), crd("", "", "maximum: 3")}, []string{"upgrade-blocked widgets.example.com spec.versions: crdUpgradeSafety"}},
		{"a description is not", olm, []string{crd("", "", ""), crd("", "", "description: Big")}, nil},
		{"nothing of v0's is adopted", "appliers: [olm, 2=olm1]", []string{steady, steady}, []string{"upgrade-blocked base: OLM v0"}},
	})
}

func TestFailedHops(t *testing.T) {
	passing := []string{asChart + versioned("1"), asChart + configMap("base", "", "debug: x") + configMap("extra", "", ""), asChart + versioned("3")}
	plain := []string{versioned("1"), versioned("2") + configMap("extra", "", ""), versioned("3")}
	check(t, []toolCase{
		{"not asked for", "paths: [chain]", passing, nil},
		{"Helm 3", "paths: [failed]", passing, []string{"leftover-field base data.debug: only a failed one wrote", "orphan extra: --atomic"}},
		{"Helm 4", "paths: [failed], appliers: [helm4]", passing, []string{"orphan extra: only a failed one created"}},
		{"helm-controller", "paths: [failed], appliers: [flux]", passing, []string{"orphan extra: remediation"}},
		{"kustomize-controller", "paths: [failed], appliers: [flux], prune: true", plain, []string{"orphan extra: an apply that fails"}},
		{"Argo CD has no inventory", "paths: [failed], appliers: [argocd], prune: true", plain, nil},
		{"what any route leaves comes once", "paths: [failed]", plain, []string{"orphan extra: Without pruning"}},
		{"a later birth", "paths: [failed], born: ['2']", passing, nil},
	})
}

func TestRollbacks(t *testing.T) {
	const back, keep = "paths: [rollback]", "helm.sh/resource-policy: keep"
	const keptSecret = `{{- $old := lookup "v1" "Secret" .Release.Namespace "s" }}
{apiVersion: v1, kind: Secret, metadata: {name: s}, immutable: true, data: {p: {{ $old | dig "data" "p" (randAlpha 8 | b64enc) }} }}
`
	stores := []string{asChart + steady + inCRDs + crd("", "", ""), asChart + steady + inCRDs + crd("", storedV2, "")}
	check(t, []toolCase{
		{"a new claim is lost", back, []string{asChart + steady, asChart + steady + claim("", "a")}, []string{"data-loss data: rollback to 1"}},
		{"under Argo CD too", back + ", appliers: [argocd], prune: true", []string{steady, steady + claim("", "a")}, []string{"data-loss data: Prune=false in 2"}},
		{"a password is as it was stored", back, []string{asChart + keptSecret, asChart + keptSecret + steady}, nil},
		{"older hops are left out", back, []string{asChart + job("", "a"), asChart + job("", "b"), asChart + job("", "b") + steady}, nil},
		{"Helm 3 adopts nothing", back, []string{asChart + steady + configMap("kept", keep, ""), asChart + steady},
			[]string{"orphan kept: keep", "upgrade-blocked kept: rollback to 1"}},
		{"Helm 4 does", back + ", appliers: [helm4]", []string{asChart + steady + configMap("kept", keep, ""), asChart + steady}, []string{"orphan kept: keep"}},
		{"Flux goes back by an upgrade, with crds/", back + ", appliers: [flux]", stores, []string{"upgrade-blocked widgets.example.com status.storedVersions: later one"}},
	})
	if _, err := (toolCase{options: back + ", appliers: [olm]", releases: []string{steady, steady}}).run(t); err == nil || !strings.Contains(err.Error(), "never goes back") {
		t.Errorf("a rollback by OLM v0 gives %v", err)
	}
}

func TestAlsoReportsEachFindingOnce(t *testing.T) {
	hooked := claim("helm.sh/hook: pre-install", "a")
	c := toolCase{releases: []string{asChart + hooked + job("", "a"), asChart + hooked + job("", "b")}}
	report, err := c.run(t, "argocd", "flux", "helm3")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range report.Findings {
		got = append(got, fmt.Sprint(f.Type, " ", f.Name, " ", f.Appliers, " ", f.Cause.Applier))
	}
	if want := []string{"data-loss data [argocd] argocd", "upgrade-blocked migrate [] helm3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := c.run(t, "argo"); err == nil || !strings.Contains(err.Error(), "--also argo: unknown applier") {
		t.Errorf("an unknown applier gives %v", err)
	}
	c.options = "argocd: {syncOptions: [Replace=true]}"
	if _, err := c.run(t); err == nil || !strings.Contains(err.Error(), "is for Argo CD") {
		t.Errorf("a sync option without Argo CD gives %v", err)
	}
}

func TestPlainPruningNamesTheExactAppliers(t *testing.T) {
	report, err := toolCase{options: "prune: true", releases: []string{steady, steady}}.run(t)
	if err != nil || !strings.Contains(fmt.Sprint(report.Notices), "--applier argocd or --applier flux") {
		t.Errorf("got %v, %v", report, err)
	}
}

func TestArgoCDLeavesExcludedKindsAlone(t *testing.T) {
	slice := func(addressType string) string {
		return "---\n{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: db}, addressType: " + addressType + "}\n"
	}
	releases := []string{versioned("1") + slice("IPv4"), versioned("2") + slice("IPv6")}
	check(t, []toolCase{
		{name: "kubectl", options: "appliers: [kubectl]", releases: releases, want: []string{"upgrade-blocked db addressType"}},
		{name: "argocd", options: "appliers: [argocd]", releases: releases},
	})
}

func TestAnOldReleaseThatTheApplierCannotInstallIsLeftOut(t *testing.T) {
	widget := func(size string) string {
		return crd("", "", "") + "---\n{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, size: " + size + "}\n"
	}
	sound, wrong := widget("1"), widget("{a: b}")
	report, err := toolCase{options: "appliers: [ssa]", releases: []string{sound + configMap("old", "", ""), wrong, wrong, sound}}.run(t)
	if err != nil || len(report.Findings) != 1 || !strings.Contains(fmt.Sprint(report.Notices), "cannot be installed: 2 to 3") {
		t.Fatalf("got %+v, %v", report, err)
	}
	for _, releases := range [][]string{{wrong, sound}, {sound, sound, wrong}} {
		if _, err := (toolCase{options: "appliers: [ssa]", releases: releases}).run(t); err == nil || !strings.Contains(err.Error(), "rejects the manifest") {
			t.Errorf("with no sound hop into the target: got %v", err)
		}
	}
}
