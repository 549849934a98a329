// Package planetest shares one real control plane among a package's tests.
package planetest

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// Binaries returns the programs that `make tools` fetched.
func Binaries(t testing.TB) controlplane.Binaries {
	t.Helper()
	return controlplane.Binaries{
		APIServer: testenv.Binary(t, "kube-apiserver"), Etcd: testenv.Binary(t, "etcd"), ControllerManager: testenv.Binary(t, "kube-controller-manager"),
	}
}

// Shared starts its plane for the first test that asks. TestMain calls Run.
type Shared struct {
	Options controlplane.Options

	once  sync.Once
	plane *controlplane.Plane
	err   error
}

// Get returns the running plane.
func (s *Shared) Get(t testing.TB) *controlplane.Plane {
	t.Helper()
	binaries := Binaries(t)
	s.once.Do(func() { s.plane, s.err = controlplane.Start(t.Context(), binaries, s.Options) })
	if s.err != nil {
		t.Fatal(s.err)
	}
	return s.plane
}

// Run runs the tests, stops the plane and returns the exit code. The undo files
// of their applies go to a state folder that is thrown away.
func (s *Shared) Run(m interface{ Run() int }) int {
	state, err := os.MkdirTemp("", "vestige-state-")
	if err == nil {
		defer os.RemoveAll(state)
		err = os.Setenv("XDG_STATE_HOME", state)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "making a state folder:", err)
		return 1
	}
	code := m.Run()
	if s.plane != nil {
		if err := s.plane.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "stopping the control plane:", err)
			return 1
		}
	}
	return code
}

// New starts a plane for one test alone.
func New(t testing.TB, options controlplane.Options) *controlplane.Plane {
	t.Helper()
	plane := (&Shared{Options: options}).Get(t)
	t.Cleanup(func() {
		if err := plane.Stop(); err != nil {
			t.Error(err)
		}
	})
	return plane
}
