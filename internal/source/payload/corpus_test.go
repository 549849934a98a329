package payload

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/tree"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

func TestLoadsEveryCorpusRelease(t *testing.T) {
	dirs, _ := filepath.Glob(testenv.Shared(t, "corpus", "openshift*", "4.*"))
	if len(dirs) == 0 {
		t.Fatal("the corpus has no OpenShift release")
	}
	cache := new(manifest.Cache)
	for _, dir := range dirs {
		files := tree.Tree{FS: os.DirFS(dir), Name: filepath.Base(dir), Cache: cache}
		release, err := Load(files, Options{})
		if err != nil {
			t.Fatalf("%s: %v", dir, err)
		}
		if !Is(files) || len(release.Manifests) == 0 || release.Previous == nil || release.SkippedFiles > 0 {
			t.Errorf("%s: %d manifests, %d files skipped, previous %v", dir, len(release.Manifests), release.SkippedFiles, release.Previous)
		}
	}
}
