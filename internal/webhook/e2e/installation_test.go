package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/vestige-k8s/vestige/internal/webhook/names"
)

// installation is the applied output of `vestige install --url`.
type installation struct {
	*cluster
	// policy is the flags that install and serve share.
	policy     []string
	kubeconfig string
	service    *service
}

// install applies the manifests. It starts no replica.
func (c *cluster) install(t testing.TB, policy ...string) *installation {
	t.Helper()
	in := &installation{cluster: c, policy: policy, service: newService(t)}
	c.installCRDs(t)
	t.Cleanup(func() { c.uninstall(t) })
	// Reading the OpenAPI documents is most of kubectl's time. TestWhileTheServerIsDown has it do so.
	c.apply(t, in.manifests(t), "--validate=false", "--openapi-patch=false")
	in.kubeconfig = c.serviceAccountKubeconfig(t)
	return in
}

func (in *installation) manifests(t testing.TB, flags ...string) string {
	return vestige(t, slices.Concat([]string{"install", "--url", "https://" + in.service.Addr().String()}, in.policy, flags)...)
}

func (c *cluster) installCRDs(t testing.TB) {
	t.Helper()
	served := func() error {
		return errors.Join(
			c.CoreV1().RESTClient().Get().AbsPath("/apis/security.openshift.io/v1/securitycontextconstraints").Do(t.Context()).Error(),
			c.CoreV1().RESTClient().Get().AbsPath("/apis/security.internal.openshift.io/v1/rangeallocations").Do(t.Context()).Error())
	}
	if served() != nil {
		c.apply(t, vestige(t, "install", "--crds-only"))
		eventually(t, served)
	}
}

// uninstall removes the webhooks, and the state that would carry over to the next test.
func (c *cluster) uninstall(t testing.TB) {
	ctx := context.WithoutCancel(t.Context())
	for _, obj := range []client.Object{
		&registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: names.App}},
		&registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: names.App}},
		&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: names.Namespace, Name: names.App}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: names.Namespace, Name: names.Secret}},
	} {
		check(t, client.IgnoreNotFound(c.objects.Delete(ctx, obj)))
	}
	eventually(t, func() error { return c.objects.Create(ctx, namespace("openshift", nil), client.DryRunAll) })
}

func (c *cluster) serviceAccountKubeconfig(t testing.TB) string {
	t.Helper()
	token, err := c.CoreV1().ServiceAccounts(names.Namespace).CreateToken(t.Context(), names.App, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	check(t, err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: c.plane.Config.Host, CertificateAuthorityData: c.plane.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, path))
	return path
}

// serve starts a replica, and returns once the API server is calling both webhook configurations.
func (in *installation) serve(t testing.TB, flags ...string) *replica {
	t.Helper()
	r := in.start(t, flags...)
	r.awaitReady(t)
	in.service.add(r.address(t, "webhooks"))
	eventually(t, func() error {
		err := in.objects.Create(t.Context(), namespace("probe", nil), client.DryRunAll)
		if err == nil && (r.metric(t, `vestige_admission_duration_seconds_count{webhook="mutate-namespaces"}`) == 0 ||
			r.metric(t, `vestige_admission_duration_seconds_count{webhook="validate-namespaces"}`) == 0) {
			in.service.disconnect()
			err = errors.New("the replica has not been called")
		}
		return err
	})
	return r
}

func (in *installation) start(t testing.TB, flags ...string) *replica {
	t.Helper()
	const anyPort = "127.0.0.1:0"
	return spawn(t, "vestige", slices.Concat([]string{
		"serve", "--kubeconfig", in.kubeconfig, "--listen", anyPort, "--metrics-listen", anyPort, "--health-listen", anyPort,
	}, in.policy, flags)...)
}

// replica is a server's process.
type replica struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

func spawn(t testing.TB, role string, args ...string) *replica {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	r := &replica{logPath: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(r.logPath)
	check(t, err)
	defer log.Close()
	r.cmd = exec.CommandContext(context.WithoutCancel(t.Context()), self, args...)
	r.cmd.Env, r.cmd.Stderr = append(os.Environ(), roleVariable+"="+role), log
	check(t, r.cmd.Start())
	go func() {
		_ = r.cmd.Wait() // stop reports the status
		close(r.exited)
	}()
	t.Cleanup(func() {
		r.stop(syscall.SIGKILL)
		if log := r.log(t); t.Failed() {
			t.Logf("the end of the replica's log:\n%s", log[max(0, len(log)-4000):])
		}
	})
	return r
}

// stop sends a signal and returns the exit status.
func (r *replica) stop(signal os.Signal) int {
	_ = r.cmd.Process.Signal(signal) // it may have exited already
	return r.wait()
}

func (r *replica) wait() int {
	hung := time.AfterFunc(patience, func() { _ = r.cmd.Process.Kill() })
	defer hung.Stop()
	<-r.exited
	return r.cmd.ProcessState.ExitCode()
}

func (r *replica) log(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile(r.logPath)
	check(t, err)
	return string(text)
}

// address finds in the structured log where one of the replica's servers listens.
func (r *replica) address(t testing.TB, server string) (address string) {
	t.Helper()
	eventually(t, func() error {
		for line := range strings.Lines(r.log(t)) {
			var entry struct{ Name, Addr string }
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Name == server && entry.Addr != "" {
				address = entry.Addr
				return nil
			}
		}
		select {
		case <-r.exited:
			t.Fatal("the replica has exited")
		default:
		}
		return fmt.Errorf("the %s server has not started", server)
	})
	return address
}

func (r *replica) get(t testing.TB, server, path string) (status int, body string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+r.address(t, server)+path, nil)
	check(t, err)
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(t, err)
	return resp.StatusCode, string(text)
}

func (r *replica) awaitReady(t testing.TB) {
	t.Helper()
	eventually(t, func() error {
		if status, body := r.get(t, "health", "/readyz"); status != http.StatusOK {
			return errors.New(body)
		}
		return nil
	})
}

// metric returns the sum of the series whose name and labels start with prefix.
func (r *replica) metric(t testing.TB, prefix string) (sum float64) {
	t.Helper()
	_, text := r.get(t, "metrics", "/metrics")
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			check(t, err)
			sum += value
		}
	}
	return sum
}

func (r *replica) awaitMetric(t testing.TB, prefix string, want float64) {
	t.Helper()
	eventually(t, func() error {
		if got := r.metric(t, prefix); got != want {
			return fmt.Errorf("%s is %v, want %v", prefix, got, want)
		}
		return nil
	})
}

// service spreads connections over the replicas, as a Service would.
type service struct {
	net.Listener
	turn atomic.Int64

	mu       sync.Mutex
	backends []string
	open     []net.Conn
}

func newService(t testing.TB) *service {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	s := &service{Listener: listener}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.forward(t.Context(), conn)
		}
	}()
	return s
}

func (s *service) add(backend string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backends = append(s.backends, backend)
}

func (s *service) remove(backend string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backends = slices.DeleteFunc(slices.Clone(s.backends), func(b string) bool { return b == backend })
}

// disconnect makes the API server dial again, and so reach the next replica.
func (s *service) disconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.open {
		_ = conn.Close()
	}
	s.open = nil
}

func (s *service) forward(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	s.mu.Lock()
	backends := s.backends
	s.open = append(s.open, conn)
	s.mu.Unlock()
	if len(backends) == 0 {
		return
	}
	backend, err := new(net.Dialer).DialContext(ctx, "tcp", backends[s.turn.Add(1)%int64(len(backends))])
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(backend, conn)
		_ = backend.Close()
	}()
	_, _ = io.Copy(conn, backend)
}
