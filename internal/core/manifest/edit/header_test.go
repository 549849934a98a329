package edit

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestADiffOfAnOddlyNamedFileIsTextAndApplies(t *testing.T) {
	for _, name := range []string{"web\x1b[31m.yaml", "a\n+++ b.yaml", `say "hi" \.yaml`, "two words.yaml", "\u202egnp.yaml"} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, name), []byte("a: 1\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		diff := Change{Path: name, Before: []byte("a: 1\n"), After: []byte("a: 2\n")}.Diff()
		if strings.ContainsAny(diff, "\x1b\u202e") || strings.Count(diff, "\n") != 5 {
			t.Errorf("the diff is %q", diff)
		}
		apply := exec.Command("git", "apply", "-p0")
		apply.Dir, apply.Stdin = dir, strings.NewReader(diff)
		out, err := apply.CombinedOutput()
		if after, _ := os.ReadFile(filepath.Join(dir, name)); err != nil || string(after) != "a: 2\n" {
			t.Errorf("git apply of %q: %v: %s", diff, err, out)
		}
	}
}
