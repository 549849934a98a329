package verify

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	loopback = "127.0.0.1"
	// startTimeout allows for a busy machine.
	startTimeout = 3 * time.Minute
)

// plane is a throwaway kube-apiserver and etcd. It does not use envtest, whose init makes a folder
// in every program that links it and panics where none is writable, as in vestige's own image.
type plane struct {
	// Config is an administrator's, without client-side rate limits.
	Config *rest.Config

	dir       string
	processes []*process
}

type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func startPlane(ctx context.Context, binaries Binaries) (*plane, error) {
	dir, err := os.MkdirTemp("", "vestige-plane-")
	if err != nil {
		return nil, err
	}
	p := &plane{dir: dir}
	if err := p.launch(ctx, binaries); err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s and its etcd: %w", binaries.APIServer, err), p.stop())
	}
	return p, nil
}

func (p *plane) launch(ctx context.Context, binaries Binaries) error {
	ports, err := freePorts(ctx, 3)
	if err != nil {
		return err
	}
	address := func(i int) string { return net.JoinHostPort(loopback, ports[i]) }
	etcd := "http://" + address(0)
	if err := p.writeCredentials("https://" + address(2)); err != nil {
		return err
	}
	if err := p.run(binaries.Etcd, "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls="+etcd,
		"--advertise-client-urls="+etcd, "--listen-peer-urls=http://"+address(1)); err != nil {
		return err
	}
	if err := p.await(ctx, &rest.Config{Host: etcd}, "/health"); err != nil {
		return err
	}
	if err := p.run(binaries.APIServer, "--etcd-servers="+etcd, "--bind-address="+loopback, "--secure-port="+ports[2],
		"--advertise-address="+loopback, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/12",
		"--cert-dir=.", "--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--token-auth-file=tokens.csv",
		"--service-account-issuer="+p.Config.Host, "--service-account-key-file=signer.key", "--service-account-signing-key-file=signer.key",
		"--authorization-mode=RBAC", "--allow-privileged",
		// These would call out, or wait for controllers that are not running.
		"--disable-admission-plugins=ServiceAccount,NamespaceLifecycle,ResourceQuota,StorageObjectInUseProtection,Priority,"+
			"RuntimeClass,MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ValidatingAdmissionPolicy",
		// A Service is then reached by its endpoints, of which there are none, and never by its address.
		"--enable-aggregator-routing"); err != nil {
		return err
	}
	return p.await(ctx, p.Config, "/readyz", "/api/v1/namespaces/default")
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

func (p *plane) writeCredentials(host string) error {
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
	return nil
}

func (p *plane) run(program string, args ...string) error {
	log, err := os.Create(filepath.Join(p.dir, strconv.Itoa(len(p.processes))+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	if program, err = filepath.Abs(program); err != nil {
		return err
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = p.dir, log, log, ownProcessGroup()
	if err := cmd.Start(); err != nil {
		return err
	}
	started := &process{cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	p.processes = append(p.processes, started)
	go func() {
		// It ends by being killed, or else its log says why.
		_ = cmd.Wait()
		close(started.exited)
	}()
	return nil
}

// await returns once the server answers on every path, or a process has ended.
func (p *plane) await(ctx context.Context, config *rest.Config, paths ...string) error {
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

// ended returns the last words of a process that is no longer running.
func (p *process) ended() error {
	select {
	case <-p.exited:
		log, _ := os.ReadFile(p.log)
		text := strings.TrimSpace(string(log))
		return fmt.Errorf("%s ended with %s: %.500s", filepath.Base(p.cmd.Path), p.cmd.ProcessState, text[strings.LastIndex(text, "\n")+1:])
	default:
		return nil
	}
}

// stop kills the processes, as their data is of no further use, and removes their files.
func (p *plane) stop() error {
	for _, process := range slices.Backward(p.processes) {
		// It may have ended already.
		_ = process.cmd.Process.Kill()
		<-process.exited
	}
	return os.RemoveAll(p.dir)
}
