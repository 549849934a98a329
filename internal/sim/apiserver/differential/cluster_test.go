package differential

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/vestige-k8s/vestige/internal/cluster/remote"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/catalog"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/histgen"
)

// cluster is the real side.
type cluster struct {
	api    *remote.API
	client dynamic.Interface
	config *rest.Config
	// kubeconfig and cacheDir are for Helm's library.
	kubeconfig, cacheDir string
	// env points the tools at the control plane, and at caches that all histories share.
	env []string

	// discovery is held alone by a history with an APIService, which makes discovery fail for all.
	discovery sync.RWMutex
	ports     [histgen.Neighbours]sync.Mutex
}

// reserve waits until no history runs that this one could disturb, and returns what ends the reservation.
func (c *cluster) reserve(h histgen.History, seed int) (release func()) {
	ports, discovery := &c.ports[seed%len(c.ports)], c.discovery.RLocker()
	if slices.ContainsFunc(objectsOf(h), func(id object.ID) bool { return id.Kind == "APIService" }) {
		discovery = &c.discovery
	}
	ports.Lock()
	discovery.Lock()
	return func() {
		discovery.Unlock()
		ports.Unlock()
	}
}

func newCluster(t *testing.T) *cluster {
	t.Helper()
	p := plane.Get(t)
	api, err := remote.New(context.WithoutCancel(t.Context()), p.Config)
	if err != nil {
		t.Fatal(err)
	}
	client, err := dynamic.NewForConfig(p.Config)
	if err != nil {
		t.Fatal(err)
	}
	// The tools live for a moment, so collecting their garbage is wasted time.
	return &cluster{
		api: api, client: client, config: p.Config, kubeconfig: p.Kubeconfig, cacheDir: t.TempDir(),
		env: []string{"KUBECONFIG=" + p.Kubeconfig, "HOME=" + t.TempDir(), "GOGC=off"},
	}
}

func (c *cluster) do(t *testing.T, r apiserver.Request) object.Object {
	t.Helper()
	o, err := c.api.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func (c *cluster) command(t *testing.T, tool string, args ...string) *exec.Cmd {
	t.Helper()
	command := exec.CommandContext(t.Context(), testenv.Binary(t, tool), args...)
	command.Env = c.env
	return command
}

// complaintsOf returns what a tool says if it fails, and otherwise "".
func complaintsOf(command *exec.Cmd) string {
	if output, err := command.CombinedOutput(); err != nil {
		return string(output) + err.Error() + "\n"
	}
	return ""
}

func fileOf(t *testing.T, objects []object.Object) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "objects.yaml")
	if err := os.WriteFile(file, []byte(histgen.YAML(t, objects...)), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func (c *cluster) kubectl(t *testing.T, objects []object.Object, args ...string) string {
	t.Helper()
	if len(objects) == 0 {
		return ""
	}
	return complaintsOf(c.command(t, "kubectl", append(args, "--validate=false", "--filename", fileOf(t, objects))...))
}

// install is one history on the cluster.
type install struct {
	*cluster
	histgen.History
	dir string
	// inventory is a Kustomization's.
	inventory []*unstructured.Unstructured
}

func (in *install) chart(r histgen.Release) string { return filepath.Join(in.dir, r.Name) }

// apply applies a release with its real tool, or rolls back to it, and returns the tool's complaints.
func (in *install) apply(t *testing.T, r histgen.Release, rollback bool) string {
	t.Helper()
	switch {
	case r.Applier == "argocd":
		return in.syncArgoCD(t, r)
	case r.Applier == "flux" && r.Chart:
		if err := in.reconcileHelmRelease(t, r, rollback && in.Releases[len(in.Releases)-1].Fails); err != nil {
			return err.Error()
		}
		return ""
	case r.Applier == "flux":
		return in.reconcileKustomization(t, r)
	case r.Chart:
		return in.runHelm(t, r, rollback)
	}
	complaints := in.applyPlain(t, r.Applier, r.Definitions)
	in.waitForSchemas(t, r)
	return complaints + in.applyPlain(t, r.Applier, r.Objects)
}

func (in *install) waitForSchemas(t *testing.T, r histgen.Release) {
	t.Helper()
	for _, crd := range r.Definitions {
		in.waitForSchema(t, in.Name, crd.ID())
	}
}

func (in *install) runHelm(t *testing.T, r histgen.Release, rollback bool) string {
	t.Helper()
	args := []string{"upgrade", "--install", in.Name, in.chart(r), "--disable-openapi-validation"}
	if rollback {
		args = []string{"rollback", in.Name}
	}
	helm := func() string {
		return complaintsOf(in.command(t, map[string]string{"helm3": "helm3", "helm4": "helm"}[r.Applier], append(args, "--namespace", in.Name)...))
	}
	complaints := helm()
	if len(r.Definitions) == 0 || !strings.Contains(complaints, "ensure CRDs are installed first") {
		return complaints
	}
	// Helm waits for a new CRD to be established, but on a busy machine discovery lags behind that.
	in.settle(t, r.Definitions[0].ID())
	return helm()
}

func (c *cluster) applyPlain(t *testing.T, tool string, objects []object.Object) (complaints string) {
	t.Helper()
	kubectl := func(objects []object.Object, args ...string) string { return c.kubectl(t, objects, args...) }
	switch family, manager, _ := strings.Cut(tool, ":"); {
	case family == "kubectl":
		return kubectl(objects, "apply")
	case tool == "ssa":
		return kubectl(objects, "apply", "--server-side", "--force-conflicts")
	case family == "ssa":
		return kubectl(objects, "apply", "--server-side", "--force-conflicts", "--field-manager", manager)
	case family == "replace":
		var absent, present []object.Object
		for _, o := range objects {
			if c.do(t, apiserver.Request{Verb: apiserver.Get, ID: o.ID()}) == nil {
				absent = append(absent, o)
			} else {
				present = append(present, o)
			}
		}
		return kubectl(absent, "create") + kubectl(present, "replace")
	}
	// A controller's apply is one request, and no tool stands between it and the server.
	raw, err := catalog.New(tool, applier.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, o := range objects {
		if _, err := raw.Apply(c.api, applier.Step{ID: o.ID(), Manifests: []history.Manifest{{Doc: manifest.Doc{Object: o}}}}); err != nil {
			complaints += err.Error() + "\n"
		}
	}
	return complaints
}

// settle waits until a CRD is established, after which the server freezes its scope.
func (c *cluster) settle(t *testing.T, id object.ID) object.Object {
	t.Helper()
	crd := c.do(t, apiserver.Request{Verb: apiserver.Get, ID: id})
	if err := c.api.WaitServed(crd); err != nil {
		t.Fatal(err)
	}
	return crd
}

// waitForSchema waits until the server defaults by the CRD's latest schema, which it learns of a moment after the write.
func (c *cluster) waitForSchema(t *testing.T, namespace string, id object.ID) {
	t.Helper()
	crd := c.settle(t, id)
	resource := schema.GroupVersionResource{Group: crd.Text("spec", "group"), Version: "v1", Resource: crd.Text("spec", "names", "plural")}
	probe := object.Object{
		"apiVersion": resource.GroupVersion().String(), "kind": crd.Text("spec", "names", "kind"),
		"metadata": map[string]any{"name": "probe", "namespace": namespace},
		"spec":     map[string]any{"routes": []any{map[string]any{"name": "a"}}},
	}
	want, err := new(apiserver.Server).Do(nil, crd, apiserver.Request{Verb: apiserver.Create, ID: probe.ID(), Body: probe})
	if err != nil {
		t.Fatal(err)
	}
	err = wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		got, err := c.client.Resource(resource).Namespace(namespace).
			Create(ctx, &unstructured.Unstructured{Object: probe}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil && object.Equal(got.Object["spec"], want.Reply["spec"]), nil
	})
	if err != nil {
		t.Fatalf("the server never defaulted a %s to %v: %v", probe.Kind(), want.Reply["spec"], err)
	}
}

// objectsOf lists every object that a history ever ships, CRDs last.
func objectsOf(h histgen.History) []object.ID {
	var ids []object.ID
	for _, r := range h.Releases {
		for _, o := range r.Objects {
			if !slices.Contains(ids, o.ID()) {
				ids = append(ids, o.ID())
			}
		}
	}
	for _, crd := range h.Releases[0].Definitions {
		ids = append(ids, crd.ID())
	}
	return ids
}
