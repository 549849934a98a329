package main

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/testenv"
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

func TestBothHelmsInstallAnArchive(t *testing.T) {
	archive, err := tarArchive([]entry{
		{name: "plugin.yaml", data: helmPlugin("v1.2.3", platform{os: "linux"}), mode: 0o644},
		{name: "vestige", data: []byte("#!/bin/sh\necho \"$HELM_PLUGIN_NAME $HELM_NAMESPACE ${HELM_CONTENT_CACHE:+4} $*\"\n"), mode: 0o755},
	})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive) }))
	defer server.Close()
	for helm, c := range map[string]struct{ flags, want string }{
		"helm3": {"", "vestige shop  upgrade web ./chart -f a.yaml\n"},
		"helm":  {" --verify=false", "vestige shop 4 upgrade web ./chart -f a.yaml\n"},
	} {
		home := filepath.Join(t.TempDir(), "a home")
		var out []byte
		for _, args := range []string{"plugin install " + server.URL + "/vestige_v1.2.3_linux_amd64.tar.gz" + c.flags, "vestige upgrade web ./chart -n shop -f a.yaml"} {
			cmd := exec.CommandContext(t.Context(), testenv.Binary(t, helm), strings.Fields(args)...)
			cmd.Env = []string{"HOME=" + home}
			if out, err = cmd.CombinedOutput(); err != nil {
				t.Fatalf("%s %s: %v\n%s", helm, args, err, out)
			}
		}
		if string(out) != c.want {
			t.Errorf("%s ran the plugin with %q, want %q", helm, out, c.want)
		}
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
