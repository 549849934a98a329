package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/testenv"
)

const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"

// TestProcess builds the binary once for the tests that need a process of its own.
func TestProcess(t *testing.T) {
	binary := testenv.Vestige(t)
	t.Run("refuses what is over a limit", func(t *testing.T) { testLimits(t, binary) })
	t.Run("stops on an interrupt", func(t *testing.T) { testInterrupt(t, binary) })
}

func write(t *testing.T, path, text string, size int64) {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(path, []byte(text), 0o644)
	}
	if err == nil && size > 0 {
		err = os.Truncate(path, size)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// tarOf returns an archive with one entry, whose content may be missing.
func tarOf(t *testing.T, header tar.Header) string {
	t.Helper()
	var b bytes.Buffer
	if err := tar.NewWriter(&b).WriteHeader(&header); err != nil {
		t.Fatal(err)
	}
	return b.String() + strings.Repeat("\x00", 1024)
}

func testLimits(t *testing.T, binary string) {
	t.Chdir(t.TempDir())
	bomb := configMap + "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	write(t, "large/a.yaml", configMap, 64<<20+1)
	write(t, "dump/a.yaml", configMap, 512<<20+1)
	write(t, "deep/a.yaml", configMap+"x: "+strings.Repeat("[", 1<<20), 0)
	write(t, "bomb/a.yaml", bomb, 0)
	write(t, "huge.tar", tarOf(t, tar.Header{Name: "a.yaml", Size: 8<<30 + 1}), 0)
	write(t, "escape.tar", tarOf(t, tar.Header{Name: "../a.yaml"}), 0)
	write(t, "link.tar", tarOf(t, tar.Header{Name: "a.yaml", Typeflag: tar.TypeSymlink, Linkname: "../outside.yaml"}), 0)
	write(t, "outside.yaml", configMap, 0)
	write(t, "linked/b.yaml", configMap, 0)
	if err := os.Symlink("../outside.yaml", "linked/a.yaml"); err != nil {
		t.Fatal(err)
	}
	for i := range 5001 {
		write(t, fmt.Sprintf("many/1.%d/a.yaml", i), configMap, 0)
	}
	for args, want := range map[string]string{
		"replay large":            "limit of 64 MiB",
		"admit -f large/a.yaml":   "limit of 64 MiB",
		"audit --from dump":       "512 MiB",
		"replay deep":             "limit of 200",
		"audit --from deep":       "limit of 200",
		"replay bomb":             "limit of 1,000,000",
		"admit -f bomb":           "limit of 1,000,000",
		"audit --from bomb":       "limit of 1,000,000",
		"replay huge.tar":         "8 GiB",
		"audit --from huge.tar":   "8 GiB",
		"replay many":             "limit of 5,000",
		"replay escape.tar":       "outside",
		"audit --from escape.tar": "outside",
		"replay link.tar":         "a.yaml",
		"replay linked":           "a.yaml",
	} {
		// The caps are 512 MiB of data and 20 s of CPU, which a busy machine does not use up.
		cmd := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -d 524288 && ulimit -t 20 && exec "$0" `+args, binary)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 2 || !strings.HasPrefix(string(out), "vestige: ") || !strings.Contains(string(out), want) {
			t.Errorf("%s: %s, want status 2 and %q:\n%.500s", args, cmd.ProcessState, want, out)
		}
	}
}

// testInterrupt stops each command where it waits: for a server that never answers, or for input that never ends.
func testInterrupt(t *testing.T, binary string) {
	waiting := make(chan struct{}, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case waiting <- struct{}{}:
		default:
		}
		<-r.Context().Done()
	}))
	defer server.Close()
	for _, args := range []string{"replay URL/app", "audit --server URL", "status --server URL", "admit -f -", "audit --from -"} {
		dir := t.TempDir()
		cmd := exec.CommandContext(t.Context(), binary, strings.Fields(strings.ReplaceAll(args, "URL", server.URL))...)
		var out bytes.Buffer
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, []string{"HOME=" + t.TempDir()}, &out, &out
		stdin, err := cmd.StdinPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		if strings.HasSuffix(args, " -") {
			// More than a pipe holds, so the command is reading by the time this returns.
			_, _ = stdin.Write(bytes.Repeat([]byte("# more\n"), 1<<17))
		} else {
			<-waiting
		}
		_ = cmd.Process.Signal(os.Interrupt)
		_ = cmd.Wait()
		left, _ := os.ReadDir(dir)
		if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(out.String(), "interrupted") || len(left) > 0 {
			t.Errorf("%s: %s, leaving %v:\n%s", args, cmd.ProcessState, left, &out)
		}
		select {
		case <-waiting:
		default:
		}
	}
}
