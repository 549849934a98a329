package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestVersionsFitKrew(t *testing.T) {
	for given, want := range map[string]string{
		"v1.2.3":              "v1.2.3",
		"1.2.3":               "v1.2.3",
		"v1.2.3-4-gabc-dirty": "v1.2.3-4-gabc-dirty",
		"0123456":             "v0.0.0-g0123456",
		"":                    "v0.0.0",
	} {
		if got := semantic(given); got != want {
			t.Errorf("%q becomes %q, want %q", given, got, want)
		}
	}
}

func TestAZipHoldsBothNamesInFull(t *testing.T) {
	packed, err := zipArchive([]entry{{name: "a.exe", data: []byte("code")}, {name: "b.exe", data: []byte("code"), sameAs: "a.exe"}})
	if err != nil {
		t.Fatal(err)
	}
	files, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		t.Fatal(err)
	}
	if data, err := fs.ReadFile(files, "b.exe"); string(data) != "code" {
		t.Errorf("the second name holds %q (%v)", data, err)
	}
}

func TestKrewIsToldOfEachArchive(t *testing.T) {
	text, err := krewManifest("v1.0.0", "https://example.com/v1/", []platform{{os: "windows", arch: "amd64", file: "w.zip", sha256: "abc"}})
	var plugin krewPlugin
	if err == nil {
		err = yaml.UnmarshalStrict(text, &plugin)
	}
	if err != nil {
		t.Fatal(err)
	}
	got := plugin.Spec.Platforms[0]
	if got.URI != "https://example.com/v1/w.zip" || got.SHA256 != "abc" || got.Bin != "vestige.exe" || got.Selector.MatchLabels["os"] != "windows" {
		t.Errorf("the manifest is:\n%s", text)
	}
}

func TestAModuleWithoutALicenceIsNotShipped(t *testing.T) {
	for file, shipped := range map[string]bool{"LICENSE.txt": true, "UNLICENSE": true, "license.go": false, "README.md": false} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, file), []byte("the terms"), 0o644); err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		err := writeLicences(&out, "example.com/m", dir)
		if (err == nil) != shipped || strings.Contains(out.String(), "the terms") != shipped {
			t.Errorf("with only %s: error %v, text %q", file, err, &out)
		}
	}
}
