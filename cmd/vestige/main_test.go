package main

import (
	"os"
	"os/exec"
	"testing"
)

// The image has a read-only root and no home or temporary folder, so no linked package may need one to start.
func TestStartsWhereNothingIsWritable(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	// This test's program links all that the real one does.
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^$")
	cmd.Env = []string{"HOME=" + self, "TMPDIR=" + self}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}
