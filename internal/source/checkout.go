package source

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/medium"
)

// nameCheckout makes a clean checkout of a tag that release. Compared with itself, it could never fail.
func (l *loader) nameCheckout(entries []medium.Entry, releases []*history.Release) []*history.Release {
	n := len(releases)
	if n < 2 || !releases[n-1].WorkingTree || !entries[n-2].CheckedOut || l.Until == history.WorkingTreeName {
		return releases
	}
	tag, working := releases[n-2], releases[n-1]
	sameObject := func(a, b history.Manifest) bool { return object.Equal(a.Object, b.Object) }
	if tag.Format != working.Format || !slices.EqualFunc(tag.Manifests, working.Manifests, sameObject) || !chart.Same(tag, working) {
		return releases
	}
	working.Name, working.Date = tag.Name, tag.Date
	return slices.Delete(releases, n-2, n-1)
}
