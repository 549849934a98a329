package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	securityv1 "github.com/openshift/api/security/v1"
	internalv1 "github.com/openshift/api/securityinternal/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/rbac"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/cli"
	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

// patience bounds every wait. It is only ever used up by a failing test.
const patience = 2 * time.Minute

var dryRun = []string{metav1.DryRunAll}

// cluster is a control plane and its administrator.
type cluster struct {
	*caller
	plane   *controlplane.Plane
	objects client.Client
}

// caller is one user's client, which keeps the warnings that it is sent.
type caller struct {
	kubernetes.Interface
	mu       sync.Mutex
	warnings []string
}

func (c *caller) HandleWarningHeader(_ int, _, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warnings = append(c.warnings, text)
}

// warned returns the warnings since it was last called.
func (c *caller) warned() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := strings.Join(c.warnings, "\n")
	c.warnings = nil
	return all
}

func sharedCluster(t testing.TB) *cluster { return connect(t, shared.Get(t)) }

// ownCluster has no controllers, so it costs little and nothing else writes to it.
func ownCluster(t testing.TB) *cluster {
	return connect(t, planetest.New(t, controlplane.Options{ServiceAccountAdmission: true}))
}

func connect(t testing.TB, plane *controlplane.Plane) *cluster {
	t.Helper()
	kinds := runtime.NewScheme()
	check(t, errors.Join(scheme.AddToScheme(kinds), securityv1.Install(kinds), internalv1.Install(kinds)))
	config := rest.CopyConfig(plane.Config)
	config.WarningHandler = rest.NoWarnings{}
	objects, err := client.New(config, client.Options{Scheme: kinds})
	check(t, err)
	c := &cluster{plane: plane, objects: objects}
	c.caller = c.as(t, "")
	return c
}

// as returns a client for the named user, or for the administrator.
func (c *cluster) as(t testing.TB, user string, groups ...string) *caller {
	t.Helper()
	result := &caller{}
	config := rest.CopyConfig(c.plane.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	config.WarningHandler = result
	var err error
	result.Interface, err = kubernetes.NewForConfig(config)
	check(t, err)
	return result
}

func (c *cluster) kubectl(t testing.TB, stdin string, args ...string) (string, error) {
	t.Helper()
	args = append([]string{"--kubeconfig", c.plane.Kubeconfig, "--cache-dir", t.TempDir()}, args...)
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), testenv.Binary(t, "kubectl"), args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args[4:], " "), err, out)
	}
	return string(out), err
}

func (c *cluster) apply(t testing.TB, manifests string, flags ...string) string {
	t.Helper()
	out, err := c.kubectl(t, manifests, append([]string{"apply", "-f", "-"}, flags...)...)
	check(t, err)
	return out
}

// vestige runs a command that ends by itself, and returns its output.
func vestige(t testing.TB, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if code := cli.Run(t.Context(), args, nil, &stdout, &stderr); code != 0 {
		t.Fatalf("vestige %s: exit status %d: %s", strings.Join(args, " "), code, &stderr)
	}
	return stdout.String()
}

var serial atomic.Int64

// unique returns a name that no other test on the shared cluster has used.
func unique(prefix string) string { return fmt.Sprintf("%s-%d", prefix, serial.Add(1)) }

func namespace(name string, annotations map[string]string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations}}
}

// tenant is a namespace and a user who may do everything that a Role can allow there, but use SCCs.
type tenant struct {
	*caller
	*corev1.Namespace
	user string
}

func (c *cluster) tenant(t testing.TB, labels map[string]string) *tenant {
	t.Helper()
	ns := namespace(unique("tenant"), nil)
	ns.Labels = labels
	check(t, c.objects.Create(t.Context(), ns))
	user := ns.Name + "-admin"
	meta := metav1.ObjectMeta{Namespace: ns.Name, Name: "owner"}
	everything := rbacv1.PolicyRule{APIGroups: []string{"", "apps"}, Resources: []string{"*"}, Verbs: []string{"*"}}
	check(t, c.objects.Create(t.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{everything}}))
	c.bind(t, ns.Name, rbacv1.RoleRef{Kind: "Role", Name: meta.Name}, rbacv1.Subject{Kind: rbacv1.UserKind, Name: user})
	check(t, client.IgnoreAlreadyExists(c.objects.Create(t.Context(), serviceAccount(ns.Name, "default"))))

	owner := &tenant{caller: c.as(t, user), Namespace: ns, user: user}
	eventually(t, func() error {
		_, err := owner.CoreV1().Pods(ns.Name).List(t.Context(), metav1.ListOptions{})
		return err
	})
	return owner
}

func serviceAccount(namespace, name string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func (c *cluster) bind(t testing.TB, namespace string, role rbacv1.RoleRef, subjects ...rbacv1.Subject) client.Object {
	t.Helper()
	meta := metav1.ObjectMeta{Namespace: namespace, Name: unique("binding")}
	var binding client.Object = &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}
	if namespace == "" {
		binding = &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}
	}
	check(t, c.objects.Create(t.Context(), binding))
	return binding
}

// allow grants the subjects a rule throughout the cluster.
func (c *cluster) allow(t testing.TB, rule rbacv1.PolicyRule, subjects ...rbacv1.Subject) {
	t.Helper()
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: unique("role")}, Rules: []rbacv1.PolicyRule{rule}}
	check(t, c.objects.Create(t.Context(), role))
	c.bind(t, "", rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name}, subjects...)
}

func coreRule(resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{resource}, Verbs: verbs}
}

func sccRole(name string) rbacv1.RoleRef {
	return rbacv1.RoleRef{Kind: "ClusterRole", Name: rbac.RoleName(name)}
}

// deleteNamespace does the namespace controller's part too.
func (c *cluster) deleteNamespace(t testing.TB, name string) {
	t.Helper()
	namespaces := c.CoreV1().Namespaces()
	check(t, namespaces.Delete(t.Context(), name, metav1.DeleteOptions{}))
	ns := c.namespace(t, name)
	ns.Spec.Finalizers = nil
	_, err := namespaces.Finalize(t.Context(), ns, metav1.UpdateOptions{})
	check(t, err)
}

func (c *cluster) namespace(t testing.TB, name string) *corev1.Namespace {
	t.Helper()
	ns, err := c.CoreV1().Namespaces().Get(t.Context(), name, metav1.GetOptions{})
	check(t, err)
	return ns
}

// rangeOf returns a namespace's range, or an error if it lacks one of the three annotations.
func rangeOf(ns *corev1.Namespace) (uidrange.Block, error) {
	for _, key := range []string{uidrange.UIDRangeAnnotation, uidrange.SupplementalGroupsAnnotation, uidrange.MCSAnnotation} {
		if ns.Annotations[key] == "" {
			return uidrange.Block{}, fmt.Errorf("namespace %s lacks %s", ns.Name, key)
		}
	}
	return uidrange.ParseBlock(ns.Annotations[uidrange.UIDRangeAnnotation])
}

func mustRange(t testing.TB, ns *corev1.Namespace) uidrange.Block {
	t.Helper()
	block, err := rangeOf(ns)
	check(t, err)
	return block
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	check(t, failsWith(err, text))
}

func failsWith(err error, text string) error {
	if err == nil || !strings.Contains(err.Error(), text) {
		return fmt.Errorf("want an error with %q, got: %v", text, err) //nolint:errorlint // It may be nil.
	}
	return nil
}

func wantText(t testing.TB, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Fatalf("want %q in:\n%s", want, got)
	}
}

func eventually(t testing.TB, try func() error) {
	t.Helper()
	check(t, keepTrying(try))
}

func keepTrying(try func() error) error {
	deadline := time.Now().Add(patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}
