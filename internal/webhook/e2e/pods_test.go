package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
)

const noSCCFits = "unable to validate against any security context constraint"

// nonRootPod sets runAsNonRoot and no UID, so it starts only if admission gives it one.
func nonRootPod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: unique("pod")},
		Spec: corev1.PodSpec{
			SecurityContext: &corev1.PodSecurityContext{RunAsNonRoot: new(true)},
			Containers:      []corev1.Container{{Name: "app", Image: "app:1"}},
		},
	}
}

func privilegedPod() *corev1.Pod {
	pod := nonRootPod()
	pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	return pod
}

func (c *caller) createPod(ctx context.Context, namespace string, pod *corev1.Pod, dryRun ...string) (*corev1.Pod, error) {
	return c.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: dryRun})
}

// mustCreatePod retries only while the API server has not yet seen the service account.
func (c *caller) mustCreatePod(t testing.TB, namespace string, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	var created *corev1.Pod
	var err error
	eventually(t, func() error {
		if created, err = c.createPod(t.Context(), namespace, pod); err != nil && strings.Contains(err.Error(), "error looking up service account") {
			return err
		}
		return nil
	})
	check(t, err)
	return created
}

func (c *caller) patchPod(ctx context.Context, pod *corev1.Pod, patch string, subresource ...string) (*corev1.Pod, error) {
	return c.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
}

func (c *caller) connectTo(ctx context.Context, pod *corev1.Pod, verb string) error {
	return c.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource(verb).
		Param("command", "true").Param("stdout", "true").Do(ctx).Error()
}

func wantSCC(t testing.TB, pod *corev1.Pod, want string) {
	t.Helper()
	if got := pod.Annotations[scc.SCCAnnotation]; got != want {
		t.Fatalf("the pod records the SCC %q, want %q", got, want)
	}
}

func wantUID(t testing.TB, sc *corev1.SecurityContext, ns *corev1.Namespace) {
	t.Helper()
	if want := int64(mustRange(t, ns).Start); sc == nil || sc.RunAsUser == nil || *sc.RunAsUser != want {
		t.Fatalf("security context %v, want the UID %d", sc, want)
	}
}

const (
	forge   = `{"metadata": {"annotations": {"openshift.io/scc": "privileged"}}}`
	relabel = `{"metadata": {"labels": {"tier": "web"}}}`
	resize  = `{"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "0"}}}]}}`
	forgery = "records the verdict of SCC admission"
)

func TestAdmission(t *testing.T) {
	c := sharedCluster(t)
	older := c.tenant(t, nil)
	olderPod := privilegedPod()
	olderPod.Finalizers = []string{"example.com/hold"}
	olderPod = older.mustCreatePod(t, older.Name, olderPod)

	server := c.install(t).serve(t)
	owner := c.tenant(t, nil)
	ctx := t.Context()

	t.Run("a pod with runAsNonRoot and no UID gets one", func(t *testing.T) {
		pod := owner.mustCreatePod(t, owner.Name, nonRootPod())
		wantSCC(t, pod, "restricted-v2")
		wantUID(t, pod.Spec.Containers[0].SecurityContext, owner.Namespace)
		if warnings := owner.warned(); warnings != "" {
			t.Errorf("unexpected warnings: %s", warnings)
		}
	})

	t.Run("in a run-level namespace it gets none and the caller is warned", func(t *testing.T) {
		bypassed := c.tenant(t, map[string]string{runlevel.Label: "1"})
		pod := nonRootPod()
		pod.Annotations = map[string]string{scc.SCCAnnotation: "restricted-v2"}
		pod = bypassed.mustCreatePod(t, bypassed.Name, pod)
		wantSCC(t, pod, "")
		if sc := pod.Spec.Containers[0].SecurityContext; sc != nil {
			t.Errorf("the container was given %v", sc)
		}
		wantText(t, bypassed.warned(), "SCC admission was bypassed")
		server.awaitMetric(t, fmt.Sprintf(`vestige_pods_bypassed_total{namespace=%q}`, bypassed.Name), 1)
		_, err := bypassed.patchPod(ctx, pod, forge)
		wantError(t, err, forgery)
	})

	t.Run("a privileged pod is refused in OpenShift's words", func(t *testing.T) {
		pod := privilegedPod()
		_, err := owner.createPod(ctx, owner.Name, pod)
		wantError(t, err, fmt.Sprintf("pods %q is forbidden: %s", pod.Name, noSCCFits))
		wantError(t, err, "provider restricted-v2: .containers[0].privileged: Invalid value: true: Privileged containers are not allowed")
		if !apierrors.IsForbidden(err) {
			t.Errorf("the refusal is not a 403: %v", err)
		}
	})

	t.Run("a grant takes effect and can be taken back, with no review per pod", func(t *testing.T) {
		checkGrantAndRevoke(t, c)
		if failed := server.metric(t, `vestige_admission_requests_total{result="error"`); failed != 0 {
			t.Errorf("%v requests failed", failed)
		}
		const calls = `rest_client_requests_total{code="201"`
		before := server.metric(t, calls)
		for range 20 {
			_, err := c.as(t, owner.user, unique("group")).createPod(ctx, owner.Name, nonRootPod(), dryRun...)
			check(t, err)
		}
		// The leader may create its Lease and an Event meanwhile.
		if made := server.metric(t, calls) - before; before == 0 || made > 2 {
			t.Errorf("20 pods cost %v reviews, after %v earlier calls", made, before)
		}
	})

	t.Run("the recorded SCC cannot be forged", func(t *testing.T) {
		pod := nonRootPod()
		pod.Annotations = map[string]string{scc.SCCAnnotation: "privileged"}
		windows := pod.DeepCopy()
		windows.Name, windows.Spec.OS = unique("windows"), &corev1.PodOS{Name: corev1.Windows}

		pod = owner.mustCreatePod(t, owner.Name, pod)
		wantSCC(t, pod, "restricted-v2")
		patched, err := owner.patchPod(ctx, pod, forge)
		check(t, err)
		wantSCC(t, patched, "restricted-v2")

		_, err = owner.patchPod(ctx, pod, forge, "status")
		wantError(t, err, forgery)
		_, err = owner.patchPod(ctx, pod, `{"status": {"message": "fine"}}`, "status")
		check(t, err)

		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: "node"}}
		forged := binding.DeepCopy()
		forged.Annotations = windows.Annotations
		wantError(t, owner.CoreV1().Pods(owner.Name).Bind(ctx, forged, metav1.CreateOptions{}), forgery)
		check(t, owner.CoreV1().Pods(owner.Name).Bind(ctx, binding, metav1.CreateOptions{}))

		windows = owner.mustCreatePod(t, owner.Name, windows)
		wantSCC(t, windows, "")
		_, err = owner.patchPod(ctx, windows, forge)
		wantError(t, err, forgery)
	})

	t.Run("an ephemeral container is filled in and checked", func(t *testing.T) {
		pod := owner.mustCreatePod(t, owner.Name, nonRootPod())
		const add = `{"spec": {"ephemeralContainers": [{"name": "debug", "image": "debug:1"%s}]}}`
		_, err := owner.patchPod(ctx, pod, fmt.Sprintf(add, `, "securityContext": {"privileged": true}`), "ephemeralcontainers")
		wantError(t, err, ".ephemeralContainers[0].privileged")
		pod, err = owner.patchPod(ctx, pod, fmt.Sprintf(add, ""), "ephemeralcontainers")
		check(t, err)
		wantUID(t, pod.Spec.EphemeralContainers[0].SecurityContext, owner.Namespace)
	})

	t.Run("update, resize, exec and attach need the right to the pod's SCC", func(t *testing.T) {
		own, powerful := owner.mustCreatePod(t, owner.Name, nonRootPod()), c.mustCreatePod(t, owner.Name, privilegedPod())
		wantSCC(t, powerful, "privileged")
		for subresource, patch := range map[string]string{"": relabel, "resize": resize} {
			_, err := owner.patchPod(ctx, own, patch, subresource)
			check(t, err)
			_, err = owner.patchPod(ctx, powerful, patch, subresource)
			wantError(t, err, noSCCFits)
		}
		for _, verb := range []string{"exec", "attach"} {
			wantError(t, owner.connectTo(ctx, powerful, verb), verb+" operation is not allowed because the pod's security context exceeds your permissions")
			if err := owner.connectTo(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: owner.Name, Name: "absent"}}, verb); !apierrors.IsNotFound(err) {
				t.Errorf("%s to a pod that does not exist: %v", verb, err)
			}
			// Past admission, the API server finds that there is no node to connect to.
			wantError(t, owner.connectTo(ctx, own, verb), "does not have a host assigned")
			wantError(t, c.connectTo(ctx, powerful, verb), "does not have a host assigned")
		}
	})

	t.Run("a pod from before the installation can be relabelled and deleted, but not changed", func(t *testing.T) {
		pod, err := older.patchPod(ctx, olderPod, relabel)
		check(t, err)
		wantSCC(t, pod, "")
		_, err = older.patchPod(ctx, pod, forge)
		wantError(t, err, forgery)
		_, err = older.patchPod(ctx, pod, `{"spec": {"containers": [{"name": "app", "image": "other:1"}]}}`)
		wantError(t, err, noSCCFits)

		check(t, older.CoreV1().Pods(older.Name).Delete(ctx, pod.Name, metav1.DeleteOptions{}))
		_, err = older.patchPod(ctx, pod, `{"metadata": {"finalizers": null}}`)
		check(t, err)
		_, err = older.CoreV1().Pods(older.Name).Get(ctx, pod.Name, metav1.GetOptions{})
		wantError(t, err, "not found")
	})

	t.Run("a container that a later webhook injects is filled in too", func(t *testing.T) {
		injectSidecars(t, c, owner.Name)
		var pod *corev1.Pod
		eventually(t, func() (err error) {
			if pod, err = owner.createPod(ctx, owner.Name, nonRootPod(), dryRun...); err == nil && len(pod.Spec.Containers) != 2 {
				err = errors.New("no container was injected")
			}
			return err
		})
		wantUID(t, pod.Spec.Containers[1].SecurityContext, owner.Namespace)
	})

	t.Run("SCCs", func(t *testing.T) { checkSCCs(t, c, server) })
	t.Run("namespaces", func(t *testing.T) { checkNamespaces(t, c, older.Name) })
	t.Run("bad requests", func(t *testing.T) { checkBadRequests(t, c, server) })
}

func checkGrantAndRevoke(t *testing.T, c *cluster) {
	owner := c.tenant(t, nil)
	create := func() error {
		_, err := owner.createPod(t.Context(), owner.Name, privilegedPod(), dryRun...)
		return err
	}
	eventually(t, func() error { return failsWith(create(), noSCCFits) })
	binding := c.bind(t, owner.Name, sccRole("privileged"), rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: "default"})
	eventually(t, create)
	check(t, c.objects.Delete(t.Context(), binding))
	eventually(t, func() error { return failsWith(create(), noSCCFits) })
}

func TestTheAPIServerCanBeAskedWhoMayUseAnSCC(t *testing.T) {
	c := sharedCluster(t)
	server := c.install(t, "--authorizer=sar").serve(t)
	checkGrantAndRevoke(t, c)
	if log := server.log(t); strings.Contains(log, "rolebindings") {
		t.Errorf("the server tried to watch RBAC:\n%s", log)
	}
}
