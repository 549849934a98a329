package medium

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// CheckPaths makes sure that several values of --path are places of one thing that moved. Of each release only the
// first that exists is read, so one that is never read and holds manifests is an error, and any other that is passed over a notice.
func CheckPaths(paths []string, releases []tree.Tree) (notices []string, err error) {
	if len(paths) < 2 {
		return nil, nil
	}
	read, passedOver, beside := map[string]bool{}, map[string][]string{}, map[string]string{}
	for _, release := range releases {
		first, _ := FirstOf(release.FS, release.Path("."), paths)
		read[first] = true
		for _, other := range paths {
			if first != "" && !Within(first, other) && !Within(other, first) && holdsManifests(release, other) {
				passedOver[other], beside[other] = append(passedOver[other], release.Name), first
			}
		}
	}
	for _, name := range paths {
		switch in := slices.Compact(passedOver[name]); {
		case len(in) > 0 && !read[name]:
			return nil, fmt.Errorf("--path %s is no old place of %s: it lies beside it in %s, and would never be read\n"+
				"If it holds the assets that an operator applies, give it as --operands %[1]s; otherwise replay it by itself", name, beside[name], Brief(in))
		case len(in) > 0:
			notices = append(notices, fmt.Sprintf("Not read, as %s is there too: %s in %s. If it holds an operator's assets, give it with --operands.", beside[name], name, Brief(in)))
		case !read[name]:
			notices = append(notices, fmt.Sprintf("No release is read from --path %s.", name))
		}
	}
	return notices, nil
}

// Within reports whether a path is a folder, or lies under it.
func Within(name, dir string) bool { return dir == "." || strings.HasPrefix(name+"/", dir+"/") }

func holdsManifests(release tree.Tree, name string) (found bool) {
	_ = fs.WalkDir(release.FS, release.Path(name), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && manifest.HasExtension(path.Base(name)) {
			found = true
			return fs.SkipAll
		}
		return nil
	})
	return found
}
