package source

import (
	"context"
	"path"
	"strings"

	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/image"
)

// dependency returns the archive of a chart that another needs. Its repository has the
// last word on what that is; if it cannot be asked, a copy near the chart will do.
func (l *loader) dependency(ctx context.Context, d chart.Dependency) ([]byte, error) {
	return l.dependencies.Get(d, func() ([]byte, error) {
		tgz, err := l.downloadDependency(ctx, d)
		if err == nil {
			return tgz, nil
		}
		if tgz := l.nearbyDependency(ctx, d); tgz != nil {
			return tgz, nil
		}
		return nil, err
	})
}

func (l *loader) downloadDependency(ctx context.Context, d chart.Dependency) ([]byte, error) {
	if repository, ok := strings.CutPrefix(d.Repository, "oci://"); ok {
		return image.Dependency(ctx, l.registry, path.Join(repository, d.Name), d.Version)
	}
	return l.charts.Dependency(ctx, d.Repository, d.Name, d.Version)
}

// nearbyDependency looks in the working tree, and then in the tags.
func (l *loader) nearbyDependency(ctx context.Context, d chart.Dependency) []byte {
	if l.workingTree != nil {
		if files, err := l.workingTree.Open(ctx); err == nil {
			defer files.Free()
			if tgz := chart.Nearby(files.Tree(), d); tgz != nil {
				return tgz
			}
		}
	}
	if l.git == nil {
		return nil
	}
	return l.git.Dependency(ctx, d)
}
