package payload

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

func FuzzReadAssets(f *testing.F) {
	f.Add("apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n")
	f.Add("kind: Service\nmetadata:\n  name: a\n{{ if .X }}\n")
	f.Fuzz(func(t *testing.T, text string) {
		var assets history.Release
		if ReadAssets(&assets, tree.Tree{FS: fstest.MapFS{"assets/a.yaml": {Data: []byte(text)}}}, "assets") != nil {
			return
		}
		for _, m := range assets.Manifests {
			if m.Role != history.Operand || strings.Contains(m.Object.Name(), "${") {
				t.Errorf("%s is taken for a whole object", m.Object.ID())
			}
		}
	})
}

func FuzzDockerfile(f *testing.F) {
	f.Add("COPY manifests /manifests\nCOPY --from=builder /go/src/a/b/c/vendor/*.yaml \\\n manifests/\n")
	f.Fuzz(func(t *testing.T, text string) {
		repository := fstest.MapFS{"Dockerfile": {Data: []byte(text)}, "manifests/a.yaml": {}, "vendor/b.yaml": {}}
		files, _ := copiedBeside(tree.Tree{FS: repository, Root: "manifests"})
		for _, name := range files {
			if name != "../vendor/b.yaml" {
				t.Errorf("it copies %s", name)
			}
		}
	})
}
