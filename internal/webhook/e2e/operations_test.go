package e2e

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/vestige-k8s/vestige/internal/webhook/names"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

func (c *cluster) caBundle(ctx context.Context) ([]byte, error) {
	var config registrationv1.MutatingWebhookConfiguration
	if err := c.objects.Get(ctx, client.ObjectKey{Name: names.App}, &config); err != nil {
		return nil, err
	}
	return config.Webhooks[0].ClientConfig.CABundle, nil
}

// dial makes a new connection that trusts what the API server is told to trust.
func (c *cluster) dial(ctx context.Context, address string) (*tls.Conn, error) {
	bundle, err := c.caBundle(ctx)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	conn, err := (&tls.Dialer{Config: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}).DialContext(ctx, "tcp", address)
	secure, _ := conn.(*tls.Conn)
	return secure, err
}

func checkBadRequests(t *testing.T, c *cluster, server *replica) {
	request := func(length int, body string) string {
		return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: vestige\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", names.MutatePods, length, body)
	}
	for name, tc := range map[string]struct {
		request string
		want    int
	}{
		"not JSON": {request(5, "hello"), http.StatusBadRequest},
		// No body follows, so an answer shows that the server did not wait for one.
		"oversized": {request(review.MaxRequestBytes+1, ""), http.StatusRequestEntityTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			conn, err := c.dial(t.Context(), server.address(t, "webhooks"))
			check(t, err)
			defer conn.Close()
			_, err = conn.Write([]byte(tc.request))
			check(t, err)
			resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
			check(t, err)
			defer resp.Body.Close()
			if resp.StatusCode != tc.want {
				t.Errorf("status %d, want %d", resp.StatusCode, tc.want)
			}
			server.awaitMetric(t, fmt.Sprintf(`vestige_bad_requests_total{code="%d"}`, tc.want), 1)
		})
	}
}

// underLoad runs the function while clients create pods, and fails if one of their requests does.
func underLoad(t *testing.T, owner *tenant, during func()) {
	owner.mustCreatePod(t, owner.Name, nonRootPod())
	var stop atomic.Bool
	var sent atomic.Int64
	var clients errgroup.Group
	for range 4 {
		clients.Go(func() error {
			for ; !stop.Load(); time.Sleep(100 * time.Millisecond) {
				if _, err := owner.createPod(t.Context(), owner.Name, nonRootPod(), dryRun...); err != nil {
					return err
				}
				sent.Add(1)
			}
			return nil
		})
	}
	defer stop.Store(true)
	during()
	stop.Store(true)
	check(t, clients.Wait())
	t.Logf("%d requests, none dropped", sent.Load())
}

func TestRotationAndShutdownDropNoRequest(t *testing.T) {
	c := sharedCluster(t)
	in := c.install(t)
	flags := []string{"--cert-validity=1m", "--shutdown-delay=3s"}
	leaving, staying := in.serve(t, flags...), in.serve(t, flags...)
	owner := c.tenant(t, nil)

	// Open connections outlive a rotation, so new ones are made throughout.
	serialOf := func(r *replica) string {
		conn, err := c.dial(t.Context(), r.address(t, "webhooks"))
		check(t, err)
		defer conn.Close()
		check(t, conn.VerifyHostname("vestige.vestige-system.svc"))
		return conn.ConnectionState().PeerCertificates[0].SerialNumber.String()
	}
	first := serialOf(leaving)
	underLoad(t, owner, func() {
		eventually(t, func() error {
			a, b := serialOf(leaving), serialOf(staying)
			return errorIf(a == first || a != b, "the replicas have not both switched")
		})

		// An upgrade of the installation must leave the certificate and the caBundle alone.
		c.apply(t, in.manifests(t))

		check(t, leaving.cmd.Process.Signal(syscall.SIGTERM))
		eventually(t, func() error {
			status, _ := leaving.get(t, "health", "/readyz")
			return errorIf(status == http.StatusOK, "still ready")
		})
		in.service.remove(leaving.address(t, "webhooks"))
		if status := leaving.wait(); status != 0 {
			t.Errorf("exit status %d", status)
		}
	})
	if log := staying.log(t); strings.Contains(log, "forbidden") || strings.Contains(log, "PRIVATE KEY") {
		t.Errorf("the log shows a missing permission or a key:\n%s", log)
	}
}

// writeCertificate puts a new certificate for loopback in dir and returns it with its authority.
func writeCertificate(t testing.TB, dir string) []byte {
	t.Helper()
	cert, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	check(t, err)
	check(t, errors.Join(os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600), os.WriteFile(filepath.Join(dir, "tls.crt"), cert, 0o600)))
	return cert
}

func TestAProvidedCertificateIsServedAndFollowed(t *testing.T) {
	c := sharedCluster(t)
	dir, next := t.TempDir(), t.TempDir()
	bundle := filepath.Join(t.TempDir(), "ca.crt")
	check(t, os.WriteFile(bundle, append(writeCertificate(t, dir), writeCertificate(t, next)...), 0o600))
	in := c.install(t)
	c.apply(t, in.manifests(t, "--ca-bundle", bundle))
	server := in.serve(t, "--cert-dir", dir)

	want, err := tls.LoadX509KeyPair(filepath.Join(next, "tls.crt"), filepath.Join(next, "tls.key"))
	check(t, err)
	for _, file := range []string{"tls.key", "tls.crt"} {
		check(t, os.Rename(filepath.Join(next, file), filepath.Join(dir, file)))
	}
	eventually(t, func() error {
		conn, err := c.dial(t.Context(), server.address(t, "webhooks"))
		check(t, err)
		defer conn.Close()
		return errorIf(!conn.ConnectionState().PeerCertificates[0].Equal(want.Leaf), "still the first certificate")
	})

	t.Run("and with --client-ca-file a caller without a certificate is turned away", func(t *testing.T) {
		strict := in.start(t, "--cert-dir", dir, "--client-ca-file", bundle)
		conn, err := c.dial(t.Context(), strict.address(t, "webhooks"))
		check(t, err)
		defer conn.Close()
		_, err = conn.Read(make([]byte, 1))
		wantError(t, err, "certificate required")
	})
}

func TestWhileTheServerIsDown(t *testing.T) {
	c := sharedCluster(t)
	ctx := t.Context()
	owner := c.tenant(t, nil)
	pod := owner.mustCreatePod(t, owner.Name, nonRootPod())
	in := c.install(t)
	eventually(t, func() error {
		_, err := owner.createPod(ctx, owner.Name, nonRootPod(), dryRun...)
		return failsWith(err, "failed calling webhook")
	})

	t.Run("no namespace can be created, but pods' status can be written", func(t *testing.T) {
		_, err := c.createNamespace(ctx, namespace(unique("early"), nil))
		wantError(t, err, "failed calling webhook")
		_, err = c.patchPod(ctx, pod, `{"status": {"message": "fine"}}`, "status")
		check(t, err)
	})

	t.Run("the manifests apply again, and the server's own pods are created", func(t *testing.T) {
		manifests := vestige(t, "install")
		sccs := strings.Index(manifests, "---\nallowHostDirVolumePlugin")
		webhooks := strings.Index(manifests, "---\napiVersion: admissionregistration")
		c.apply(t, manifests[:webhooks])
		// Unlike the first, this kind of apply sends even an unchanged object through admission.
		c.apply(t, manifests[sccs:webhooks], "--server-side", "--field-manager=gitops", "--dry-run=server")
		// With no Service network, the webhooks have to stay at their URL.
		c.apply(t, manifests[webhooks:], "--dry-run=server")
		eventually(t, func() error {
			pods, err := c.CoreV1().Pods(names.Namespace).List(ctx, metav1.ListOptions{})
			return errors.Join(err, errorIf(len(pods.Items) != 2, "there are not two replicas"))
		})
	})

	t.Run("a replica is not ready until its caches have synced", func(t *testing.T) {
		var role rbacv1.ClusterRole
		check(t, c.objects.Get(ctx, client.ObjectKey{Name: names.App}, &role))
		for i, rule := range role.Rules {
			if rule.APIGroups[0] == rbacv1.GroupName {
				role.Rules[i].Verbs = []string{"get"}
			}
		}
		check(t, c.objects.Update(ctx, &role))
		server := in.start(t)
		eventually(t, func() error { return failsWith(errors.New(server.log(t)), "is forbidden") })
		ready, _ := server.get(t, "health", "/readyz")
		alive, _ := server.get(t, "health", "/healthz")
		if ready == http.StatusOK || alive != http.StatusOK {
			t.Errorf("readyz %d, healthz %d", ready, alive)
		}
		if status := server.stop(syscall.SIGINT); status != 0 {
			t.Errorf("exit status %d", status)
		}
	})

	t.Run("deleting the webhook configurations frees the cluster", func(t *testing.T) {
		_, err := c.kubectl(t, "", "delete", "validatingwebhookconfiguration,mutatingwebhookconfiguration", names.App)
		check(t, err)
		eventually(t, func() error { _, err := owner.createPod(ctx, owner.Name, nonRootPod(), dryRun...); return err })
	})
}

func TestWarnModeChangesAndRefusesNothing(t *testing.T) {
	c := sharedCluster(t)
	ctx := t.Context()
	server := c.install(t, "--mode=warn").serve(t)
	c.warned()

	if ns := c.mustCreateNamespace(t, namespace(unique("warned"), nil)); len(ns.Annotations) > 0 {
		t.Errorf("the namespace was given %v", ns.Annotations)
	}
	wantText(t, c.warned(), "would set metadata.annotations")

	owner := c.tenant(t, nil)
	pod := owner.mustCreatePod(t, owner.Name, nonRootPod())
	if len(pod.Annotations) > 0 || pod.Spec.Containers[0].SecurityContext != nil {
		t.Errorf("the pod was changed: %v", pod)
	}
	wantText(t, owner.warned(), `"openshift.io/scc":"restricted-v2"`)

	pod = owner.mustCreatePod(t, owner.Name, privilegedPod())
	wantText(t, owner.warned(), "would refuse: pods")
	wantText(t, server.log(t), "Privileged containers are not allowed")
	server.awaitMetric(t, `vestige_admission_requests_total{result="would-refuse",webhook="validate-pods"}`, 1)
	wantError(t, owner.connectTo(ctx, pod, "exec"), "does not have a host assigned")

	label := []byte(`{"metadata": {"labels": {"openshift.io/run-level": "0"}}}`)
	ns, err := owner.CoreV1().Namespaces().Patch(ctx, owner.Name, types.MergePatchType, label, metav1.PatchOptions{})
	check(t, err)
	wantText(t, owner.warned(), "would refuse: the label openshift.io/run-level=0")
	if len(ns.Annotations) > 0 {
		t.Errorf("the namespace was backfilled: %v", ns.Annotations)
	}
	// Its role allows no write to a namespace or the allocation, so any attempt would show.
	if refused := server.metric(t, `rest_client_requests_total{code="403"`); refused > 0 {
		t.Errorf("the server tried %v calls that it may not make", refused)
	}

	server.stop(syscall.SIGKILL)
	owner.mustCreatePod(t, owner.Name, privilegedPod())
}
