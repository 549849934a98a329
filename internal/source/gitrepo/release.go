package gitrepo

import (
	"io/fs"
	"strings"
	"time"

	gitobject "github.com/go-git/go-git/v5/plumbing/object"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/tree"
	"github.com/vestige-k8s/vestige/internal/sys/vfs"
)

// release is a ref with its files.
type release struct {
	ref
	commit *gitobject.Commit
	files  fs.FS
	// path is where the release is in files; "" if it is not there.
	path string

	identified              bool
	chartName, chartVersion string
}

func (r *release) date() time.Time { return r.commit.Committer.When }

// chart returns the name and version of the chart at the release's path, if it is one.
func (r *release) chart() (name, version string) {
	if r.path != "" && !r.identified {
		r.identified = true
		r.chartName, r.chartVersion = chart.Identify(tree.Tree{FS: r.files, Root: r.path})
	}
	return r.chartName, r.chartVersion
}

// agrees reports whether the tag bears the version of the chart in it.
func (r *release) agrees() bool {
	_, version := r.chart()
	return version != "" && strings.Trim(version, "v0.") != "" && history.CompareNames(version, r.name) == 0
}

// state is equal for two tags that release the same thing: the chart's version if that is kept up, else the hash of the files.
func (r *release) state() string {
	if _, version := r.chart(); !isPlaceholder(version) {
		return version
	}
	at := r.files.(vfs.FS).Root
	for name := range strings.SplitSeq(r.path, "/") {
		if children, _ := at.Children(); children[name] != nil {
			at = children[name]
		}
	}
	return at.(*node).hash.String()
}

func names(releases []*release) []string {
	list := make([]string, len(releases))
	for i, r := range releases {
		list[i] = r.name
	}
	return list
}
