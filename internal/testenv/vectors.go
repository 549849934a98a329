package testenv

import (
	"archive/zip"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func testdata(name string) string {
	return filepath.Join(Root(), "internal", "testenv", "testdata", name)
}

// Vectors returns a file of recorded answers from this package's testdata, decompressed.
func Vectors(t testing.TB, name string) []byte {
	t.Helper()
	file, err := os.Open(testdata(name + ".gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// UpgradeScenarios unpacks the recorded upgrades, and returns the path of each one's expected.json.
func UpgradeScenarios(t testing.TB) []string {
	t.Helper()
	packed, err := zip.OpenReader(testdata("upgrades.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer packed.Close()
	dir := t.TempDir()
	if err := os.CopyFS(dir, packed); err != nil {
		t.Fatal(err)
	}
	paths, _ := filepath.Glob(filepath.Join(dir, "*", "expected.json"))
	if len(paths) == 0 {
		t.Fatal("there are no scenarios")
	}
	return paths
}
