package fixcluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/cluster/remote"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/catalog"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

var (
	shared   planetest.Shared
	withCRDs sync.Map
	// blocks counts the UID ranges given out.
	blocks int
)

func TestMain(m *testing.M) {
	clitest.RunIfChild()
	os.Exit(shared.Run(m))
}

// platform is an API server with OpenShift's kinds. The test plays its allocator, kubelet and operators.
type platform struct {
	clustertest.Cluster
	t     *testing.T
	plane *controlplane.Plane
	// flags go to every command.
	flags    []string
	undoFile string
}

// newPlatform limits the commands to one namespace of the shared server.
func newPlatform(t *testing.T, namespace string) *platform {
	return platformOn(t, shared.Get(t), "-n", namespace)
}

func platformOn(t *testing.T, plane *controlplane.Plane, flags ...string) *platform {
	p := &platform{t: t, plane: plane, flags: append(flags, "--kubeconfig", plane.Kubeconfig), undoFile: filepath.Join(t.TempDir(), "undo.json")}
	if _, done := withCRDs.LoadOrStore(plane, true); !done {
		for _, kind := range []string{"ClusterVersion", "ClusterOperator"} {
			crd := testenv.Object(t, fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.config.openshift.io},
  spec: {group: config.openshift.io, scope: Cluster, names: {plural: %[1]ss, kind: %s}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, strings.ToLower(kind), kind))
			if _, err := p.api().Do(apiserver.Request{Verb: apiserver.Create, ID: crd.ID(), APIVersion: crd.APIVersion(), Body: crd}); err != nil {
				t.Fatal(err)
			}
		}
	}
	clustertest.Eventually(t, "OpenShift's kinds are served", func() bool {
		p.Cluster = clustertest.Connect(t, plane.Config)
		return len(p.Named("clusterversion"))+len(p.Named("clusteroperator")) == 2
	})
	return p
}

func (p *platform) api() *remote.API {
	api, err := remote.New(p.t.Context(), p.plane.Config)
	if err != nil {
		p.t.Fatal(err)
	}
	return api
}

// addUntilCleanup creates a cluster-scoped object that other tests must not see.
func (p *platform) addUntilCleanup(manager, text string) {
	p.Add(manager, text)
	id := testenv.Object(p.t, text).ID()
	p.t.Cleanup(func() {
		ctx := context.WithoutCancel(p.t.Context())
		o, err := p.Get(ctx, kube.Target{ID: id})
		if err = errors.Join(err, p.Delete(ctx, o, kube.Write{})); err != nil {
			p.t.Error(err)
		}
	})
}

// record writes the ClusterVersion of a cluster that went through the versions, oldest first.
func (p *platform) record(versions ...string) {
	entries := ""
	for _, version := range versions {
		entries = fmt.Sprintf("{version: %q, state: Completed}, %s", version, entries)
	}
	p.addUntilCleanup("cvo", "{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, status: {history: ["+entries+"]}}")
}

func (p *platform) allocate(namespace string) {
	blocks++
	annotations, _ := uidrange.DefaultAllocator().Annotations(blocks)
	p.Set("cluster-policy-controller", object.NamespaceID(namespace), annotations, "metadata", "annotations")
}

// upgrade applies a release as the cluster-version operator does.
func (p *platform) upgrade(version, manifests string) {
	cvo, err := catalog.New("cvo", applier.Options{Release: version})
	api := p.api()
	for _, doc := range testenv.Docs(p.t, manifests) {
		if err == nil {
			_, err = cvo.Apply(api, applier.Step{ID: doc.Object.ID(), Manifests: []history.Manifest{{Doc: doc}}})
		}
	}
	if err != nil {
		p.t.Fatal(err)
	}
}

// startPod stands in for the controller and the kubelet of a Deployment named web.
func (p *platform) startPod(namespace, annotations, status string) {
	if old := p.Read(object.ID{Kind: "Pod", Namespace: namespace, Name: "web-1-a"}); old != nil {
		if err := p.Delete(p.t.Context(), old, kube.Write{}); err != nil {
			p.t.Fatal(err)
		}
	}
	p.Add("controller", fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: web-1-a, namespace: %s, annotations: {%s},
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-1, uid: u, controller: true}]}, spec: {containers: [{name: web, image: "web:1"}]}}`, namespace, annotations))
	clustertest.Tool(p.t, p.plane, "", "kubectl", "patch", "pod", "web-1-a", "-n", namespace, "--subresource=status", "--type=merge", "-p", status)
}

func (p *platform) audit(args ...string) clitest.Report {
	p.t.Helper()
	return clitest.Audit(p.t, "", append(args, p.flags...)...)
}

func (p *platform) fix(args ...string) clitest.Output {
	return clitest.Run(p.t, "", slices.Concat([]string{"fix", "cluster", "--undo-file", p.undoFile}, args, p.flags)...)
}

// follow runs the command that a finding suggests.
func (p *platform) follow(f finding.Finding) clitest.Output {
	return p.fix(append(strings.Fields(strings.TrimPrefix(f.Fix.Command, "vestige fix cluster")), "--apply")...)
}

func (p *platform) undo() clitest.Output {
	return clitest.Run(p.t, "", "fix", "undo", p.undoFile, "--kubeconfig", p.plane.Kubeconfig, "--same-cluster")
}

func documents(docs ...string) string { return strings.Join(docs, "\n---\n") }

const (
	runLevel = `openshift.io/run-level: "1"`
	profile  = `annotations: {include.release.openshift.io/self-managed-high-availability: "true"}`
)

func namespace(name, labels string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s}, %s}}", name, labels, profile)
}

func deployment(namespace, podSpec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: %s, %s}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {%s containers: [{name: web, image: "web:1"}]}}}}`, namespace, profile, podSpec)
}

func configMap(namespace, name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s, %s}, data: {%s}}", name, namespace, profile, data)
}

// install takes a cluster through releases, given as version and manifests in turn, and returns their history.
func (p *platform) install(releases ...string) string {
	files := map[string]string{}
	var versions []string
	for release := range slices.Chunk(releases, 2) {
		p.upgrade(release[0], release[1])
		files[release[0]+"/release-manifests/0000_50_app.yaml"], versions = release[1], append(versions, release[0]+".1")
	}
	p.record(versions...)
	return clitest.Tree(p.t, files)
}
