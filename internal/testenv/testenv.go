// Package testenv finds what tests need outside the code: shared data and real binaries.
package testenv

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Root returns the repository's root.
func Root() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}

// SharedDir returns the folder of the test data that is kept outside the repository. It may be absent.
func SharedDir() string {
	dir := cmp.Or(os.Getenv("VESTIGE_SHARED"), filepath.Join("..", "shared"))
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(Root(), dir)
}

// Shared returns a path in SharedDir, and skips the test if that folder is absent.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	dir := SharedDir()
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("no shared test data at %s; set VESTIGE_SHARED", dir)
	}
	return filepath.Join(append([]string{dir}, elem...)...)
}

// BinDir returns the folder that `make tools` fills.
func BinDir() string { return filepath.Join(Root(), ".tools", "bin") }

// Binary returns the path of a real tool, such as kubectl, helm or helm3.
func Binary(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(BinDir(), name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is missing; run `make tools`", path)
	}
	return path
}

// Docs parses YAML written in a test.
func Docs(t testing.TB, text string) []manifest.Doc {
	t.Helper()
	file, err := manifest.Parse("test.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if len(file.Docs) == 0 {
		t.Fatal("the text holds no object")
	}
	return file.Docs
}

// Object parses the first object in text.
func Object(t testing.TB, text string) object.Object {
	t.Helper()
	return Docs(t, text)[0].Object
}

// Set parses every object in text.
func Set(t testing.TB, text string) object.Set {
	t.Helper()
	set := object.Set{}
	for _, doc := range Docs(t, text) {
		set[doc.Object.ID()] = doc.Object
	}
	return set
}
