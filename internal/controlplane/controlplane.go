// Package controlplane runs a throwaway kube-apiserver and etcd on loopback, for tests only:
// a program that links envtest cannot start on a read-only file system.
package controlplane

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// startTimeout allows for a busy machine.
const startTimeout = 3 * time.Minute

// Options choose the binaries and what runs.
type Options struct {
	// BinDir holds kube-apiserver and etcd.
	BinDir string
	// ServiceAccountAdmission turns on the plugin that envtest turns off.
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
	// Env gives access to the processes and to further users.
	Env *envtest.Environment

	dir     string
	manager *exec.Cmd
}

// Start runs a control plane until Stop.
func Start(options Options) (*Plane, error) {
	// envtest logs through this, and prints a stack trace if nothing was set. Only the first call counts.
	log.SetLogger(logr.Discard())
	useExisting := false
	p := &Plane{Env: &envtest.Environment{
		UseExistingCluster:       &useExisting,
		BinaryAssetsDirectory:    options.BinDir,
		ControlPlaneStartTimeout: startTimeout,
		ControlPlaneStopTimeout:  time.Minute,
	}}
	p.Env.ControlPlane.Etcd = &envtest.Etcd{Path: filepath.Join(options.BinDir, "etcd")}
	apiServer := p.Env.ControlPlane.GetAPIServer()
	apiServer.Path = filepath.Join(options.BinDir, "kube-apiserver")
	apiServer.Configure().Set("service-cluster-ip-range", "10.0.0.0/16")
	if options.ServiceAccountAdmission {
		apiServer.Configure().Disable("disable-admission-plugins")
	}
	var err error
	if p.dir, err = os.MkdirTemp("", "vestige-plane-"); err != nil {
		return nil, err
	}
	// envtest removes a folder of its own when the server stops, and a restart needs the same certificates.
	apiServer.CertDir = p.dir
	if p.Config, err = p.Env.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s and its etcd: %w", apiServer.Path, err), os.RemoveAll(p.dir))
	}
	p.Config.QPS = -1
	if err = p.writeKubeconfig(); err == nil && len(options.Controllers) > 0 {
		err = p.startControllers(options)
	}
	if err != nil {
		return nil, errors.Join(err, p.Stop())
	}
	return p, nil
}

func (p *Plane) writeKubeconfig() error {
	p.Kubeconfig = filepath.Join(p.dir, "kubeconfig")
	return os.WriteFile(p.Kubeconfig, p.Env.KubeConfig, 0o600)
}

func (p *Plane) startControllers(options Options) error {
	ca := filepath.Join(p.dir, "ca.crt")
	if err := os.WriteFile(ca, p.Config.CAData, 0o600); err != nil {
		return err
	}
	manager := exec.Command(filepath.Join(options.BinDir, "kube-controller-manager"),
		"--kubeconfig="+p.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--root-ca-file="+ca,
		"--service-account-private-key-file="+filepath.Join(p.Env.ControlPlane.GetAPIServer().CertDir, "sa-signer.key"),
		"--use-service-account-credentials="+strconv.FormatBool(options.ControllerAccounts),
		"--kube-api-qps=500", "--kube-api-burst=1000", "--controllers="+strings.Join(options.Controllers, ","))
	if err := manager.Start(); err != nil {
		return fmt.Errorf("starting kube-controller-manager: %w", err)
	}
	p.manager = manager
	return nil
}

// RestartAPIServer stops kube-apiserver and starts it again, at the same address and on the same data.
func (p *Plane) RestartAPIServer() error {
	apiServer := p.Env.ControlPlane.GetAPIServer()
	if err := apiServer.Stop(); err != nil {
		return err
	}
	return apiServer.Start()
}

// Stop ends every process and removes their files.
func (p *Plane) Stop() error {
	if p.manager != nil {
		// It was killed, so its exit status says nothing.
		_ = p.manager.Process.Kill()
		_ = p.manager.Wait()
	}
	return errors.Join(p.Env.Stop(), os.RemoveAll(p.dir))
}
