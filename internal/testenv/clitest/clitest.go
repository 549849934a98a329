// Package clitest runs the command line as a user would, in the test's process.
package clitest

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/vestige-k8s/vestige/internal/cli"
	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// Output is what a command gave.
type Output struct {
	Status         int
	Stdout, Stderr string
}

// Run runs vestige with text on its standard input.
func Run(t testing.TB, stdin string, args ...string) Output {
	var stdout, stderr bytes.Buffer
	status := cli.Run(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr)
	return Output{status, stdout.String(), stderr.String()}
}

// Want fails the test unless the command ended so and printed each text.
func (o Output) Want(t testing.TB, status int, texts ...string) Output {
	t.Helper()
	if o.Status != status {
		t.Fatalf("exit status %d, want %d\n%s%s", o.Status, status, o.Stdout, o.Stderr)
	}
	for _, text := range texts {
		if !strings.Contains(o.Stdout+o.Stderr, text) {
			t.Fatalf("the output lacks %q:\n%s%s", text, o.Stdout, o.Stderr)
		}
	}
	return o
}

// Report is an audit's JSON.
type Report struct{ finding.Report }

// Audit runs an audit that must not fail to run.
func Audit(t testing.TB, stdin string, args ...string) Report {
	t.Helper()
	return reportOf(t, Run(t, stdin, append([]string{"audit", "-o", "json"}, args...)...))
}

// Preflight runs a preflight that must not fail to run.
func Preflight(t testing.TB, stdin string, args ...string) Report {
	t.Helper()
	return reportOf(t, Run(t, stdin, append([]string{"preflight", "-o", "json"}, args...)...))
}

func reportOf(t testing.TB, out Output) Report {
	t.Helper()
	var r Report
	if err := json.Unmarshal([]byte(out.Stdout), &r); err != nil {
		t.Fatalf("exit status %d: %s", out.Status, out.Stderr)
	}
	if fails := r.Fails(finding.Medium); fails != (out.Status == 1) || (r.Verdict() == finding.Incomplete && !r.AllowIncomplete) != (out.Status == 2) {
		t.Fatalf("exit status %d for:\n%s", out.Status, r.Lines(finding.Info))
	}
	return r
}

// Lines gives each finding at or above floor as "severity rule object".
func (r Report) Lines(floor finding.Severity) string {
	var lines []string
	for _, f := range r.Findings {
		if f.Severity.AtLeast(floor) {
			lines = append(lines, string(f.Severity)+" "+f.Rule+" "+f.String())
		}
	}
	return strings.Join(lines, "\n")
}

// Want fails the test unless exactly these findings are at or above floor.
func (r Report) Want(t testing.TB, floor finding.Severity, lines ...string) Report {
	t.Helper()
	if got, want := r.Lines(floor), strings.Join(lines, "\n"); got != want {
		t.Fatalf("got:\n%s\nwant:\n%s\nunknown: %v\nnotices: %q", got, want, r.Unknown, r.Notices)
	}
	return r
}

// Find returns the first finding of a rule on an object of that name.
func (r Report) Find(t testing.TB, rule, name string) finding.Finding {
	t.Helper()
	for _, f := range r.Findings {
		if f.Rule == rule && f.Name == name {
			return f
		}
	}
	t.Fatalf("no %s on %s among:\n%s", rule, name, r.Lines(finding.Info))
	return finding.Finding{}
}

// Tree writes files, given by slash-separated path, into a new directory.
func Tree(t testing.TB, files map[string]string) string {
	t.Helper()
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	dir := filepath.Join(t.TempDir(), "tree")
	if err := os.CopyFS(dir, fsys); err != nil {
		t.Fatal(err)
	}
	return dir
}

const childVariable = "VESTIGE_TEST_CHILD"

// Command returns vestige as a process of its own, to kill. The package's TestMain must call RunIfChild.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), childVariable+"=1")
	return cmd
}

// RunIfChild turns a test binary that Command started into vestige.
func RunIfChild() {
	if os.Getenv(childVariable) != "" {
		os.Exit(cli.Main())
	}
}
