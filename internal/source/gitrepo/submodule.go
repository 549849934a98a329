package gitrepo

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sys/vfs"
)

const fetchSubmodules = "git submodule update --init --recursive"

func openSubmodules(gitDirs []string) []*store {
	var stores []*store
	for _, gitDir := range gitDirs {
		// A submodule's name may hold slashes.
		_ = filepath.WalkDir(filepath.Join(gitDir, "modules"), func(dir string, _ fs.DirEntry, _ error) error {
			if !IsBare(dir) {
				return nil
			}
			stores = append(stores, openStore(dir))
			return fs.SkipDir
		})
	}
	return stores
}

// submodule returns the top of a submodule's commit, from whichever store holds it.
func (s *store) submodule(hash plumbing.Hash) (map[string]vfs.Node, error) {
	for _, submodule := range s.submodules() {
		if commit, _ := submodule.commit(hash); commit != nil {
			return submodule.files(commit.TreeHash).Root.Children()
		}
	}
	return nil, fmt.Errorf("a git submodule whose commit %.12s is not here; in a full clone of the repository, run '%s' at this release", hash, fetchSubmodules)
}

// AbsentSubmodules names each submodule under a folder on disk that is not checked out, and so looks like an empty folder.
func AbsentSubmodules(dir string) []manifest.Error {
	top, inside := locate(dir)
	if top == "" {
		return nil
	}
	var warnings []manifest.Error
	for _, submodule := range readConfig(filepath.Join(top, ".gitmodules")).Section("submodule").Subsections {
		path := submodule.Option("path")
		name, isUnder := strings.CutPrefix(path, inside+"/")
		if entries, err := os.ReadDir(filepath.Join(top, path)); (isUnder || inside == ".") && err == nil && len(entries) == 0 {
			warnings = append(warnings, manifest.Error{Position: object.Position{File: name},
				Cause: "a git submodule that is not checked out, so its files were not read; run: " + fetchSubmodules})
		}
	}
	return warnings
}
