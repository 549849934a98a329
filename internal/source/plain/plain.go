// Package plain reads a release that is a folder of manifests.
package plain

import (
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// Load reads every manifest under the release's root.
func Load(t tree.Tree) (*history.Release, error) {
	release := t.Release(history.Plain)
	if err := t.AddDir(release, ".", history.Regular); err != nil {
		return nil, err
	}
	return release, nil
}
