package apply_test

import (
	"crypto/rand"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/command/apply"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

func TestAHelmHookIsNeitherCreatedNorPruned(t *testing.T) {
	s := newSite(t)
	s.apply(s.release("1", configMap("app", ""), configMap("setup", "data: {k: v}"))).ends(0)
	s.Add("helm", s.expand("{apiVersion: v1, kind: ConfigMap, metadata: {name: helms, namespace: $NS}}"))
	s.apply(s.release("2", configMap("app", ""), job("wipe, annotations: {helm.sh/hook: pre-delete}"),
		strings.Replace(job("test-, annotations: {helm.sh/hook: test}"), "name:", "generateName:", 1),
		annotated("setup", "helm.sh/hook: pre-install", ""), annotated("helms", "helm.sh/hook: pre-install", ""))).ends(0, "/wipe it is a hook")
	s.has(s.id("Job", "wipe"), nil, "kind")
	s.has(s.id("ConfigMap", "setup"), "v", "data", "k")

	s.apply(s.release("3", configMap("app", ""))).ends(0)
	s.has(s.id("ConfigMap", "setup"), nil, "kind")
	s.has(s.id("ConfigMap", "helms"), "ConfigMap", "kind")
	s.apply(s.release("4", job("wipe, annotations: {helm.sh/hook: pre-delete}"))).ends(2, "only hooks")
}

func TestAnArgoCDHookIsCreatedOnlyIfASyncWouldRunIt(t *testing.T) {
	s := newSite(t)
	created := map[string]bool{"PreDelete": false, "PostDelete": false, "SyncFail": false, "PreSync": true, "Skip": true, "PostSync,SyncFail": true}
	name := func(phases string) string { return strings.ToLower(strings.ReplaceAll(phases, ",", "-")) }
	var manifests []string
	for phases := range created {
		manifests = append(manifests, annotated(name(phases), "argocd.argoproj.io/hook: '"+phases+"'", ""))
	}
	s.apply(s.release("1", manifests...)).ends(0, "/postdelete it is a hook")
	for phases, want := range created {
		if id := s.id("ConfigMap", name(phases)); want {
			s.has(id, "ConfigMap", "kind")
		} else {
			s.has(id, nil, "kind")
		}
	}
}

func TestNothingIsPrunedWhileAFileIsUnread(t *testing.T) {
	s := newSite(t)
	app, routes := s.id("ConfigMap", "app"), s.id("ConfigMap", "routes")
	release := func(version, data, vendored string) string {
		return s.files(version, map[string]string{"app.yaml": configMap("app", data), "vendored.yaml": vendored})
	}
	s.apply(release("1", "data: {v: '1', old: x}", configMap("routes", ""))).ends(0)
	s.apply(release("2", "data: {v: '2', old: x}", "404: Not Found")).ends(2, "vendored.yaml", "--allow-incomplete")
	s.has(app, "2", "data", "v")
	third := release("3", "data: {v: '3'}", "404: Not Found")
	s.apply(third).ends(1, "it would lose data.old")
	if plan := s.apply(third, "--allow-incomplete", "-o", "json").ends(0).plan(); len(plan.Unread) != 1 {
		t.Errorf("unread: %v", plan.Unread)
	}
	s.has(routes, "ConfigMap", "kind")

	s.apply(s.release("4", configMap("app", ""))).ends(0)
	s.has(routes, nil, "kind")
}

func TestTheSuggestedPruneIsOneWordOnOneLine(t *testing.T) {
	s := newSite(t)
	name := "it's read only; all of it, " + strings.Repeat("and more ", 12) + "too"
	s.apply(s.release("1", configMap("app", ""),
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "`+name+`", annotations: {helm.sh/resource-policy: keep}}}`)).ends(0)
	want := "--prune 'Role/" + s.namespace + "/" + strings.Replace(name, "'", `'\''`, 1) + "'"
	for _, c := range []*command{s.apply(s.release("2", configMap("app", ""))).ends(0), s.start("", "status").ends(0)} {
		if !strings.Contains(c.stdout.String(), want) {
			t.Errorf("want %s in:\n%s", want, c.stdout.String())
		}
	}
}

// Others' fields on an object that is being recreated are in the inventory, which makes it large with one object.
func TestAnInventoryInPartsOutlivesAKill(t *testing.T) {
	s, killed := newSite(t), false
	big, noise := s.id("ConfigMap", "big"), make([]byte, 950<<10)
	rand.Read(noise)
	theirs := base64.StdEncoding.EncodeToString(noise)
	s.apply(s.release("1", configMap("big", "data: {v: '1'}"))).ends(0)
	s.Set(thirdParty, big, theirs, "binaryData", "theirs")
	s.apply(s.release("2", configMap("big", "immutable: true, data: {v: '1'}"))).ends(0)

	// Two parts, the record and the delete get through.
	third := s.release("3", configMap("big", "immutable: true, data: {v: '3'}"))
	err := s.through(third, apply.Options{Recreate: true}, killAfter(4, &killed))
	parts := record.Parts(s.Read(record.ID(s.namespace, "app")))
	if !killed || len(parts) != 2 || s.Read(big) != nil {
		t.Fatalf("parts %v, error %v", parts, err)
	}
	s.start("", "status").ends(1, "1 object")
	if out := clitest.Run(t, "", "audit", "-n", s.namespace, "--kubeconfig", s.plane.Kubeconfig); strings.Contains(out.Stdout+out.Stderr, "damaged") {
		t.Errorf("audit cannot read the record: %v", out)
	}

	s.apply(third, "--recreate").ends(0)
	if s.Read(big).Text("binaryData", "theirs") != theirs || s.record().SchemaVersion != 1 || s.Read(parts[0]) != nil || s.Read(parts[1]) != nil {
		t.Errorf("their value is lost, or the parts stay")
	}
}
