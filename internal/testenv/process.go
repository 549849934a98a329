//go:build unix

package testenv

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"
)

// Vestige builds the command into a folder of its own and returns its path.
func Vestige(t testing.TB) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "vestige")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", binary, filepath.Join(Root(), "cmd", "vestige")).CombinedOutput(); err != nil {
		t.Fatalf("building vestige: %v\n%s", err, out)
	}
	return binary
}

// Usage is what one run of a program took.
type Usage struct {
	Wall   time.Duration
	PeakMB float64
}

// Measure runs a program, which must exit with 0 or 1, and discards its output.
func Measure(t testing.TB, program string, args ...string) Usage {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil && cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	usage := Usage{time.Since(start), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024}
	if runtime.GOOS == "darwin" {
		usage.PeakMB /= 1024 // bytes there, kilobytes on Linux
	}
	return usage
}

// Median calls run several times and returns the call of median wall time.
func Median(times int, run func() Usage) Usage {
	usages := make([]Usage, times)
	for i := range usages {
		usages[i] = run()
	}
	slices.SortFunc(usages, func(a, b Usage) int { return int(a.Wall - b.Wall) })
	return usages[times/2]
}
