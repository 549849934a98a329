package main

import (
	"archive/tar"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// compile builds an empty program.
func compile(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600))
	cmd := exec.CommandContext(t.Context(), "go", "build", "-o", "program", "main.go")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return filepath.Join(dir, "program")
}

func TestTheSameImageIsWrittenAndPushed(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(server.Listener.Addr().String() + "/vestige:1")
	check(t, err)
	binary, archive := compile(t), filepath.Join(t.TempDir(), "image.tar")
	check(t, run(t.Context(), binary, tag.String(), archive, false))
	check(t, run(t.Context(), binary, tag.String(), "", true))

	written, err := tarball.ImageFromPath(archive, &tag)
	check(t, err)
	check(t, validate.Image(written))
	pushed, err := remote.Image(tag)
	check(t, err)
	id, err := written.ConfigName()
	check(t, err)
	if pushedID, err := pushed.ConfigName(); err != nil || pushedID != id {
		t.Errorf("two builds gave %s and %s (%v)", id, pushedID, err)
	}

	config, err := written.ConfigFile()
	check(t, err)
	files := mutate.Extract(written)
	defer files.Close()
	entry, err := tar.NewReader(files).Next()
	check(t, err)
	if "/"+entry.Name != config.Config.Entrypoint[0] || entry.Mode&0o005 != 0o005 || config.Config.User != "65532:65532" {
		t.Errorf("user %s cannot run %q from %s with mode %o", config.Config.User, config.Config.Entrypoint, entry.Name, entry.Mode)
	}
}

func TestAFileThatIsNoGoProgramIsRefused(t *testing.T) {
	err := run(t.Context(), "main.go", "vestige:dev", filepath.Join(t.TempDir(), "image.tar"), false)
	if err == nil || !strings.Contains(err.Error(), "main.go") {
		t.Errorf("got %v", err)
	}
}
