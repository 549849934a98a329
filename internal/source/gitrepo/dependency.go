package gitrepo

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// Dependency returns the archive of a chart that some tag holds, or nil: a neighbour
// under a tag named for it, or a copy in charts/ of one of the releases.
func (r *Repository) Dependency(ctx context.Context, d chart.Dependency) []byte {
	named := slices.DeleteFunc(r.candidates(), func(tag ref) bool {
		v, _ := history.ParseVersion(tag.name)
		return withoutCommonWords(path.Base(medium.SeriesOf(tag.name))) != withoutCommonWords(d.Name) || !d.Fits(strings.TrimPrefix(tag.name, v.Prefix))
	})
	tags, _ := (&survey{Repository: r}).resolve(ctx, named)
	for _, tag := range slices.Backward(slices.Concat(r.listed, tags)) {
		at := tree.Tree{FS: tag.files, Root: r.Paths[0]}
		if tag.path != "" {
			at.Root = tag.path
		}
		if archive := chart.Nearby(at, d); archive != nil || ctx.Err() != nil {
			return archive
		}
	}
	return nil
}
