package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vestige-k8s/vestige/internal/testenv"
)

// testInterrupt stops each command where it waits: for a server that never answers, for input
// that never ends, or inside a template that is slow.
func testInterrupt(t *testing.T, binary string) {
	inputs := t.TempDir()
	write(t, filepath.Join(inputs, "app/a.yaml"), configMap, 0)
	write(t, filepath.Join(inputs, "slow/Chart.yaml"), "apiVersion: v2\nname: slow\nversion: 1.0.0\n", 0)
	write(t, filepath.Join(inputs, "slow/templates/a.yaml"), `{{ $text := repeat 4000000 "a" }}{{ range until 1000000 }}{{ if contains "ab" $text }}{{ end }}{{ end }}`, 0)

	for _, args := range []string{
		"replay URL/app", "replay --git URL/app.git", "fix manifests URL/app",
		"audit --server URL", "status --server URL", "fix cluster --server URL", "apply IN/app --yes --server URL",
		"serve --server URL --listen 127.0.0.1:0 --metrics-listen= --health-listen=",
		"admit -f -", "audit --from -", "report -",
		"replay IN/slow --values PIPE", "admit -f IN/slow --values PIPE", "replay IN/slow --verify --verify-bin-dir BIN --values PIPE",
	} {
		t.Run(args, func(t *testing.T) {
			url, asked := silentServer(t)
			pipe, dir := filepath.Join(t.TempDir(), "values.yaml"), t.TempDir()
			// The deadline only turns a hang into a failure.
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, binary, strings.Fields(strings.NewReplacer("URL", url, "IN", inputs, "PIPE", pipe, "BIN", testenv.BinDir()).Replace(args))...)
			var out bytes.Buffer
			cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, []string{"HOME=" + t.TempDir(), "TMPDIR=" + dir}, &out, &out
			stdin, err := cmd.StdinPipe()
			if err == nil {
				err = syscall.Mkfifo(pipe, 0o600)
			}
			if err == nil {
				err = cmd.Start()
			}
			if err != nil {
				t.Fatal(err)
			}
			exited := make(chan error, 1)
			go func() { exited <- cmd.Wait() }()
			select {
			case <-exited:
				t.Fatalf("it ended by itself: %s\n%s", cmd.ProcessState, &out)
			case <-asked:
			case <-fed(args, stdin, pipe):
			}
			_ = cmd.Process.Signal(os.Interrupt)
			<-exited
			left, _ := os.ReadDir(dir)
			if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(out.String(), "interrupted") || len(left) > 0 {
				t.Errorf("%s, leaving %v:\n%s", cmd.ProcessState, left, &out)
			}
		})
	}
}

// silentServer answers nothing, and tells when it has been asked.
func silentServer(t *testing.T) (url string, asked <-chan struct{}) {
	requests := make(chan struct{}, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case requests <- struct{}{}:
		default:
		}
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

// fed tells when a command that reads its standard input or the named pipe has begun to.
func fed(args string, stdin io.Writer, pipe string) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		switch {
		case strings.HasSuffix(args, " -"):
			// More than a pipe holds.
			_, _ = stdin.Write(bytes.Repeat([]byte("# more\n"), 1<<17))
		case strings.HasSuffix(args, " PIPE"):
			_ = os.WriteFile(pipe, []byte("a: 1\n"), 0o600)
			// Values are read just before the first template runs, which gives no sign.
			time.Sleep(time.Second)
		default:
			return
		}
		close(done)
	}()
	return done
}

// testInterruptedVerify presses Ctrl-C again and again while real servers run.
func testInterruptedVerify(t *testing.T, binary string) {
	wrappers, temp := t.TempDir(), t.TempDir()
	pids := filepath.Join(wrappers, "pids")
	for _, name := range []string{"kube-apiserver", "etcd"} {
		script := fmt.Sprintf("#!/bin/sh\necho $$ >>'%s'\nexec '%s' \"$@\"\n", pids, testenv.Binary(t, name))
		if err := os.WriteFile(filepath.Join(wrappers, name), []byte(script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), binary, "replay", "--verify", "--verify-bin-dir", wrappers, filepath.Join(testenv.Root(), "internal/command/demo/releases"))
	cmd.Env = []string{"HOME=" + t.TempDir(), "TMPDIR=" + temp}
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.Contains(lines.Text(), "route 1 of") {
			break
		}
	}
	go func() {
		for cmd.Process.Signal(os.Interrupt) == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	_ = cmd.Wait()

	text, _ := os.ReadFile(pids)
	started := strings.Fields(string(text))
	if left, _ := os.ReadDir(temp); len(started) != 2 || len(left) > 0 {
		t.Errorf("it started the processes %v and left the files %v", started, left)
	}
	for _, field := range started {
		if pid, _ := strconv.Atoi(field); pid > 0 && !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			t.Errorf("server %d is still running", pid)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}
