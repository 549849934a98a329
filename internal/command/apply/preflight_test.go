package apply_test

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
)

func TestPreflightStopsBeforeTheFirstWrite(t *testing.T) {
	widgets := crd("preflight.example.com", "Widget", "Namespaced", "properties: {size: {type: integer}}")
	widget := func(spec string) string {
		return "{apiVersion: preflight.example.com/v1, kind: Widget, metadata: {name: a}, spec: {" + spec + "}}"
	}
	const newNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new, labels: {pod-security.kubernetes.io/enforce: restricted}}}"
	inNew := func(manifest string) string {
		return strings.Replace(manifest, "name: web}", "name: web, namespace: $NS-new}", 1)
	}
	for name, c := range map[string]struct {
		manifests []string
		want      string
	}{
		"invalid object":                {[]string{deployment("web", "replicas: -1", image("web:1"))}, "spec.replicas: Invalid value: -1"},
		"unknown field":                 {[]string{deployment("web", "replica: 1", image("web:1"))}, ".spec.replica: field not declared"},
		"invalid in a new namespace":    {[]string{newNamespace, inNew(deployment("web", "replicas: -1", image("web:1")))}, "spec.replicas: Invalid value: -1"},
		"missing namespace":             {[]string{configMap("a, namespace: nowhere", "")}, "its namespace does not exist"},
		"unknown kind":                  {[]string{widget("")}, "does not serve Widget"},
		"removed API version":           {[]string{"{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: a}}"}, "does not serve PodDisruptionBudget in policy/v1beta1"},
		"wrong type for a new CRD":      {[]string{widgets, widget("size: big")}, "spec.size in body must be of type integer"},
		"unknown field for a new CRD":   {[]string{widgets, widget("colour: red")}, "spec.colour is not in its schema"},
		"pods refused by Pod Security":  {[]string{newNamespace, inNew(deployment("web", "", image("web:1")))}, "its pods would not start"},
		"pods refused by the kubelet":   {[]string{deployment("web", "", "securityContext: {runAsNonRoot: true, runAsUser: 0}, "+image("web:1"))}, "its pods would not start"},
		"a Secret's value is not shown": {[]string{"{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {pin: 73519046}}"}, "withheld"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			said := s.apply(s.release("1", append(c.manifests, configMap("first", ""))...)).ends(1, c.want).said()
			if s.Read(s.id("ConfigMap", "first")) != nil || s.Read(record.ID(s.namespace, "app")) != nil || strings.Contains(said, "73519046") {
				t.Errorf("something was written or shown: %s", said)
			}
		})
	}
}

func TestPruningWhatAnotherWorkloadNeedsIsBlocked(t *testing.T) {
	s := newSite(t)
	s.apply(s.release("1", configMap("a", ""), configMap("settings", ""))).ends(0)
	theirs := deployment("web", "", "containers: [{name: web, image: web, envFrom: [{configMapRef: {name: settings}}]}]")
	s.Add(thirdParty, strings.Replace(theirs, "name: web}", "name: web, namespace: "+s.namespace+"}", 1))
	second := s.release("2", configMap("a", ""))
	s.apply(second).ends(1, "needs ConfigMap "+s.namespace+"/settings")
	s.apply(second, "--force").ends(0, "forced:")
}

func TestASchemaThatDropsOthersDataIsBlocked(t *testing.T) {
	s := newSite(t)
	const text = "{type: string}"
	definition := func(properties string) string {
		return crd("loss.example.com", "Widget", "Namespaced", "properties: {"+properties+"}")
	}
	widget := func(name, spec string) string {
		return "{apiVersion: loss.example.com/v1, kind: Widget, metadata: {name: " + name + "}, spec: {" + spec + "}}"
	}
	s.apply(s.release("1", definition("own: "+text+", filled: {type: string, default: x}, added: "+text+", theirs: "+text), widget("ours", "own: x"))).ends(0)
	s.rediscover()
	s.Add(thirdParty, widget("other, namespace: "+s.namespace, "theirs: x"))
	s.Set(thirdParty, object.ID{Group: "loss.example.com", Kind: "Widget", Namespace: s.namespace, Name: "ours"}, "x", "spec", "added")

	s.apply(s.release("2", definition("added: "+text+", theirs: "+text), widget("ours", ""))).ends(0)
	s.apply(s.release("3", definition("theirs: "+text), widget("ours", ""))).ends(1, "would drop spec.added of Widget")
	fourth := s.release("4", definition("added: "+text), widget("ours", ""))
	s.apply(fourth).ends(1, "would drop spec.theirs of Widget")
	s.apply(fourth, "--force").ends(0, "forced:")
}

func TestAsksFirst(t *testing.T) {
	s := newSite(t)
	dir, a := s.release("1", configMap("a", "")), s.id("ConfigMap", "a")
	s.start("", "apply", dir, "--dry-run").ends(0, "create ConfigMap", "1 to create")
	s.start("", "apply", dir).ends(2, "[y/N]", "pass --yes")
	s.start("n\n", "apply", dir).ends(2, "nothing was written")
	s.start("", "status").ends(2, `found no release "app"`)
	s.has(a, nil, "kind")
	s.start("y\n", "apply", dir).ends(0, "configuration: 1/1 done")
	s.has(a, "ConfigMap", "kind")
	s.start("", "apply", dir).ends(0, "1 unchanged")
}

func TestTwoSourcesDoNotShareTheDefaultName(t *testing.T) {
	s := newSite(t)
	s.apply(s.release("1", configMap("a", "")), "--release-name=").ends(0, "Release default")
	s.apply(s.release("2", configMap("b", "")), "--release-name=").ends(1, "the rest would be deleted")
}

func TestTheRecordsNamespaceMayBeInTheRelease(t *testing.T) {
	s := siteOn(t, shared.Get(t), "brought-along")
	s.apply(s.release("0", configMap("a", ""))).ends(1, "the release's record is stored in it")
	s.apply(s.release("1", configMap("a", ""), "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")).ends(0)
	if s.record().Adopted {
		t.Error("a fresh install counts as a take-over")
	}
	s.apply(s.release("2", configMap("a", "")), "--prune", "Namespace/brought-along").ends(1, "would delete the release's own record")
}

const inProfile = `include.release.openshift.io/self-managed-high-availability: "true"`

func TestAnUndeclaredHopNeedsForce(t *testing.T) {
	s := newSite(t)
	payload := func(version, previous string) string {
		return s.files(version, map[string]string{
			"release-manifests/0000_10_a_b.yaml": annotated("a", inProfile, "misplaced: true"),
			"release-manifests/release-metadata": `{"kind": "cincinnati-metadata-v0", "previous": ["` + previous + `"]}`,
		})
	}
	s.apply(payload("4.8", "4.7.0")).ends(0)
	s.apply(payload("4.9", "4.8.0")).ends(0)
	skipping := payload("4.11", "4.10.0")
	s.apply(skipping).ends(1, "4.11 does not allow an upgrade from 4.9, only from: 4.10.0")
	s.apply(skipping, "--force").ends(0)
	s.apply(skipping).ends(0)
	if r := s.record(); s.history() != "4.11 Completed, 4.9 Completed, 4.8 Completed" || len(r.History[0].AcceptedRisks) != 1 {
		t.Errorf("history is %+v", r.History)
	}
}

const anySpec = "x-kubernetes-preserve-unknown-fields: true"

// define installs a stand-in for one of OpenShift's kinds.
func (s *site) define(kind string) {
	dir := s.release("definition-of-"+kind, crd("config.openshift.io", kind, "Cluster", anySpec))
	s.apply(dir, "--release-name", strings.ToLower(kind)).ends(0)
	s.rediscover()
}

func TestObjectsOfARunningVersionOperatorAreRefused(t *testing.T) {
	s := newSite(t)
	s.define("ClusterVersion")
	s.Add("cluster-version-operator", configMap("owned, namespace: "+s.namespace, "data: {a: '1'}"))
	s.Add("admin", "{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}}")
	version := object.ID{Group: "config.openshift.io", Kind: "ClusterVersion", Name: "version"}
	dir := s.release("1", configMap("owned", "data: {a: '2'}"))
	defer func() {
		if err := s.tool("kubectl", "delete", "clusterversion", "version", "--ignore-not-found"); err != nil {
			t.Error(err)
		}
	}()
	s.apply(dir, "--force").ends(1, "the running cluster-version operator owns it")

	override := map[string]any{"kind": "ConfigMap", "group": "", "namespace": s.namespace, "name": "owned", "unmanaged": true}
	s.Set("admin", version, []any{override}, "spec", "overrides")
	s.apply(dir).ends(0, "an override leaves it unmanaged")
	s.has(s.id("ConfigMap", "owned"), "1", "data", "a")
}
