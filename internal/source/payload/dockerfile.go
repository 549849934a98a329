package payload

import (
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// inBuilder is where a build stage has the repository.
var inBuilder = regexp.MustCompile(`^/go/src/[^/]+/[^/]+/[^/]+/`)

// copiedBeside returns the files that an operator's image gets in /manifests beside those of the tree, such as
// vendored CRDs, named from the tree's root. They are part of the payload, and would look dropped once they move there.
// Absent are the patterns that match nothing, as in a checkout without vendor/.
func copiedBeside(t tree.Tree) (files, absent []string) {
	top, root := tree.Tree{FS: t.FS}, t.Path(".")
	dockerfiles, _ := fs.Glob(t.FS, "Dockerfile*")
	// A release is built from Dockerfile.rhel7 or Dockerfile.ocp where there is one.
	for _, name := range slices.Backward(dockerfiles) {
		data, _ := top.ReadFile(name)
		files, absent = copiedToManifests(t.FS, string(manifest.UTF8(data)))
		isOwn := func(file string) bool { return path.Dir(file) == root }
		if !slices.ContainsFunc(files, isOwn) {
			continue
		}
		return relativeTo(root, slices.DeleteFunc(files, isOwn)), relativeTo(root, absent)
	}
	return nil, nil
}

func relativeTo(root string, names []string) []string {
	for i, name := range names {
		relative, _ := filepath.Rel(root, name)
		names[i] = filepath.ToSlash(relative)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// copiedToManifests lists the manifests that the COPY lines of a Dockerfile take from the repository to /manifests.
func copiedToManifests(repository fs.FS, dockerfile string) (files, absent []string) {
	for line := range strings.Lines(strings.NewReplacer("\\\r\n", " ", "\\\n", " ").Replace(dockerfile)) {
		words := slices.DeleteFunc(strings.Fields(line), func(word string) bool { return strings.HasPrefix(word, "--") })
		if len(words) < 3 || !strings.EqualFold(words[0], "COPY") && !strings.EqualFold(words[0], "ADD") {
			continue
		}
		if to := path.Join("/", words[len(words)-1]); to != "/manifests" && (path.Dir(to) != "/manifests" || !manifest.HasExtension(to)) {
			continue
		}
		for _, from := range words[1 : len(words)-1] {
			from = path.Join(".", inBuilder.ReplaceAllString(from, ""))
			named, _ := fs.Glob(repository, from)
			inside, _ := fs.Glob(repository, from+"/*")
			if len(named) == 0 {
				absent = append(absent, from)
			}
			files = append(files, slices.DeleteFunc(slices.Concat(named, inside), func(name string) bool { return !manifest.HasExtension(name) })...)
		}
	}
	return files, absent
}
