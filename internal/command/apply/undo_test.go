package apply_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/vestige-k8s/vestige/internal/cluster/guard"
	"github.com/vestige-k8s/vestige/internal/command/apply"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
)

func (s *site) undo(file string) clitest.Output {
	return clitest.Run(s.t, "", "fix", "undo", file, "--kubeconfig", s.plane.Kubeconfig)
}

func TestUndoRestoresWhatApplyRemoved(t *testing.T) {
	s := newSite(t)
	binding := func(role string) string {
		return "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b}, roleRef: {kind: Role, name: " + role + "}}"
	}
	bindingID := object.ID{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding", Namespace: s.namespace, Name: "b"}
	web, app := s.id("Deployment", "web"), s.id("ConfigMap", "app")
	s.apply(s.release("1", binding("old"), configMap("dropped", "data: {k: v}"), configMap("app", "data: {v: '1', old: x, tuned: a}"),
		deployment("web", "replicas: 3", "containers: [{name: web, image: 'web:1', args: [a, b], env: [{name: OLD, value: '1'}, {name: KEPT, value: $(OLD)}]}]"))).ends(0)
	s.Set(thirdParty, app, "theirs", "data", "tuned")
	before := s.Read(web)

	file := s.apply(s.release("2", binding("new"), configMap("app", "data: {v: '2', tuned: a}"),
		deployment("web", "", "containers: [{name: web, image: 'web:1', args: [a], env: [{name: KEPT, value: $(OLD)}]}]")), "--recreate", "-o", "json").ends(0, "undo file: ").plan().UndoFile
	if !strings.HasPrefix(file, filepath.Join(os.Getenv("XDG_STATE_HOME"), "vestige", "undo")) {
		t.Fatalf("the undo file is %q", file)
	}
	s.has(web, int64(1), "spec", "replicas")

	s.undo(file).Want(t, 0, "4 changes undone")
	s.has(s.id("ConfigMap", "dropped"), "v", "data", "k")
	s.has(app, map[string]any{"v": "2", "old": "x", "tuned": "theirs"}, "data")
	s.has(bindingID, "old", "roleRef", "name")
	s.has(web, before["spec"], "spec")
	s.undo(file).Want(t, 0, "Nothing was changed")
}

func TestUndoRestoresTheFieldsThatStillFit(t *testing.T) {
	s, file := newSite(t), filepath.Join(t.TempDir(), "undo.json")
	s.apply(s.release("1", deployment("web", "minReadySeconds: 7", image("web:1")))).ends(0)
	s.apply(s.release("2", deployment("web", "strategy: {type: Recreate}", image("web:1"))), "--undo-file", file).ends(0, "vestige fix undo "+file)
	s.undo(file).Want(t, 1, "the server refuses spec.strategy.rollingUpdate", "the other fields are restored")
	s.has(s.id("Deployment", "web"), int64(7), "spec", "minReadySeconds")
}

func TestAnApplyThatRemovesNothingWritesNoUndoFile(t *testing.T) {
	s, file := newSite(t), filepath.Join(t.TempDir(), "undo.json")
	s.apply(s.release("1", configMap("app", "data: {v: '1'}")), "--undo-file", file).ends(0)
	said := s.apply(s.release("2", configMap("app", "data: {v: '2', new: x}")), "--undo-file", file).ends(0).said()
	if _, err := os.Stat(file); err == nil || strings.Contains(said, "undo") {
		t.Errorf("there is an undo file: %s", said)
	}
}

func TestNothingIsWrittenWithoutTheUndoFile(t *testing.T) {
	s := newSite(t)
	s.apply(s.release("1", configMap("app", ""), configMap("dropped", ""))).ends(0)
	s.apply(s.release("2", configMap("app", "")), "--undo-file", filepath.Join(t.TempDir(), "missing", "undo.json")).ends(2, "cannot write")
	if s.has(s.id("ConfigMap", "dropped"), "ConfigMap", "kind"); s.history() != "1 Completed" {
		t.Errorf("history is %s", s.history())
	}
}

func TestTheUndoFileHoldsAnObjectAsItIsWhenDeleted(t *testing.T) {
	s, file := newSite(t), filepath.Join(t.TempDir(), "undo.json")
	dropped := s.id("ConfigMap", "dropped")
	s.apply(s.release("1", configMap("app", ""), configMap("dropped", "data: {k: planned}"))).ends(0)
	var once sync.Once
	saved := ""
	second := s.release("2", configMap("app", ""))
	err := s.through(second, apply.Options{UndoFile: file, Prune: []object.ID{dropped}}, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if clustertest.IsWrite(request) {
			once.Do(func() { s.Set(thirdParty, dropped, "later", "data", "k") })
			if undo, err := guard.ReadUndo(file); err == nil && request.Method == http.MethodDelete {
				saved = undo.Changes[0].Saved.Text("data", "k")
			}
		}
		return next.RoundTrip(request)
	})
	if err != nil || saved != "later" {
		t.Errorf("at the delete the undo file held %q; error %v", saved, err)
	}
}

func TestUndoRestoresWhatWentWithANamespaceOrCRD(t *testing.T) {
	s, file := newSite(t), filepath.Join(t.TempDir(), "undo.json")
	const group = "undo.example.com"
	other := s.namespace + "-other"
	definition := object.ID{Group: object.CRDGroup, Kind: object.CRDKind, Name: "gadgets." + group}
	gadget, notes := object.ID{Group: group, Kind: "Gadget", Namespace: s.namespace, Name: "g"}, object.ID{Kind: "ConfigMap", Namespace: other, Name: "notes"}
	s.apply(s.release("1", configMap("app", ""), crd(group, "Gadget", "Namespaced", "properties: {size: {type: integer}}"),
		"{apiVersion: v1, kind: Namespace, metadata: {name: "+other+"}}")).ends(0)
	s.rediscover()
	s.Add(thirdParty, s.expand("{apiVersion: "+group+"/v1, kind: Gadget, metadata: {name: g, namespace: $NS}, spec: {size: 3}}"))
	s.Add(thirdParty, configMap("notes, namespace: "+other, "data: {k: v}"))
	s.apply(s.release("2", configMap("app", "")), "--undo-file", file, "--prune", apply.Reference(definition), "--prune", "Namespace/"+other).ends(0)
	// No controller runs, so the test finishes the deletion.
	(&site{s.Cluster, t, s.plane, s.dir, other}).wipe([]object.ID{notes, definition})

	clitest.Run(t, "", "fix", "undo", file, "--dry-run", "--kubeconfig", s.plane.Kubeconfig).Want(t, 0, "4 changes would be undone")
	s.undo(file).Want(t, 0, "4 changes undone")
	s.rediscover()
	s.has(gadget, int64(3), "spec", "size")
	s.has(notes, "v", "data", "k")
}

func TestADroppedObjectThatChangesAfterThePlanIsJudgedAgain(t *testing.T) {
	s, file := newSite(t), filepath.Join(t.TempDir(), "undo.json")
	dropped := s.id("ConfigMap", "dropped")
	s.apply(s.release("1", configMap("app", ""), configMap("dropped", "data: {k: v}"))).ends(0)
	var once sync.Once
	err := s.through(s.release("2", configMap("app", "")), apply.Options{UndoFile: file}, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if clustertest.IsWrite(request) {
			once.Do(func() { s.Set(thirdParty, dropped, "keep", "metadata", "annotations", "helm.sh/resource-policy") })
		}
		return next.RoundTrip(request)
	})
	if _, missing := os.Stat(file); err != nil || missing == nil {
		t.Errorf("there is an undo file, or the error %v", err)
	}
	s.has(dropped, "v", "data", "k")
}
