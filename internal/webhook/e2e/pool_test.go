package e2e

import (
	"errors"
	"fmt"
	"math/big"
	"syscall"
	"testing"

	internalv1 "github.com/openshift/api/securityinternal/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/vestige-k8s/vestige/internal/webhook/names"
)

func (c *cluster) allocation(t testing.TB) *internalv1.RangeAllocation {
	t.Helper()
	var allocation internalv1.RangeAllocation
	eventually(t, func() error {
		return c.objects.Get(t.Context(), client.ObjectKey{Name: names.RangeAllocation}, &allocation)
	})
	return &allocation
}

// leadElsewhere makes it seem that another replica is the leader, so that ours do not backfill.
func (c *cluster) leadElsewhere(t testing.TB) {
	t.Helper()
	check(t, c.objects.Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: names.Namespace, Name: names.App},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("another"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro())},
	}))
}

// The steps share one pool of four blocks and follow its life, so they are not subtests.
func TestLifeOfASmallPool(t *testing.T) {
	c := ownCluster(t)
	ctx := t.Context()
	older := c.tenant(t, nil)
	in := c.install(t, "--uid-pool=1000-1399/100")
	c.leadElsewhere(t)
	server := in.serve(t, "--reservation-ttl=4s")
	create := func(ns *corev1.Namespace, wantStart uint32) string {
		t.Helper()
		if got := mustRange(t, c.mustCreateNamespace(t, ns)); got.Start != wantStart {
			t.Fatalf("namespace %s got %s, want the block at %d", ns.Name, got, wantStart)
		}
		return ns.Name
	}
	wantFree := func(n float64) {
		t.Helper()
		server.awaitMetric(t, "vestige_uid_reservations", 0)
		server.awaitMetric(t, "vestige_uid_blocks_free", n)
	}

	t.Log("dry runs reserve nothing")
	wantFree(4)
	version := c.allocation(t).ResourceVersion
	preview, err := c.createNamespace(ctx, namespace("preview", nil), dryRun...)
	check(t, err)
	mustRange(t, preview)
	eventually(t, func() error { _, err := older.createPod(ctx, older.Name, nonRootPod(), dryRun...); return err })
	if c.allocation(t).ResourceVersion != version || len(c.namespace(t, older.Name).Annotations) > 0 {
		t.Fatal("a dry run wrote something")
	}

	t.Log("an older namespace is backfilled at its first pod")
	pod := older.mustCreatePod(t, older.Name, nonRootPod())
	wantUID(t, pod.Spec.Containers[0].SecurityContext, c.namespace(t, older.Name))

	t.Log("a preset block is passed over, and so is one just freed")
	early := create(preset("1200/100"), 1200)
	c.deleteNamespace(t, create(namespace("short-lived", nil), 1100))
	wantFree(2)
	late := create(namespace("late", nil), 1300)
	create(namespace("reuser", nil), 1100)
	if taken := new(big.Int).SetBytes(c.allocation(t).Data); taken.Int64() != 0b1111 {
		t.Errorf("the bitmap is %b", taken)
	}

	t.Log("exhaustion is an error and a metric")
	_, err = c.createNamespace(ctx, namespace("one-too-many", nil))
	wantError(t, err, "the pool 1000-1399/100 is exhausted")
	server.awaitMetric(t, "vestige_uid_exhausted_total", 1)

	t.Log("blocks are reused in the order in which they were freed")
	c.deleteNamespace(t, late)
	c.deleteNamespace(t, early)
	wantFree(2)
	create(namespace("next", nil), 1300)

	t.Log("the reservation of a failed create is collected")
	collected := server.metric(t, "vestige_uid_blocks_collected_total")
	_, err = c.createNamespace(ctx, namespace("Not_A_Name", nil))
	wantError(t, err, "is invalid")
	server.awaitMetric(t, "vestige_uid_blocks_collected_total", collected+1)

	t.Log("a deleted allocation is rebuilt from the namespaces")
	check(t, c.objects.Delete(ctx, c.allocation(t)))
	create(namespace("after-the-loss", nil), 1200)

	t.Log("a replica with another pool does not start")
	in.wantRefusalToStart(t, "conflicting UID range", "--uid-pool=1000-1999/100")

	t.Log("nor does one on OpenShift")
	check(t, errorIf(server.stop(syscall.SIGTERM) != 0, "the server did not exit cleanly"))
	c.serveKind(t, "config.openshift.io", "clusterversions", "ClusterVersion")
	c.apply(t, "---\n{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}}")
	in.wantRefusalToStart(t, "seems to be OpenShift")
	in.start(t, "--ignore-cluster-version").awaitReady(t)
	c.serveKind(t, "project.openshift.io", "projects", "Project")
	in.wantRefusalToStart(t, "so it is OpenShift", "--ignore-cluster-version")

	t.Log("the installation can be deleted with no server running, and the ranges stay")
	_, err = c.kubectl(t, in.manifests(t), "delete", "--ignore-not-found", "--wait=false", "-f", "-")
	check(t, err)
	mustRange(t, c.namespace(t, older.Name))
}

func errorIf(failed bool, message string) error {
	if failed {
		return errors.New(message)
	}
	return nil
}

func (in *installation) wantRefusalToStart(t *testing.T, reason string, flags ...string) {
	t.Helper()
	r := in.start(t, flags...)
	eventually(t, func() error { return failsWith(errors.New(r.log(t)), reason) })
	if status := r.wait(); status != 2 {
		t.Errorf("exit status %d, want 2", status)
	}
}

// serveKind makes the cluster serve a cluster-scoped kind.
func (c *cluster) serveKind(t *testing.T, group, plural, kind string) {
	t.Helper()
	c.apply(t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.%[1]s}
spec:
  group: %[1]s
  scope: Cluster
  names: {plural: %[2]s, kind: %[3]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`, group, plural, kind))
	eventually(t, func() error { _, err := c.kubectl(t, "", "get", plural+"."+group); return err })
}
