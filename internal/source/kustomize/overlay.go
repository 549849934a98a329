package kustomize

import (
	"bytes"
	"encoding/json"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
	"github.com/vestige-k8s/vestige/internal/sys/archive"
)

// OverlayFile is the file of a position that lies in an overlay itself.
const OverlayFile = "(overlay)"

const overlayMount = "/overlay"

// LoadOverlay builds a kustomization that is in no file, as Flux and Argo CD make one of their settings.
// Its resources and components are paths from the tree's root. As in Flux, a kustomization may read files above its own folder.
func LoadOverlay(t tree.Tree, remote Remote, k types.Kustomization) (*history.Release, error) {
	k.Resources, k.Components = slices.Clone(k.Resources), slices.Clone(k.Components)
	for _, names := range [...][]string{k.Resources, k.Components} {
		for i, name := range names {
			names[i] = path.Join("..", localMount, t.Path(name))
		}
	}
	text, err := json.Marshal(k)
	if err != nil {
		return nil, err
	}
	overlay := archive.NewFS()
	defer overlay.Close()
	if err := overlay.Add(archive.Entry{Name: "kustomization.yaml", Size: int64(len(text))}, bytes.NewReader(text)); err != nil {
		return nil, err
	}
	return loadWith(t, remote, &mount{Files: medium.Files{FS: overlay}})
}
