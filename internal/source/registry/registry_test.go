package registry

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	memory "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/vestige-k8s/vestige/internal/source/fetch"
)

func TestConfigOfAnImageForSeveralPlatforms(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(memory.New(memory.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	var index v1.ImageIndex = empty.Index
	for _, architecture := range []string{"arm64", "amd64"} {
		image, _ := mutate.Config(empty.Image, v1.Config{User: architecture})
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}})
	}
	tag, _ := name.NewTag(strings.TrimPrefix(server.URL, "http://") + "/app:1")
	if err := remote.WriteIndex(tag, index); err != nil {
		t.Fatal(err)
	}
	config, err := New(fetch.New(fetch.Options{CacheDir: t.TempDir()}), Options{}).Config(t.Context(), tag.String())
	if err != nil || config.Config.User != "amd64" {
		t.Errorf("config = %+v, %v", config, err)
	}
}

func TestADockerHubLoginIsFoundUnderAnyOfItsNames(t *testing.T) {
	for _, stored := range []string{"https://index.docker.io/v1/", "registry-1.docker.io", "docker.io"} {
		file := filepath.Join(t.TempDir(), "config.json")
		if err := os.WriteFile(file, []byte(`{"auths": {"`+stored+`": {"username": "reader", "password": "example"}}}`), 0o600); err != nil {
			t.Fatal(err)
		}
		for host, want := range map[string]bool{"registry-1.docker.io": true, "docker.io": true, "registry.example": false} {
			repository, _ := name.NewRepository(host + "/shop/app")
			if login, err := (authFile{path: file}).Resolve(repository); err != nil || (login != authn.Anonymous) != want {
				t.Errorf("stored as %s, the login for %s is %v, %v", stored, host, login, err)
			}
		}
	}
}
