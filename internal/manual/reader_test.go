package manual

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

func TestMain(m *testing.M) {
	clitest.RunIfChild()
	os.Exit(m.Run())
}

// patience ends a command that hangs.
const patience = 5 * time.Minute

// reader is someone who types what the manual shows, in a folder that holds what it takes them to have.
type reader struct {
	dir string
	env []string
	// stopServer stops the vestige serve that is running, if any.
	stopServer func()
}

// newReader's commands reach only servers on loopback: a request to any other host fails the test.
func newReader(t *testing.T, kubeconfig string) *reader {
	self, home := clitest.Command(t), t.TempDir()
	if err := os.Symlink(self.Path, filepath.Join(home, "vestige")); err != nil {
		t.Fatal(err)
	}
	goCache, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	r := &reader{dir: t.TempDir(), stopServer: func() {}}
	proxy := serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		t.Errorf("a command tried to reach %s", req.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	images := serve(t, registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	tag, err := name.NewTag(images + "/controller:3.0")
	if err == nil {
		err = remote.Write(tag, empty.Image)
	}
	if err != nil {
		t.Fatal(err)
	}
	r.env = append(self.Env,
		"PATH="+strings.Join([]string{home, testenv.BinDir(), os.Getenv("PATH")}, string(os.PathListSeparator)),
		"HOME="+home, "TMPDIR="+home, "XDG_CACHE_HOME=", "XDG_CONFIG_HOME=", "XDG_STATE_HOME=", "GOCACHE="+strings.TrimSpace(string(goCache)),
		"HTTP_PROXY="+proxy, "HTTPS_PROXY="+proxy, "NO_PROXY=", "no_proxy=",
		"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com",
		"KUBECONFIG="+kubeconfig, "ROOT="+testenv.Root(), "VESTIGE_REPOSITORY="+filepath.Join(home, "repository"),
		"LISTEN="+freeAddress(t), "REGISTRY="+images, "CHARTS="+serve(t, http.FileServer(http.Dir(filepath.Join(r.dir, "published")))),
	)
	r.must(t, `. "$ROOT/internal/manual/testdata/furnish.sh"`)
	t.Cleanup(func() { r.stopServer() })
	return r
}

// serve returns the address of a server that lasts as long as the test.
func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// freeAddress avoids the ports that the system hands out, as another test could get one before the server starts.
func freeAddress(t *testing.T) string {
	for range 100 {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 20000+rand.N(10000)))
		if err == nil {
			_ = listener.Close()
			return listener.Addr().String()
		}
	}
	t.Fatal("no port is free")
	return ""
}

func (r *reader) shell(ctx context.Context, script string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "bash", append([]string{"-e", "-o", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = r.dir, r.env, time.Minute
	return cmd
}

// run runs a script with arguments, and returns all that it printed. Any other exit status is an error.
func (r *reader) run(ctx context.Context, status int, script string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := r.shell(ctx, script, args...)
	out, err := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != status {
		return "", errors.Join(fmt.Errorf("%s %q\nexit status %d, want %d\n%.3000s", script, args, got, status, out), err)
	}
	return string(out), nil
}

func (r *reader) expect(t *testing.T, status int, script string, args ...string) string {
	t.Helper()
	out, err := r.run(t.Context(), status, script, args...)
	if err != nil {
		t.Error(err)
	}
	return out
}

// must runs a script that the commands after it depend on.
func (r *reader) must(t *testing.T, script string, args ...string) string {
	t.Helper()
	out, err := r.run(t.Context(), 0, script, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// startServer returns once the server is ready, and leaves it running in place of the last.
func (r *reader) startServer(t *testing.T, line string) {
	r.stopServer()
	ctx, interrupt := context.WithTimeout(context.Background(), patience)
	cmd := r.shell(ctx, "exec "+line+` --listen $LISTEN --metrics-listen "" --health-listen ""`)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	output := &serverLog{ready: make(chan struct{}, 1)}
	cmd.Stderr = output
	ended := make(chan error)
	go func() { ended <- cmd.Run() }()
	select {
	case <-output.ready:
	case err := <-ended:
		interrupt()
		r.stopServer = func() {}
		t.Fatalf("%s: %v\n%s", line, err, &output.text)
	}
	r.stopServer = func() {
		interrupt()
		if <-ended; !cmd.ProcessState.Success() {
			t.Errorf("%s: %s\n%s", line, cmd.ProcessState, &output.text)
		}
	}
}

// serverLog keeps a server's log, and signals when that says ready.
type serverLog struct {
	text  bytes.Buffer
	ready chan struct{}
}

func (l *serverLog) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("msg=ready")) || bytes.Contains(p, []byte(`"msg":"ready"`)) {
		l.ready <- struct{}{}
	}
	return l.text.Write(p)
}
