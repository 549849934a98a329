package removal_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

func (s *site) keepsConfigMaps(names ...string) {
	s.t.Helper()
	for _, name := range names {
		if !s.has("ConfigMap", name) {
			s.t.Errorf("ConfigMap %s is gone", name)
		}
	}
}

func (s *site) lacks(kind, name string) {
	s.t.Helper()
	if s.has(kind, name) {
		s.t.Errorf("%s %s is still there", kind, name)
	}
}

func TestOthersItemsOutlastManyUpgradesAndGoOnlyByName(t *testing.T) {
	s := newSite(t)
	web := s.id("Deployment", "web")
	release := func(tolerations string) string {
		return s.release(deployment("web", "a", "tolerations: ["+tolerations+"]"))
	}
	want := func(keys ...string) {
		t.Helper()
		var got []string
		for _, item := range s.Read(web).Items("spec", "template", "spec", "tolerations") {
			got = append(got, item.Text("key"))
		}
		if !slices.Equal(got, keys) {
			t.Fatalf("tolerations are %v, want %v", got, keys)
		}
	}
	s.apply(release("{key: a, operator: Exists}, {key: b, operator: Exists}")).Want(t, 0)
	s.addToleration("kubectl-patch", web, "gpu")
	s.apply(release("{key: a, operator: Exists}, {key: c, operator: Exists}")).Want(t, 0, "tolerations: has items written by kubectl-patch")
	want("a", "c", "gpu")
	s.apply(release("{key: d, operator: Exists}")).Want(t, 0, "has items that others added")
	want("d", "gpu")
	s.apply(release("")).Want(t, 0)
	want("gpu")
	s.apply(release("{key: e, operator: Exists}")).Want(t, 0)
	want("e", "gpu")

	s.Set("kubectl-edit", web, []any{map[string]any{"key": "changed", "operator": "Exists"}}, "spec", "template", "spec", "tolerations")
	s.apply(release("{key: e, operator: Exists}")).Want(t, 1, "vestige cannot tell")
	s.apply(release("{key: e, operator: Exists}"), "--prune", "Deployment/"+s.namespace+"/web").Want(t, 0)
	want("e")
}

func TestADroppedContainerDoesNotTakeOthersValuesAlong(t *testing.T) {
	s := newSite(t)
	s.apply(s.release(deployment("web", "a", "containers: [{name: main, image: 'web:1'}, {name: side, image: 'side:1'}]"))).Want(t, 0)
	s.tool("kubectl", "set", "env", "deployment/web", "-c", "side", "TOKEN=theirs")
	second := s.release(deployment("web", "a", ""))
	s.apply(second).Want(t, 1, "would also remove what kubectl-set wrote")
	s.apply(second, "--prune", "Deployment/"+s.namespace+"/web").Want(t, 0)
}

func TestRecreatingDoesNotTakeAClaimAlong(t *testing.T) {
	s := newSite(t)
	s.apply(s.release(deployment("web", "a", ""))).Want(t, 0)
	s.addClaim("data", s.Read(s.id("Deployment", "web")))
	s.apply(s.release(deployment("web", "b", "")), "--recreate").Want(t, 1, "would delete PersistentVolumeClaim "+s.namespace+"/data too")
}

func TestBookkeepingDoesNotKeepADroppedObject(t *testing.T) {
	s := newSite(t)
	s.apply(s.release(configMap("a", ""), deployment("web", "a", ""))).Want(t, 0)
	s.tool("kubectl", "scale", "deployment/web", "--replicas=3")
	s.tool("kubectl", "rollout", "restart", "deployment/web")
	s.apply(s.release(configMap("a", ""))).Want(t, 0)
	s.lacks("Deployment", "web")
}

func TestTheDefaultNameNeedsTheSameApplication(t *testing.T) {
	s := newSite(t)
	s.apply(s.release(configMap("common", ""), configMap("shop", "")), "--release-name=").Want(t, 0)
	s.apply(s.release(configMap("common", ""), configMap("blog", "")), "--release-name=").Want(t, 1, "--release-name")
	s.keepsConfigMaps("shop")
	s.apply(s.release(configMap("common", "")), "--release-name=").Want(t, 0)
	s.lacks("ConfigMap", "shop")
}

// chartHistory has a default that turns to false, and a hook that 2.0.0 really drops.
func chartHistory(t *testing.T) string {
	const hook = ", annotations: {helm.sh/hook: pre-install}"
	template := "{{ if .Values.extra }}\n" + documents(configMap("auth"+hook, "k: v"), configMap("cache", "k: v")) + "{{ end }}\n" +
		documents(configMap("app", "k: v, {{ if .Values.extra }}extra: v{{ end }} "))
	return clitest.Tree(t, map[string]string{
		"1.0.0/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}", "1.0.0/values.yaml": "extra: true",
		"1.0.0/templates/all.yaml": template + documents(configMap("legacy"+hook, "k: v")),
		"2.0.0/Chart.yaml":         "{apiVersion: v2, name: app, version: 2.0.0}", "2.0.0/values.yaml": "extra: false",
		"2.0.0/templates/all.yaml": template,
	})
}

func TestHelmsRecordsOutweighADefaultRendering(t *testing.T) {
	s, history := newSite(t), chartHistory(t)
	for _, version := range []string{"1.0.0", "2.0.0"} {
		s.tool("helm3", "upgrade", "--install", "app", filepath.Join(history, version), "--set", "extra=true")
	}
	s.fix("--history", history, "--delete-orphans").Want(t, 0, "1 change made")
	s.keepsConfigMaps("auth", "cache")
	s.lacks("ConfigMap", "legacy")
	if s.Read(s.id("ConfigMap", "app")).Text("data", "extra") == "" {
		t.Error("a key that the release ships is gone")
	}
}

func TestWithoutValuesAChartProvesNothing(t *testing.T) {
	s, history := newSite(t), chartHistory(t)
	s.tool("kubectl", "apply", "-f", s.release(configMap("app", "k: v, extra: v"), configMap("cache", "k: v")))
	flags := []string{"--history", history, "--applier", "kubectl", "--cluster-version", "2.0.0", "--delete-orphans"}
	s.fix(flags...).Want(t, 0, "Helm has no record of the values", "Nothing was changed")
	s.keepsConfigMaps("cache")
}

func TestNothingIsProvenWhileAFileOfTheReleaseIsUnread(t *testing.T) {
	s := newSite(t)
	history := clitest.Tree(t, map[string]string{
		"1.0.0/app.yaml": configMap("app", "v: '1'"), "1.0.0/db.yaml": configMap("db", "k: v"),
		"2.0.0/app.yaml": configMap("app", "v: '2'"), "2.0.0/db.yaml": "404: Not Found",
	})
	s.tool("kubectl", "apply", "-f", filepath.Join(history, "1.0.0"))
	s.tool("kubectl", "apply", "-f", filepath.Join(history, "2.0.0", "app.yaml"))
	s.fix("--history", history, "--delete-orphans", "--allow-incomplete").Want(t, 0, "db.yaml of release 2.0.0 was not read")
	s.keepsConfigMaps("db")
}

func TestATakeOverReadsHelmsRecordsAndSparesOtherReleases(t *testing.T) {
	s, history := newSite(t), chartHistory(t)
	s.tool("helm3", "install", "app", filepath.Join(history, "2.0.0"), "--set", "extra=true")
	other := clitest.Tree(t, map[string]string{
		"Chart.yaml":         "{apiVersion: v2, name: other, version: 1.0.0}",
		"templates/all.yaml": documents(configMap("legacy, annotations: {helm.sh/hook: pre-install}", "k: v")),
	})
	s.tool("helm3", "install", "other", other)
	plain := clitest.Tree(t, map[string]string{"0.1.0/all.yaml": documents(configMap("legacy, annotations: {helm.sh/hook: pre-install}", "k: v"))})
	s.apply(s.release(configMap("app", "k: v")), "--release-version", "3.0.0", "--history", filepath.Join(history, "2.0.0"), "--history", plain).
		Want(t, 0, "belongs to the Helm release "+s.namespace+"/other")
	s.keepsConfigMaps("legacy")
	s.lacks("ConfigMap", "cache")
	if s.Read(s.id("ConfigMap", "app")).Text("data", "extra") != "" {
		t.Error("a key that only the user's values shipped is still there")
	}
}
