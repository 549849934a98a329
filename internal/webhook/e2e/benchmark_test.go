package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
)

// The arms of the comparison. Each has its own namespace, which is all that its webhooks match.
const (
	armNone    = "none"
	armNothing = "do-nothing"
	// armFixed also decides nothing, but answers with a patch like ours. It shows what the API
	// server spends on being patched at all.
	armFixed   = "fixed-patch"
	armVestige = "vestige"
)

// fixedPatch is what restricted-v2 fills into nonRootPod.
const fixedPatch = `[
{"op":"add","path":"/metadata/annotations","value":{"openshift.io/scc":"restricted-v2","seccomp.security.alpha.kubernetes.io/pod":"runtime/default","security.openshift.io/validated-scc-subject-type":"user"}},
{"op":"add","path":"/spec/securityContext/fsGroup","value":1000000000},
{"op":"add","path":"/spec/securityContext/seLinuxOptions","value":{"level":"s0:c1,c0"}},
{"op":"add","path":"/spec/securityContext/seccompProfile","value":{"type":"RuntimeDefault"}},
{"op":"add","path":"/spec/containers/0/securityContext","value":{"capabilities":{"drop":["ALL"]},"runAsUser":1000000000,"allowPrivilegeEscalation":false}}]`

// BenchmarkPodCreation creates pods with our webhooks, with a pair that does nothing, with one
// that only patches, and with none. They take turns request by request, so they meet the same machine.
func BenchmarkPodCreation(b *testing.B) {
	const podsPerArm, warmUp = 1000, 100
	c := ownCluster(b)
	arms := []string{armNone, armNothing, armFixed, armVestige}
	for _, arm := range arms {
		c.createAll(b, []client.Object{namespace(arm, nil)})
		c.createAll(b, []client.Object{serviceAccount(arm, "default")})
	}
	c.allow(b, coreRule("pods", "create"), rbacv1.Subject{Kind: rbacv1.UserKind, Name: "developer"})
	in := c.install(b)
	server := in.serve(b)
	c.apply(b, vestige(b, "install", "--url", "https://"+server.address(b, "webhooks"), "--exempt-namespace", armNone+","+armNothing+","+armFixed))
	c.installIdlePair(b, armNothing, "/")
	c.installIdlePair(b, armFixed, fixedPatchPath)

	developer := c.as(b, "developer")
	measure := func(b *testing.B, clients, pods int) map[string][]time.Duration {
		var mu sync.Mutex
		took := map[string][]time.Duration{}
		var group errgroup.Group
		group.SetLimit(clients)
		for i := range pods * len(arms) {
			// The order rotates, so that no arm always follows the same one.
			arm := arms[(i+i/len(arms))%len(arms)]
			group.Go(func() error {
				start := time.Now()
				_, err := developer.createPod(b.Context(), arm, nonRootPod())
				elapsed := time.Since(start)
				mu.Lock()
				defer mu.Unlock()
				took[arm] = append(took[arm], elapsed)
				return err
			})
		}
		check(b, group.Wait())
		return took
	}
	eventually(b, func() error {
		_, err := developer.createPod(b.Context(), armNothing, privilegedPod(), dryRun...)
		return err
	})
	measure(b, 4, warmUp)
	wantSCC(b, developer.mustCreatePod(b, armVestige, nonRootPod()), "restricted-v2")

	for _, clients := range []int{1, 8} {
		b.Run(fmt.Sprintf("clients=%d", clients), func(b *testing.B) {
			var took map[string][]time.Duration
			for b.Loop() {
				took = measure(b, clients, podsPerArm)
			}
			median := map[string]float64{}
			for _, arm := range arms {
				slices.Sort(took[arm])
				median[arm] = took[arm][podsPerArm/2].Seconds() * 1000
				b.ReportMetric(median[arm], arm+"-p50-ms")
				b.ReportMetric(took[arm][podsPerArm*99/100].Seconds()*1000, arm+"-p99-ms")
			}
			b.ReportMetric(median[armVestige]/median[armNothing], "x-do-nothing")
			b.ReportMetric(median[armVestige]/median[armFixed], "x-fixed-patch")
		})
	}
	for _, hook := range []string{"mutate-pods", "validate-pods"} {
		label := fmt.Sprintf("{webhook=%q}", hook)
		calls := server.metric(b, "vestige_admission_duration_seconds_count"+label)
		b.Logf("%s: %.0f calls of %.0f µs", hook, calls, 1e6*server.metric(b, "vestige_admission_duration_seconds_sum"+label)/calls)
	}
}

// installIdlePair gives an arm a mutating webhook, at the given path of a server of its own, and a
// validating one that admits everything.
func (c *cluster) installIdlePair(b *testing.B, arm, mutatePath string) {
	dir := b.TempDir()
	authority := writeCertificate(b, dir)
	url := "https://" + spawn(b, "do-nothing", dir).address(b, "webhooks")
	hook := podHook(arm, url, authority)
	meta := metav1.ObjectMeta{Name: arm}
	c.createAll(b, []client.Object{
		&registrationv1.MutatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []registrationv1.MutatingWebhook{podHook(arm, url+mutatePath, authority)}},
		&registrationv1.ValidatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []registrationv1.ValidatingWebhook{{
			Name: hook.Name, ClientConfig: hook.ClientConfig, Rules: hook.Rules, NamespaceSelector: hook.NamespaceSelector,
			SideEffects: hook.SideEffects, AdmissionReviewVersions: hook.AdmissionReviewVersions,
		}}},
	})
}

// BenchmarkMemory reports the peak resident size of a replica, as Linux counts it, in a cluster of
// 10,000 namespaces that each have a RoleBinding. The replica starts, and then admits namespaces and pods.
func BenchmarkMemory(b *testing.B) {
	const namespaces, tenants, podsEach = 10_000, 50, 10
	c := ownCluster(b)
	var all, bindings []client.Object
	for i := range namespaces {
		annotations, _ := uidrange.DefaultAllocator().Annotations(i)
		name := unique("team")
		all = append(all, namespace(name, annotations))
		bindings = append(bindings, &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "nonroot"},
			RoleRef:    sccRole("nonroot-v2"),
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: "default"}},
		})
	}
	c.createAll(b, all)
	c.createAll(b, bindings)
	server := c.install(b).serve(b)
	for b.Loop() {
		for range tenants {
			owner := c.tenant(b, nil)
			for range podsEach {
				owner.mustCreatePod(b, owner.Name, nonRootPod())
			}
		}
		// A range outside the pool makes the replica list every namespace.
		c.deleteNamespace(b, c.mustCreateNamespace(b, preset("5000/1000")).Name)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.cmd.Process.Pid))
	check(b, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(peak, &kibibytes)
	check(b, err)
	b.ReportMetric(kibibytes*1024/1e6, "peak-MB")
}
