package manual

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vestige-k8s/vestige/internal/controlplane"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

var invocation = regexp.MustCompile(`(^|\| )vestige `)

// shown returns the lines of a page's code blocks that run vestige.
func shown(page string) (lines []string) {
	inShell, inBlock := false, false
	for line := range strings.Lines(strings.ReplaceAll(page, "\\\n", "")) {
		line = strings.TrimSpace(line)
		if language, isFence := strings.CutPrefix(line, "```"); isFence {
			inBlock = !inBlock
			inShell = inBlock && language != "yaml" && language != "json"
		}
		line = strings.Replace(strings.TrimPrefix(line, "$ "), "go run ./cmd/vestige", "vestige", 1)
		if inShell && invocation.MatchString(line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// TestEveryCommandShownRuns runs each page's commands in order, in a folder and
// on a cluster that hold what the pages take the reader to have.
func TestEveryCommandShownRuns(t *testing.T) {
	all := pages(t)
	delete(all, "docs/commands.md")
	// The webhook's page goes last, since what it installs stops other writes.
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return name == "docs/webhook.md" })
	plane := planetest.New(t, controlplane.Options{})
	r := &reader{env: append(os.Environ(),
		"PATH="+strings.Join([]string{filepath.Dir(testenv.Vestige(t)), testenv.BinDir(), os.Getenv("PATH")}, string(os.PathListSeparator)),
		"KUBECONFIG="+plane.Kubeconfig, "HOME="+t.TempDir(), "XDG_CACHE_HOME=", "XDG_CONFIG_HOME=", "EXAMPLES="+filepath.Join(testenv.Root(), "examples"),
		"DEMO="+filepath.Join(testenv.Root(), "internal", "demo", "releases"), "LISTEN="+freeAddress(t),
	)}
	r.furnish(t)
	count := 0
	for _, name := range append(names, "docs/webhook.md") {
		for _, line := range shown(all[name]) {
			count++
			r.try(t, name, line)
		}
	}
	if count == 0 {
		t.Error("the pages show no command")
	}
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// reader is someone who types what the pages show.
type reader struct {
	dir string
	env []string
}

func (r *reader) shell(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = r.dir, r.env
	return cmd
}

func (r *reader) try(t *testing.T, page, line string) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	script := standIns().Replace(line)
	if strings.HasPrefix(line, "vestige serve") {
		r.serve(ctx, t, script)
		return
	}
	var stderr bytes.Buffer
	cmd := r.shell(ctx, script)
	cmd.Stderr = &stderr
	// Status 1 is findings from vestige, but a failure from what it is piped into.
	if err := cmd.Run(); err != nil && (cmd.ProcessState.ExitCode() != 1 || strings.Contains(line, "| kubectl")) {
		t.Errorf("%s: %s: %v\n%s", page, line, err, &stderr)
	}
}

// serve runs the server until it is ready, and then interrupts it.
func (r *reader) serve(ctx context.Context, t *testing.T, script string) {
	cmd := r.shell(ctx, "exec "+script+` --metrics-listen "" --health-listen ""`)
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	ready := false
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if fmt.Fprintln(&log, lines.Text()); !ready && strings.Contains(lines.Text(), "msg=ready") {
			ready = cmd.Process.Signal(os.Interrupt) == nil
		}
	}
	if err := cmd.Wait(); err != nil || !ready {
		t.Errorf("%s: ready %v, %v\n%s", script, ready, err, &log)
	}
}
