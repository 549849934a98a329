// Package controlplane runs a throwaway kube-apiserver and etcd on loopback. It does not use envtest, whose
// init makes a folder in every program that links it and panics where none is writable, as in vestige's own image.
package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	loopback = "127.0.0.1"
	// startTimeout allows for a busy machine.
	startTimeout = 3 * time.Minute
)

// Binaries are the paths of the programs. ControllerManager is needed only to run controllers.
type Binaries struct{ APIServer, Etcd, ControllerManager string }

// Options choose what runs.
type Options struct {
	// Inert turns off whatever would call another host, or wait for a controller.
	Inert bool
	// ServiceAccountAdmission turns on the plugin that refuses a pod whose ServiceAccount is missing.
	ServiceAccountAdmission bool
	// Controllers, if any, are run by kube-controller-manager.
	Controllers []string
	// ControllerAccounts has each controller act as its own service account, as on a real
	// cluster, and not as the administrator.
	ControllerAccounts bool
}

// Plane is a running control plane.
type Plane struct {
	// Config is an administrator's, without client-side rate limits.
	Config *rest.Config
	// Kubeconfig is the path of a file with the same access.
	Kubeconfig string
	// Etcd is the URL of the API server's store.
	Etcd string

	dir       string
	processes []*process
	apiServer *process
}

// Start runs a control plane until Stop. The context bounds only the start.
func Start(ctx context.Context, binaries Binaries, options Options) (*Plane, error) {
	dir, err := os.MkdirTemp("", "vestige-plane-")
	if err != nil {
		return nil, err
	}
	p := &Plane{dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig")}
	if err := p.launch(ctx, binaries, options); err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s and its etcd: %w", binaries.APIServer, err), p.Stop())
	}
	return p, nil
}

func (p *Plane) launch(ctx context.Context, binaries Binaries, options Options) error {
	ports, err := freePorts(ctx, 3)
	if err != nil {
		return err
	}
	address := func(i int) string { return net.JoinHostPort(loopback, ports[i]) }
	p.Etcd = "http://" + address(0)
	if err := p.writeCredentials("https://" + address(2)); err != nil {
		return err
	}
	if _, err := p.run(binaries.Etcd, "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls="+p.Etcd,
		"--advertise-client-urls="+p.Etcd, "--listen-peer-urls=http://"+address(1)); err != nil {
		return err
	}
	// The default transport is for fetch.Divert to take over.
	if err := p.await(ctx, &rest.Config{Host: p.Etcd, Transport: &http.Transport{DisableKeepAlives: true}}, "/health"); err != nil {
		return err
	}
	if p.apiServer, err = p.run(binaries.APIServer, p.apiServerFlags(ports[2], options)...); err != nil {
		return err
	}
	if err := p.awaitAPIServer(ctx); err != nil || len(options.Controllers) == 0 {
		return err
	}
	_, err = p.run(binaries.ControllerManager, "--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0",
		"--root-ca-file=tls.crt", "--service-account-private-key-file=signer.key",
		"--use-service-account-credentials="+strconv.FormatBool(options.ControllerAccounts),
		"--kube-api-qps=500", "--kube-api-burst=1000", "--controllers="+strings.Join(options.Controllers, ","))
	return err
}

func (p *Plane) apiServerFlags(port string, options Options) []string {
	flags := []string{
		"--etcd-servers=" + p.Etcd, "--bind-address=" + loopback, "--secure-port=" + port, "--advertise-address=" + loopback,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/12", "--authorization-mode=RBAC", "--allow-privileged",
		"--cert-dir=.", "--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--token-auth-file=tokens.csv",
		"--service-account-issuer=" + p.Config.Host, "--service-account-key-file=signer.key", "--service-account-signing-key-file=signer.key",
	}
	if !options.ServiceAccountAdmission {
		flags = append(flags, "--disable-admission-plugins=ServiceAccount")
	}
	if options.Inert {
		flags = append(flags, "--disable-admission-plugins=NamespaceLifecycle,ResourceQuota,StorageObjectInUseProtection,Priority,"+
			"RuntimeClass,MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ValidatingAdmissionPolicy",
			// A Service is then reached by its endpoints, of which there are none, and never by its address.
			"--enable-aggregator-routing")
	}
	return flags
}

func freePorts(ctx context.Context, n int) ([]string, error) {
	var ports []string
	for range n {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		// Each stays open until all are chosen, so that they differ.
		defer listener.Close()
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		ports = append(ports, port)
	}
	return ports, nil
}

func (p *Plane) writeCredentials(host string) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey(loopback, nil, nil)
	if err != nil {
		return err
	}
	signer, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	p.Config = &rest.Config{Host: host, BearerToken: rand.Text(), QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: certificate}}
	tokens := []byte(p.Config.BearerToken + ",admin,admin,system:masters\n")
	for name, content := range map[string][]byte{"tls.crt": certificate, "tls.key": key, "signer.key": signer, "tokens.csv": tokens} {
		if err := os.WriteFile(filepath.Join(p.dir, name), content, 0o600); err != nil {
			return err
		}
	}
	const name = "throwaway"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: host, CertificateAuthorityData: certificate}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: p.Config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, p.Kubeconfig)
}

func (p *Plane) run(program string, args ...string) (*process, error) {
	program, err := filepath.Abs(program)
	if err != nil {
		return nil, err
	}
	started := &process{program: program, args: args, dir: p.dir}
	if err := started.start(); err != nil {
		return nil, err
	}
	p.processes = append(p.processes, started)
	return started, nil
}

func (p *Plane) awaitAPIServer(ctx context.Context) error {
	return p.await(ctx, p.Config, "/readyz", "/api/v1/namespaces/default")
}

// await returns once the server answers on every path, or a process has ended.
func (p *Plane) await(ctx context.Context, config *rest.Config, paths ...string) error {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, false, func(ctx context.Context) (bool, error) {
		for _, process := range p.processes {
			if err := process.ended(); err != nil {
				return false, err
			}
		}
		return !slices.ContainsFunc(paths, func(path string) bool {
			_, err := client.RESTClient().Get().AbsPath(path).MaxRetries(0).DoRaw(ctx)
			return err != nil
		}), nil
	})
}

// KillAPIServer returns once the API server is down. Its store stays.
func (p *Plane) KillAPIServer() { p.apiServer.kill() }

// RestartAPIServer brings a killed API server back at the same address.
func (p *Plane) RestartAPIServer(ctx context.Context) error {
	if err := p.apiServer.start(); err != nil {
		return err
	}
	return p.awaitAPIServer(ctx)
}

// Stop kills the processes, as their data is of no further use, and removes their files.
func (p *Plane) Stop() error {
	for _, process := range slices.Backward(p.processes) {
		process.kill()
	}
	return os.RemoveAll(p.dir)
}
