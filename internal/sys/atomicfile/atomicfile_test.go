package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	if err := Write(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	broken := errors.New("broken")
	if err := Copy(path, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken)), 0o600); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	data, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(dir); string(data) != "old" || len(entries) != 1 {
		t.Errorf("the file holds %q, among %d files", data, len(entries))
	}
}

func TestALinkStaysALink(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	if err := errors.Join(Write(target, nil, 0o644), os.Symlink(target, link), Write(link, []byte("new"), 0o600)); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(target)
	if info, _ := os.Stat(target); string(data) != "new" || info.Mode().Perm() != 0o600 {
		t.Errorf("the target holds %q with mode %v", data, info.Mode())
	}
}
