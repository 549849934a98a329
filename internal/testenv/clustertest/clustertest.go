// Package clustertest sets up and inspects objects on a test's own API server.
package clustertest

import (
	"bytes"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// Cluster fails its test on any error.
type Cluster struct {
	*kube.Client
	t testing.TB
}

// Connect discovers the kinds that the server has now.
func Connect(t testing.TB, config *rest.Config) Cluster {
	t.Helper()
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	client, err := kube.Connect(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return Cluster{client, t}
}

// Intercept sends a request on with next, or answers it itself.
type Intercept func(request *http.Request, next http.RoundTripper) (*http.Response, error)

type intercepted struct {
	intercept Intercept
	next      http.RoundTripper
}

func (i intercepted) RoundTrip(request *http.Request) (*http.Response, error) {
	return i.intercept(request, i.next)
}

// Through returns a config whose requests all pass through intercept.
func Through(config *rest.Config, intercept Intercept) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return intercepted{intercept, next} })
	return config
}

// Add creates the objects in YAML text, in order, as a field manager.
func (c Cluster) Add(manager, text string) {
	c.t.Helper()
	for _, doc := range testenv.Docs(c.t, text) {
		if _, err := c.Create(c.t.Context(), doc.Object, kube.Write{Manager: manager}); err != nil {
			c.t.Fatalf("%s: %v", doc.Object.ID(), err)
		}
	}
}

// Read returns an object, or nil.
func (c Cluster) Read(id object.ID) object.Object {
	c.t.Helper()
	o, err := c.Get(c.t.Context(), kube.Target{ID: id})
	if err != nil {
		c.t.Fatalf("%s: %v", id, err)
	}
	return o
}

// Set writes one field as a field manager; a nil value removes it.
func (c Cluster) Set(manager string, id object.ID, value any, keys ...string) {
	c.t.Helper()
	c.patch(manager, id, object.Object{}.With(value, keys...))
}

// Untrack clears an object's managedFields, making it like one from before Kubernetes 1.18.
func (c Cluster) Untrack(id object.ID) {
	c.t.Helper()
	c.patch("untrack", id, ownership.WithEntries(object.Object{}))
}

func (c Cluster) patch(manager string, id object.ID, patch object.Object) {
	c.t.Helper()
	if _, err := c.Patch(c.t.Context(), kube.Target{ID: id}, types.MergePatchType, patch, kube.Write{Manager: manager}); err != nil {
		c.t.Fatalf("%s: %v", id, err)
	}
}

// IsWrite reports whether a request would change the cluster.
func IsWrite(request *http.Request) bool {
	if request.Method == http.MethodGet || request.URL.Query().Has("dryRun") {
		return false
	}
	if request.Method != http.MethodDelete {
		return true
	}
	// A delete's options are in its body.
	body, _ := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	return !bytes.Contains(body, []byte(`"dryRun"`))
}

// Eventually waits for something that the server does in its own time.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

// Apply applies the objects in YAML text server-side, as a controller does.
func (c Cluster) Apply(manager, text string) {
	c.t.Helper()
	for _, doc := range testenv.Docs(c.t, text) {
		if _, err := c.ForceApply(c.t.Context(), doc.Object, kube.Write{Manager: manager}); err != nil {
			c.t.Fatalf("%s: %v", doc.Object.ID(), err)
		}
	}
}

// Tool runs the real kubectl or Helm, aimed at a plane and at no files of the user's, and returns its standard output.
func Tool(t testing.TB, plane *controlplane.Plane, stdin, tool string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), testenv.Binary(t, tool), args...)
	cmd.Env = []string{"KUBECONFIG=" + plane.Kubeconfig, "HOME=" + filepath.Dir(plane.Kubeconfig)}
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", tool, args, err, &stderr)
	}
	return string(stdout)
}
