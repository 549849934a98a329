package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	crowdNamespaces = 500
	crowdClients    = 50
	crowdLabel      = "example.com/crowd"
)

func TestManyNamespacesAtOnce(t *testing.T) {
	c := sharedCluster(t)
	in := c.install(t)
	first, second := in.serve(t), in.serve(t)

	t.Run("across two replicas", func(t *testing.T) {
		crowd := newCrowd(t, c)
		check(t, crowd.create(t.Context(), func(try func() error) error { return try() }))
		crowd.verify(t)
		for _, r := range []*replica{first, second} {
			if n := r.metric(t, `vestige_admission_requests_total{result="patched",webhook="mutate-namespaces"}`); n < crowdClients {
				t.Errorf("a replica allocated only %v ranges", n)
			}
		}
	})

	t.Run("with one replica killed midway and restarted", func(t *testing.T) {
		crowd := newCrowd(t, c)
		done := make(chan error, 1)
		go func() { done <- crowd.create(t.Context(), retryLostCalls) }()
		await(t, crowdNamespaces*2/5, func() int { return int(crowd.created.Load()) })

		address := first.address(t, "webhooks")
		first.stop(syscall.SIGKILL)
		in.service.remove(address)
		restarted := in.start(t)
		restarted.awaitReady(t)
		in.service.add(restarted.address(t, "webhooks"))
		in.service.disconnect()
		eventually(t, func() error { // it allocates too, even if the crowd has finished by now
			err := retryLostCalls(func() error { _, err := c.createNamespace(t.Context(), namespace(unique("after"), nil)); return err })
			if err == nil && restarted.metric(t, `vestige_admission_requests_total{result="patched",webhook="mutate-namespaces"}`) == 0 {
				in.service.disconnect()
				err = errors.New("the restarted replica has allocated nothing")
			}
			return err
		})

		check(t, <-done)
		crowd.verify(t)
	})
}

// retryLostCalls repeats a request whose webhook call went down with a replica, and no other.
func retryLostCalls(try func() error) (err error) {
	gaveUp := keepTrying(func() error {
		if err = try(); err != nil && strings.Contains(err.Error(), "failed calling webhook") {
			return err
		}
		return nil
	})
	return errors.Join(err, gaveUp)
}

// crowd is a run of many clients that each create namespaces, and at once a Deployment in each.
type crowd struct {
	*cluster
	name    string
	created atomic.Int64
	seen    watch.Interface
}

func newCrowd(t *testing.T, c *cluster) *crowd {
	cr := &crowd{cluster: c, name: unique("crowd")}
	namespaces := c.CoreV1().Namespaces()
	start, err := namespaces.List(t.Context(), cr.selector())
	check(t, err)
	cr.seen, err = watchtools.NewRetryWatcherWithContext(t.Context(), start.ResourceVersion, &toolscache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = cr.selector().LabelSelector
			return namespaces.Watch(ctx, options)
		},
	})
	check(t, err)
	return cr
}

func (cr *crowd) selector() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: crowdLabel + "=" + cr.name}
}

func (cr *crowd) create(ctx context.Context, attempt func(func() error) error) error {
	clients, ctx := errgroup.WithContext(ctx)
	clients.Go(func() error { return cr.watchNamespaces(ctx) })
	for first := range crowdClients {
		clients.Go(func() (err error) {
			for i := first; i < crowdNamespaces && err == nil; i += crowdClients {
				err = cr.deploy(ctx, fmt.Sprintf("%s-%d", cr.name, i), attempt)
			}
			return err
		})
	}
	return clients.Wait()
}

func (cr *crowd) deploy(ctx context.Context, name string, attempt func(func() error) error) error {
	labels := map[string]string{crowdLabel: cr.name}
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
	if err := attempt(func() error { _, err := cr.createNamespace(ctx, ns); return err }); err != nil {
		return err
	}
	cr.created.Add(1)
	// Waiting for the controller to create the account would hold the first pod back, and so
	// hide the very race that is being looked for.
	if err := cr.objects.Create(ctx, serviceAccount(name, "default")); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return cr.objects.Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "app"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: nonRootPod().Spec},
		},
	})
}

// await returns once the count has reached want, however slowly. It fails if the count stalls.
func await(t *testing.T, want int, count func() int) {
	t.Helper()
	for now := count(); now < want; {
		before := now
		eventually(t, func() error {
			time.Sleep(200 * time.Millisecond)
			now = count()
			return errorIf(now <= before, fmt.Sprintf("stalled at %d of %d", now, want))
		})
	}
}

// watchNamespaces checks every stored version of every namespace, until it has seen them all.
func (cr *crowd) watchNamespaces(ctx context.Context) error {
	added := 0
	_, err := watchtools.UntilWithoutRetry(ctx, cr.seen, func(event watch.Event) (bool, error) {
		ns, ok := event.Object.(*corev1.Namespace)
		if !ok {
			return false, fmt.Errorf("the watch failed: %v", event.Object)
		}
		if event.Type == watch.Added {
			added++
		}
		_, err := rangeOf(ns)
		return added == crowdNamespaces, err
	})
	return err
}

func (cr *crowd) verify(t *testing.T) {
	await(t, crowdNamespaces, func() int {
		var pods metav1.PartialObjectMetadataList
		pods.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
		check(t, cr.objects.List(t.Context(), &pods, client.MatchingLabels{crowdLabel: cr.name}))
		return len(pods.Items)
	})
	byName := cr.wantDistinctRanges(t)
	pods, err := cr.CoreV1().Pods("").List(t.Context(), cr.selector())
	check(t, err)
	for i := range pods.Items {
		pod := &pods.Items[i]
		wantSCC(t, pod, "restricted-v2")
		wantUID(t, pod.Spec.Containers[0].SecurityContext, byName[pod.Namespace])
	}

	failures, err := cr.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "reason=FailedCreate"})
	check(t, err)
	for _, event := range failures.Items {
		// A pod may come before its namespace's service account, or meet a replica as it dies.
		if !strings.Contains(event.Message, "error looking up service account") && !strings.Contains(event.Message, "failed calling webhook") {
			t.Errorf("FailedCreate in %s: %s", event.Namespace, event.Message)
		}
	}
}

// wantDistinctRanges checks all annotated namespaces of the cluster and returns them by name.
func (c *cluster) wantDistinctRanges(t *testing.T) map[string]*corev1.Namespace {
	list, err := c.CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{})
	check(t, err)
	all := slices.DeleteFunc(list.Items, func(ns corev1.Namespace) bool { return ns.Annotations[keyUIDs] == "" })
	slices.SortFunc(all, func(a, b corev1.Namespace) int { return int(mustRange(t, &a).Start) - int(mustRange(t, &b).Start) })
	byName, labels := map[string]*corev1.Namespace{}, map[string]bool{}
	for i := range all {
		ns := &all[i]
		if i > 0 && mustRange(t, ns).Overlaps(mustRange(t, &all[i-1])) || labels[ns.Annotations[keyLabel]] {
			t.Errorf("namespace %s shares its range or label: %v", ns.Name, ns.Annotations)
		}
		byName[ns.Name], labels[ns.Annotations[keyLabel]] = ns, true
	}
	return byName
}
