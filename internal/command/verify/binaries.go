package verify

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
)

const howToGet = `Get them in one of these ways, and name their folder with --verify-bin-dir or KUBEBUILDER_ASSETS:
  go run sigs.k8s.io/controller-runtime/tools/setup-envtest@latest use -p path
  micromamba create -p ./k8s -c conda-forge kubernetes-server etcd    (the folder is k8s/bin)
  make tools    (in a clone of vestige; the folder is .tools/bin)`

// FindBinaries looks in dir if it is given, else in $KUBEBUILDER_ASSETS, on PATH and in .tools/bin.
func FindBinaries(dir string) (controlplane.Binaries, error) {
	if dir != "" {
		if b, ok := binariesIn(dir); ok {
			return b, nil
		}
		return controlplane.Binaries{}, fmt.Errorf("--verify-bin-dir: %s does not hold both kube-apiserver and etcd.\n%s", dir, howToGet)
	}
	// The empty folder means PATH.
	for _, dir := range [...]string{os.Getenv("KUBEBUILDER_ASSETS"), "", filepath.Join(".tools", "bin")} {
		if b, ok := binariesIn(dir); ok {
			return b, nil
		}
	}
	return controlplane.Binaries{}, errors.New("--verify needs kube-apiserver and etcd, and they are not in KUBEBUILDER_ASSETS, on PATH or in .tools/bin.\n" + howToGet)
}

func binariesIn(dir string) (controlplane.Binaries, bool) {
	if dir != "" {
		var err error
		if dir, err = filepath.Abs(dir); err != nil {
			return controlplane.Binaries{}, false
		}
	}
	apiServer, apiServerErr := exec.LookPath(filepath.Join(dir, "kube-apiserver"))
	etcd, etcdErr := exec.LookPath(filepath.Join(dir, "etcd"))
	return controlplane.Binaries{APIServer: apiServer, Etcd: etcd}, apiServerErr == nil && etcdErr == nil
}
