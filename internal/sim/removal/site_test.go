package removal_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

var (
	shared = planetest.Shared{Options: controlplane.Options{Controllers: []string{"garbagecollector"}}}
	sites  atomic.Int64
)

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

// site is a namespace on a real API server with its garbage collector.
type site struct {
	clustertest.Cluster
	t                   *testing.T
	plane               *controlplane.Plane
	namespace, undoFile string
}

func newSite(t *testing.T) *site {
	plane := shared.Get(t)
	s := &site{clustertest.Connect(t, plane.Config), t, plane, fmt.Sprint("site-", sites.Add(1)), filepath.Join(t.TempDir(), "undo.json")}
	s.Add("admin", "{apiVersion: v1, kind: Namespace, metadata: {name: "+s.namespace+"}}")
	return s
}

func (s *site) id(kind, name string) object.ID {
	return object.ID{Group: map[string]string{"Deployment": "apps"}[kind], Kind: kind, Namespace: s.namespace, Name: name}
}

func (s *site) has(kind, name string) bool {
	o := s.Read(s.id(kind, name))
	return o != nil && o.Get("metadata", "deletionTimestamp") == nil
}

func (s *site) add(manager, text string) {
	s.t.Helper()
	if _, err := s.Create(s.t.Context(), testenv.Object(s.t, text).With(s.namespace, "metadata", "namespace"), kube.Write{Manager: manager}); err != nil {
		s.t.Fatal(err)
	}
}

func ownedBy(owner object.Object) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %q}]", owner.APIVersion(), owner.Kind(), owner.Name(), owner.Text("metadata", "uid"))
}

func (s *site) addClaim(name string, owner object.Object) {
	s.add("some-operator", "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: "+name+", "+ownedBy(owner)+
		"}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
}

// awaitCollector returns once the garbage collector has acted on a deletion later than all before.
func (s *site) awaitCollector() {
	s.add("test", configMap("sentinel", ""))
	owner := s.Read(s.id("ConfigMap", "sentinel"))
	s.add("test", configMap("owned, "+ownedBy(owner), ""))
	if err := s.Delete(s.t.Context(), owner, kube.Write{}); err != nil {
		s.t.Fatal(err)
	}
	clustertest.Eventually(s.t, "the garbage collector acts", func() bool { return !s.has("ConfigMap", "owned") })
}

func (s *site) tool(name string, args ...string) {
	s.t.Helper()
	clustertest.Tool(s.t, s.plane, "", name, append(args, "-n", s.namespace)...)
}

// run undoes the wrapping of lines.
func (s *site) run(args ...string) clitest.Output {
	out := clitest.Run(s.t, "", append(args, "--kubeconfig", s.plane.Kubeconfig)...)
	out.Stdout = strings.Join(strings.Fields(out.Stdout), " ")
	return out
}

func (s *site) apply(dir string, flags ...string) clitest.Output {
	return s.run(slices.Concat([]string{"apply", dir, "-n", s.namespace, "--release-name", "app", "--yes", "--wait=false", "--undo-file", s.undoFile}, flags)...)
}

func (s *site) fix(flags ...string) clitest.Output {
	return s.run(slices.Concat([]string{"fix", "cluster", "-n", s.namespace, "--apply", "--undo-file", s.undoFile}, flags)...)
}

// release writes manifests into a new directory.
func (s *site) release(manifests ...string) string {
	return clitest.Tree(s.t, map[string]string{"all.yaml": documents(manifests...)})
}

func documents(manifests ...string) string {
	return "---\n" + strings.Join(manifests, "\n---\n") + "\n"
}

func configMap(name, data string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {" + data + "}}"
}

func deployment(name, selector, pod string) string {
	if !strings.Contains(pod, "containers") {
		pod = "containers: [{name: main, image: 'web:1'}], " + pod
	}
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {%s} } } }",
		name, selector, pod)
}
