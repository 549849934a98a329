package apply_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/vestige-k8s/vestige/internal/cli"
	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/command/apply"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

var (
	shared planetest.Shared
	sites  atomic.Int64
)

func TestMain(m *testing.M) {
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	os.Exit(shared.Run(m))
}

// site is a release named "app" in a namespace on a real API server.
type site struct {
	clustertest.Cluster
	t     testing.TB
	plane *controlplane.Plane
	// dir holds a directory for each release.
	dir, namespace string
}

// newSite makes a namespace of the test's own. $NS in manifests stands for it.
func newSite(t testing.TB) *site {
	s := siteOn(t, shared.Get(t), fmt.Sprint("site-", sites.Add(1)))
	s.createNamespace()
	return s
}

func siteOn(t testing.TB, plane *controlplane.Plane, namespace string) *site {
	return &site{clustertest.Connect(t, plane.Config), t, plane, t.TempDir(), namespace}
}

func (s *site) createNamespace() {
	s.Add("admin", "{apiVersion: v1, kind: Namespace, metadata: {name: "+s.namespace+"}}")
}

func (s *site) rediscover() { s.Cluster = clustertest.Connect(s.t, s.plane.Config) }

func (s *site) expand(text string) string { return strings.ReplaceAll(text, "$NS", s.namespace) }

// release writes manifests as one file, and returns the release's directory.
func (s *site) release(version string, manifests ...string) string {
	return s.files(version, map[string]string{"app.yaml": "---\n" + strings.Join(manifests, "\n---\n")})
}

func (s *site) files(version string, files map[string]string) string {
	s.t.Helper()
	for name, text := range files {
		path := filepath.Join(s.dir, version, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			s.t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(s.expand(text)), 0o600); err != nil {
			s.t.Fatal(err)
		}
	}
	return filepath.Join(s.dir, version)
}

func (s *site) id(kind, name string) object.ID {
	group := map[string]string{"Deployment": "apps", "StatefulSet": "apps", "Job": "batch", "Lease": "coordination.k8s.io"}[kind]
	return object.ID{Group: group, Kind: kind, Namespace: s.namespace, Name: name}
}

// output may be read while a command writes it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// command is a vestige command, running or ended.
type command struct {
	t              testing.TB
	stdout, stderr output
	ended          chan struct{}
	interrupt      context.CancelFunc
	status         int
}

func (s *site) start(stdin string, args ...string) *command {
	ctx, interrupt := context.WithCancel(s.t.Context())
	c := &command{t: s.t, ended: make(chan struct{}), interrupt: interrupt}
	args = slices.Concat(args[:1], []string{"--kubeconfig", s.plane.Kubeconfig, "-n", s.namespace, "--release-name", "app"}, args[1:])
	go func() {
		defer close(c.ended)
		c.status = cli.Run(ctx, args, strings.NewReader(stdin), &c.stdout, &c.stderr)
	}()
	s.t.Cleanup(func() { interrupt(); <-c.ended })
	return c
}

// said is both streams, with line wrapping undone.
func (c *command) said() string {
	return strings.Join(strings.Fields(c.stdout.String()+" "+c.stderr.String()), " ")
}

// ends waits for the command, and checks its exit status and that it said each phrase.
func (c *command) ends(status int, phrases ...string) *command {
	c.t.Helper()
	<-c.ended
	if c.status != status || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(c.said(), p) }) {
		c.t.Fatalf("exit status %d, want %d and %q:\n%s%s", c.status, status, phrases, c.stdout.String(), c.stderr.String())
	}
	return c
}

func (c *command) says(phrase string) {
	c.t.Helper()
	clustertest.Eventually(c.t, "the command says "+phrase, func() bool {
		select {
		case <-c.ended:
			c.t.Fatalf("the command ended without waiting for %q:\n%s", phrase, c.said())
		default:
		}
		return strings.Contains(c.said(), phrase)
	})
}

func (c *command) plan() (plan apply.Plan) {
	c.t.Helper()
	<-c.ended
	if err := json.Unmarshal([]byte(c.stdout.String()), &plan); err != nil {
		c.t.Fatalf("%v: %s", err, c.said())
	}
	return plan
}

// apply turns the gates off, as no controller runs; a later --wait turns them on.
func (s *site) apply(dir string, flags ...string) *command {
	return s.start("", append([]string{"apply", dir, "--yes", "--wait=false", "--timeout=5m"}, flags...)...)
}

func (s *site) record() *record.Record {
	s.t.Helper()
	r, err := record.Read(s.Read(record.ID(s.namespace, "app")))
	if err != nil {
		s.t.Fatal(err)
	}
	return r
}

// history reads like "2 Partial, 1 Completed".
func (s *site) history() string {
	var entries []string
	for _, entry := range s.record().History {
		entries = append(entries, entry.Version+" "+string(entry.State))
	}
	return strings.Join(entries, ", ")
}

// through applies a release with every request passing through intercept.
func (s *site) through(dir string, options apply.Options, intercept clustertest.Intercept) error {
	s.t.Helper()
	release, err := source.OpenRelease(s.t.Context(), dir, source.Options{})
	if err != nil {
		s.t.Fatal(err)
	}
	return s.roll(clustertest.Through(s.plane.Config, intercept), release, options)
}

func (s *site) roll(config *rest.Config, release *history.Release, options apply.Options) error {
	options.Name, options.Namespace, options.NoWait = "app", s.namespace, true
	r, err := apply.Prepare(s.t.Context(), config, release, options)
	if err != nil {
		return err
	}
	if len(r.Plan.Blockers) > 0 {
		return errors.New("blocked: " + finding.Text(r.Plan.Blockers))
	}
	return r.Run(s.t.Context(), func(apply.Progress) {})
}

// writesOf applies a release and lists the requests that were not reads or dry runs.
func (s *site) writesOf(dir string, options apply.Options) string {
	s.t.Helper()
	var writes output
	err := s.through(dir, options, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if clustertest.IsWrite(request) {
			fmt.Fprintln(&writes, request.Method, request.URL.Path)
		}
		return next.RoundTrip(request)
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return writes.String()
}

// tool runs kubectl or Helm, and returns its complaints.
func (s *site) tool(name string, args ...string) error {
	command := exec.CommandContext(s.t.Context(), testenv.Binary(s.t, name), args...)
	command.Env = []string{"KUBECONFIG=" + s.plane.Kubeconfig, "HOME=" + filepath.Dir(s.plane.Kubeconfig)}
	if out, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %v: %w: %s", name, args, err, out)
	}
	return nil
}

// applyWith applies a release's directory with a real tool, named as in --applier.
func (s *site) applyWith(applier, releaseName, dir string) error {
	family, manager, _ := strings.Cut(applier, ":")
	if helm, ok := map[string]string{"helm3": "helm3", "helm4": "helm"}[family]; ok {
		return s.tool(helm, "upgrade", "--install", releaseName, dir, "-n", s.namespace, "--disable-openapi-validation")
	}
	args := []string{"apply", "--validate=false", "-n", s.namespace}
	if family == "ssa" {
		args = append(args, "--server-side", "--force-conflicts")
	}
	if manager != "" {
		args = append(args, "--field-manager", manager)
	}
	crds := filepath.Join(dir, "00-crds.yaml")
	if _, err := os.Stat(crds); err == nil {
		if err := s.tool("kubectl", append(args, "-f", crds)...); err != nil {
			return err
		}
		if err := s.tool("kubectl", "wait", "--for=condition=Established", "--timeout=2m", "-f", crds); err != nil {
			return err
		}
	}
	return s.tool("kubectl", append(args, "-f", dir)...)
}

// setStatus plays the controller.
func (s *site) setStatus(id object.ID, status string) {
	s.t.Helper()
	resource, err := s.Resource(kube.Target{ID: id})
	if err == nil {
		err = s.tool("kubectl", "patch", resource.String(), id.Name, "-n", s.namespace, "--subresource=status", "--type=merge", "-p", "status: "+status)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) snapshot(ids []object.ID) object.Set {
	s.rediscover()
	set := object.Set{}
	for _, id := range ids {
		if o := s.Read(id); o != nil && o.Get("metadata", "deletionTimestamp") == nil {
			set[id] = o
		}
	}
	return set
}

// wipe deletes objects, the release's record and the namespace, doing the finalizers' work.
func (s *site) wipe(ids []object.ID) {
	s.t.Helper()
	s.rediscover()
	ctx, clients := s.t.Context(), kubernetes.NewForConfigOrDie(s.plane.Config)
	if err := clients.CoreV1().Secrets(s.namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
		s.t.Fatal(err)
	}
	stored := record.ID(s.namespace, "app")
	for _, id := range append(slices.Clone(ids), stored, s.id("Lease", stored.Name), object.NamespaceID(s.namespace)) {
		clustertest.Eventually(s.t, id.String()+" is gone", func() bool {
			// A step may lose a race with the server's own controllers, and is then tried again.
			if o := s.Read(id); o != nil {
				_ = s.Delete(ctx, o, kube.Write{})
			}
			switch o := s.Read(id); {
			case o == nil:
				return true
			case id.IsNamespace():
				if namespace, err := clients.CoreV1().Namespaces().Get(ctx, id.Name, metav1.GetOptions{}); err == nil {
					namespace.Spec.Finalizers = nil
					_, _ = clients.CoreV1().Namespaces().Finalize(ctx, namespace, metav1.UpdateOptions{})
				}
			case !id.IsCRD():
				_, _ = s.Patch(ctx, kube.Target{ID: id}, types.MergePatchType, object.Object{}.With(nil, "metadata", "finalizers"), kube.Write{Manager: "test"})
			}
			return s.Read(id) == nil
		})
	}
}

func configMap(name, rest string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, %s}", name, rest)
}

func annotated(name, annotations, rest string) string {
	return configMap(name+", annotations: {"+annotations+"}", rest)
}

func deployment(selector, spec, pod string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: %s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {%[3]s}}, %[2]s}}`, selector, spec, pod)
}

func image(name string) string { return "containers: [{name: web, image: '" + name + "'}]" }

func job(name string) string {
	return "{apiVersion: batch/v1, kind: Job, metadata: {name: " + name + "}, spec: {template: {spec: {restartPolicy: Never, " + image("job:1") + "}}}}"
}

func claim(class string) string {
	return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: " + class +
		", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
}

// crd defines a kind whose spec has the given properties.
func crd(group, kind, scope, properties string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %[1]ss.%[2]s}, spec: {group: %[2]s, scope: %[4]s, names: {kind: %[3]s, plural: %[1]ss}, versions: [{name: v1, served: true, storage: true,
  subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {
    spec: {type: object, %[5]s}, status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}]}}`,
		strings.ToLower(kind), group, kind, scope, properties)
}
