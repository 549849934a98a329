package apply_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/command/apply"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
)

func (s *site) has(id object.ID, want any, keys ...string) {
	s.t.Helper()
	if got := s.Read(id).Get(keys...); !object.Equal(got, want) {
		s.t.Errorf("%s: %s is %v, want %v", id, object.Path(keys), got, want)
	}
}

func TestUpgradeResetsDefaultsAndKeepsOthersFields(t *testing.T) {
	s := newSite(t)
	web := s.id("Deployment", "web")
	s.apply(s.release("1", deployment("web", "", "serviceAccountName: old, "+image("web:latest")), configMap("dropped", ""))).ends(0)
	s.Set("autoscaler", web, int64(7), "spec", "replicas")

	s.apply(s.release("2", deployment("web", "strategy: {type: Recreate}", image("web:2")))).
		ends(0, "1 → 2", "delete ConfigMap", "spec.replicas: written by autoscaler", "Release app is at 2.")
	s.has(web, int64(7), "spec", "replicas")
	s.has(web, map[string]any{"type": "Recreate"}, "spec", "strategy")
	s.has(web, nil, "spec", "template", "spec", "serviceAccountName")
	s.has(s.id("ConfigMap", "dropped"), nil, "kind")
	if policy := s.Read(web).Items("spec", "template", "spec", "containers")[0]["imagePullPolicy"]; policy != "IfNotPresent" {
		t.Errorf("imagePullPolicy is %v", policy)
	}
	s.start("", "status").ends(0, "born in 1", "2 Completed", "1 Completed", "written by autoscaler")
}

func TestWhatEveryInstallIsGivenIsNoDifference(t *testing.T) {
	s := newSite(t)
	dir := s.release("1", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}", claim("fast"),
		"{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {"+image("web:1")+"}}")
	s.apply(dir).ends(0)
	s.Set("allocator", object.NamespaceID(s.namespace), "s0:c24,c9", "metadata", "annotations", "openshift.io/sa.scc.mcs")
	s.Set("kube-controller-manager", s.id("PersistentVolumeClaim", "data"), "pv-1", "spec", "volumeName")
	s.Set("backup", s.id("Pod", "web"), "daily", "metadata", "labels", "backup")
	var kept []string
	for _, step := range s.apply(dir, "-o", "json").ends(0).plan().Steps {
		for _, field := range step.Kept {
			kept = append(kept, field.Path.String())
		}
	}
	if !slices.Equal(kept, []string{"metadata.labels.backup"}) {
		t.Errorf("kept: %v", kept)
	}
	s.has(s.id("PersistentVolumeClaim", "data"), "pv-1", "spec", "volumeName")
}

func TestAuditLooksAheadAsApplyWouldUpgrade(t *testing.T) {
	s := newSite(t)
	probed := func(handler string) string {
		return "containers: [{name: web, image: 'web:1', readinessProbe: {" + handler + ": {port: 80}}}]"
	}
	s.apply(s.release("1", deployment("web", "", probed("httpGet")), configMap("dropped", "data: {a: b}"))).ends(0)
	s.release("2", deployment("web", "strategy: {type: Recreate}", probed("tcpSocket")))
	s.release("3", deployment("shop", "", probed("httpGet")))
	s.start("", "audit", "--history", s.dir, "--to", "2", "--fail-on", "critical").ends(0, "upgrade from 1 to 2: 0.")
	s.start("", "audit", "--history", s.dir, "--to", "3").ends(1, "upgrade-blocked", "immutable")
}

func TestStatusShowsTheOtherReleasesBesideADamagedOne(t *testing.T) {
	s := newSite(t)
	s.apply(s.release("1", configMap("a", ""))).ends(0)
	s.Add("admin", "{apiVersion: v1, kind: ConfigMap, metadata: {name: vestige.release.abc, namespace: "+s.namespace+", labels: {"+record.Label+": abc}}}")
	s.start("", "status", "--release-name", "").ends(2, "Release app in", "vestige.release.abc is damaged")
	if err := s.Delete(t.Context(), s.Read(record.ID(s.namespace, "abc")), kube.Write{}); err != nil {
		t.Fatal(err)
	}
}

func TestDefaultsThatTheServerWouldCarryOverAreReset(t *testing.T) {
	s := newSite(t)
	release := func(version, labels, policy string) string {
		return s.release(version,
			"{apiVersion: v1, kind: ReplicationController, metadata: {name: web}, spec: {template: {metadata: {labels: {"+labels+"}}, spec: {"+image("web:1")+"}}}}",
			"{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}], "+policy+"}}")
	}
	s.apply(release("1", "app: web", "ipFamilyPolicy: PreferDualStack")).ends(0)
	s.apply(release("2", "app: web, tier: front", "")).ends(0)
	s.has(s.id("ReplicationController", "web"), "front", "spec", "selector", "tier")
	s.has(s.id("ReplicationController", "web"), "front", "metadata", "labels", "tier")
	s.has(s.id("Service", "web"), "SingleStack", "spec", "ipFamilyPolicy")
}

func TestAnApplyThatChangesNothingWritesNothing(t *testing.T) {
	s := newSite(t)
	dir := s.release("1", deployment("web", "", image("web:1")), configMap("empty", ""), job("once"),
		"{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {a: b}}",
		"{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80}]}}")
	s.apply(dir).ends(0)
	if writes := s.writesOf(dir, apply.Options{}); writes != "" {
		t.Errorf("wrote:\n%s", writes)
	}
	s.Set(thirdParty, s.id("ConfigMap", "empty"), "x", "metadata", "labels", "theirs")
	if writes := s.writesOf(dir, apply.Options{}); strings.Count(writes, "\n") != strings.Count(writes, "vestige.release.app\n") {
		t.Errorf("after a third party's label, wrote:\n%s", writes)
	}
	s.Set(thirdParty, s.id("Secret", "key"), "Yw==", "data", "a")
	s.apply(dir).ends(0, "data.a (value hidden) (overrides third-party)")
	s.has(s.id("Secret", "key"), "Yg==", "data", "a")
}

func TestTakeOverRemovesOnlyWhatWasShipped(t *testing.T) {
	s := newSite(t)
	flags := s.id("ConfigMap", "flags")
	if err := s.applyWith("kubectl", "", s.release("1", configMap("flags", "data: {a: '1', old: '1', edited: '1', wanted: '1', later: '1'}"), configMap("orphan", "data: {a: b}"), configMap("reused", "data: {a: b}"))); err != nil {
		t.Fatal(err)
	}
	s.Set("kubectl-edit", flags, "2", "data", "edited")
	if _, err := s.ForceApply(t.Context(), testenv.Object(t, configMap("flags, namespace: "+s.namespace, "data: {wanted: '1'}")), kube.Write{Manager: thirdParty}); err != nil {
		t.Fatal(err)
	}
	s.Set("kubectl-edit", s.id("ConfigMap", "reused"), map[string]any{"a": nil, "mine": "now"}, "data")
	second := s.release("2", configMap("flags", "data: {a: '1', later: '1'}"))

	s.apply(second).ends(0, "take over at 2", "data.old: written by kubectl-client-side-apply")
	s.has(flags, "1", "data", "old")

	s.apply(second, "--history", s.dir).ends(0, "data.edited: written by kubectl-edit", "data.wanted: written by third-party", "not the object that a release shipped")
	s.has(flags, map[string]any{"a": "1", "later": "1", "edited": "2", "wanted": "1"}, "data")
	s.has(s.id("ConfigMap", "orphan"), nil, "kind")
	s.has(s.id("ConfigMap", "reused"), "now", "data", "mine")

	// kubectl no longer shares the field, so no history is needed to remove it.
	s.apply(s.release("3", configMap("flags", "data: {a: '1'}"))).ends(0)
	s.has(flags, nil, "data", "later")
	s.start("", "status").ends(0, "taken over at 2")
}

func TestAWriteBetweenPlanAndApplyIsNotLost(t *testing.T) {
	s := newSite(t)
	web := s.id("Deployment", "web")
	s.apply(s.release("1", deployment("web", "", image("web:latest")))).ends(0)
	var once sync.Once
	err := s.through(s.release("2", deployment("web", "", image("web:2"))), apply.Options{}, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if clustertest.IsWrite(request) && strings.HasSuffix(request.URL.Path, "/web") {
			once.Do(func() { s.Set(thirdParty, web, "x", "metadata", "labels", "late") })
		}
		return next.RoundTrip(request)
	})
	if err != nil {
		t.Fatal(err)
	}
	s.has(web, "x", "metadata", "labels", "late")
}

func TestAnItemAddedBetweenPlanAndApplyIsNotLost(t *testing.T) {
	s := newSite(t)
	web, path := s.id("Deployment", "web"), []string{"spec", "template", "spec", "tolerations"}
	const tolerations = "tolerations: [{key: a, operator: Exists}], "
	s.apply(s.release("1", deployment("web", "", tolerations+image("web:1")))).ends(0)
	var once sync.Once
	err := s.through(s.release("2", deployment("web", "", tolerations+image("web:2"))), apply.Options{}, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if clustertest.IsWrite(request) && strings.HasSuffix(request.URL.Path, "/web") {
			once.Do(func() {
				s.Set(thirdParty, web, append(s.Read(web).List(path...), map[string]any{"key": "late", "operator": "Exists"}), path...)
			})
		}
		return next.RoundTrip(request)
	})
	if got := s.Read(web).List(path...); err != nil || len(got) != 2 {
		t.Errorf("tolerations are %v, error %v", got, err)
	}
}

func TestImmutableChanges(t *testing.T) {
	s := newSite(t)
	web := s.id("Deployment", "web")
	headless := func(ip string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}], " + ip + "}}"
	}
	s.apply(s.release("1", deployment("old", "", image("web:1")), claim("slow"), headless("clusterIP: None"))).ends(0)
	s.Set(thirdParty, web, "x", "metadata", "labels", "theirs")

	s.apply(s.release("1.1", deployment("old", "", image("web:1")), claim("slow"), headless(""))).ends(0, "spec.clusterIP: it cannot change in place; pass --recreate")
	second := s.release("2", configMap("new", ""), deployment("new", "", image("web:1")), claim("slow"), headless(""))
	s.apply(second).ends(1, "Deployment "+s.namespace+"/web app.yaml:4", "pass --recreate", "Nothing was written")
	s.apply(s.release("3", deployment("new", "", image("web:1")), claim("fast")), "--recreate").ends(1, "never recreated, as it holds data")
	s.has(s.id("ConfigMap", "new"), nil, "kind")
	s.has(web, "old", "spec", "selector", "matchLabels", "app")

	s.apply(second, "--recreate").ends(0, "recreate Deployment", "recreate Service")
	s.has(web, "new", "spec", "selector", "matchLabels", "app")
	if writers := ownership.Writers(s.Read(web), object.Path{"metadata", "labels", "theirs"}); len(writers) != 1 || writers[0].Manager != thirdParty {
		t.Errorf("the third party's label is now owned by %v", writers)
	}
	if ip := s.Read(s.id("Service", "web")).Text("spec", "clusterIP"); ip == "None" {
		t.Error("the Service is still headless")
	}
}

func TestADroppedPortGoesWithItsNodePort(t *testing.T) {
	service := func(spec string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {" + spec + "}}"
	}
	for name, serviceType := range map[string]string{"the type stays": "type: NodePort", "the type goes too": ""} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			if err := s.applyWith("kubectl", "", s.release("1", service("ports: [{name: a, port: 80}, {name: b, port: 81}], type: NodePort"))); err != nil {
				t.Fatal(err)
			}
			s.apply(s.release("2", service("ports: [{name: a, port: 80}], "+serviceType)), "--history", s.dir).ends(0)
			if ports := s.Read(s.id("Service", "web")).Items("spec", "ports"); len(ports) != 1 {
				t.Errorf("ports are %v", ports)
			}
		})
	}
}

func TestAnImmutableLeftoverDoesNotKeepTheOthers(t *testing.T) {
	s := newSite(t)
	data := s.id("PersistentVolumeClaim", "data")
	release := func(version, metadata, spec string) string {
		return s.release(version, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, "+metadata+
			"}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, "+spec+"}}")
	}
	if err := s.applyWith("kubectl", "", release("1", "labels: {old: x}", "storageClassName: slow")); err != nil {
		t.Fatal(err)
	}
	s.Set(thirdParty, data, "x", "metadata", "labels", "theirs")
	second := release("2", "", "")
	s.apply(second, "--history", s.dir).ends(0, "spec.storageClassName: it cannot change in place")
	s.has(data, map[string]any{"theirs": "x"}, "metadata", "labels")
	s.apply(second, "--history", s.dir).ends(0, "spec.storageClassName: it cannot change in place", "1 unchanged")
}

func TestAnImmutableChangeIsNamedWithoutItsValue(t *testing.T) {
	s := newSite(t)
	s.apply(s.release("1", deployment("old", "", image("web:1")))).ends(0)
	s.apply(s.release("2", deployment("new", "", image("web:1")))).ends(1, "(spec.selector: field is immutable)")
}

func TestDataIsPrunedOnlyByName(t *testing.T) {
	s := newSite(t)
	s.apply(s.release("1", configMap("a", ""), claim("slow"))).ends(0)
	second, name := s.release("2", configMap("a", "")), "PersistentVolumeClaim/"+s.namespace+"/data"
	s.apply(second).ends(0, "it holds data; delete it with --prune "+name)
	s.has(s.id("PersistentVolumeClaim", "data"), nil, "metadata", "deletionTimestamp")
	s.apply(second, "--prune", name, "--prune", "Namespace/typo").ends(0, "1 to delete", "Namespace/typo names no dropped object")
	if left := s.snapshot([]object.ID{s.id("PersistentVolumeClaim", "data")}); len(left) > 0 || len(s.record().Inventory) != 1 {
		t.Errorf("left %v, inventory %v", left, s.record().Inventory)
	}
}

func TestAnObjectThatAnotherReleaseAppliesIsNotPruned(t *testing.T) {
	s := newSite(t)
	first := s.release("1", configMap("a", ""), configMap("both", "data: {a: b}"))
	s.apply(first).ends(0)
	s.apply(first, "--release-name", "other").ends(0)
	s.apply(s.release("2", configMap("a", ""))).ends(0, "/other applies it too")
	s.has(s.id("ConfigMap", "both"), "b", "data", "a")
}

func TestAnnotationsAndOverrides(t *testing.T) {
	s := newSite(t)
	const createOnly = `release.openshift.io/create-only: "true"`
	s.apply(s.release("1", annotated("once", createOnly, "data: {a: '1'}"), configMap("doomed", ""), configMap("unmanaged", "data: {a: '1'}"))).ends(0)
	s.apply(s.release("2",
		annotated("once", createOnly, "data: {a: '2'}"),
		annotated("doomed", `release.openshift.io/delete: "true"`, ""),
		configMap("unmanaged", "data: {a: '2'}"),
		annotated("preview", "release.openshift.io/feature-set: TechPreviewNoUpgrade", ""),
		annotated("hosted", `include.release.openshift.io/hypershift: "true"`, ""),
		annotated("console", "capability.openshift.io/name: Console", ""),
		annotated("build", "capability.openshift.io/name: Build", ""),
	), "--override", "ConfigMap/"+s.namespace+"/unmanaged", "--capabilities", "Build").ends(0, "create-only", "unmanaged")
	for name, want := range map[string]any{"doomed": nil, "preview": nil, "hosted": nil, "console": nil, "build": "ConfigMap"} {
		s.has(s.id("ConfigMap", name), want, "kind")
	}
	s.has(s.id("ConfigMap", "once"), "1", "data", "a")
	s.has(s.id("ConfigMap", "unmanaged"), "1", "data", "a")
}
