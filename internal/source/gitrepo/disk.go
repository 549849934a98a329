package gitrepo

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/directory"
	"github.com/vestige-k8s/vestige/internal/source/medium"
)

// AsWorkingTree marks an entry on disk as the unreleased state. In a repository it
// may then refer to any file of the working tree, as a tag may to any of its own.
func AsWorkingTree(entry medium.Entry) medium.Entry {
	entry.Name, entry.WorkingTree = history.WorkingTreeName, true
	entry.RepoPath = PathInRepository(entry.Dir)
	return WithNeighbours(entry)
}

// WithNeighbours lets an entry on disk refer to any file of the working tree that holds it, if one does.
func WithNeighbours(entry medium.Entry) medium.Entry {
	if top, inside := locate(entry.Origin); top != "" {
		entry.Open = directory.Opener(top, inside)
	}
	return entry
}

// PathInRepository returns a path from the top of the working tree that holds it, or "" if none does.
func PathInRepository(path string) string {
	_, inside := locate(path)
	return inside
}

// Checkout returns the files of the working tree that holds the current folder, or else those of that folder.
func Checkout() fs.FS {
	top, _ := locate(".")
	return os.DirFS(cmp.Or(top, "."))
}

func locate(path string) (top, inside string) {
	absolute, err := filepath.Abs(path)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	if err != nil {
		return "", ""
	}
	for top = absolute; gitDirOf(top) == ""; top = filepath.Dir(top) {
		if top == filepath.Dir(top) {
			return "", ""
		}
	}
	inside, _ = filepath.Rel(top, absolute)
	return top, filepath.ToSlash(inside)
}

// gitDirOf returns the git directory of a working tree's top folder, or "".
func gitDirOf(top string) string {
	dotGit := filepath.Join(top, ".git")
	if text, err := os.ReadFile(dotGit); err == nil && bytes.HasPrefix(text, []byte("gitdir:")) {
		// If it is gone, opening it says so.
		return resolve(top, string(text[len("gitdir:"):]))
	}
	if !isGitDir(dotGit) {
		return ""
	}
	return dotGit
}

// IsBare reports whether a folder is itself a repository's store, with no files checked out.
func IsBare(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "objects"))
	return err == nil && isGitDir(dir)
}

func isGitDir(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "HEAD"))
	return err == nil
}

func resolve(base, path string) string {
	path = strings.TrimSpace(path)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}

// commonDir returns the git directory that a linked working tree shares with the main one.
func commonDir(gitDir string) string {
	if common, err := os.ReadFile(filepath.Join(gitDir, "commondir")); err == nil {
		return resolve(gitDir, string(common))
	}
	return gitDir
}

// readConfig reads as much of a file in git's configuration format as it can.
func readConfig(path string) *config.Config {
	settings := config.New()
	data, _ := os.ReadFile(path)
	_ = config.NewDecoder(bytes.NewReader(data)).Decode(settings)
	return settings
}

// checkReadable refuses a git directory that would otherwise seem to lack its tags or objects.
func checkReadable(gitDir string) error {
	switch extensions := readConfig(filepath.Join(commonDir(gitDir), "config")).Section("extensions"); {
	case !isGitDir(gitDir):
		return errors.New("its .git names " + gitDir + ", which is not there; in a container, mount that too, or use --no-git")
	case extensions.Option("objectformat") == "sha256":
		return errors.New("its objects are named by SHA-256, which vestige cannot read; save each release with 'git archive', and give those files")
	case extensions.Option("refstorage") == "reftable":
		return errors.New("its refs are in the reftable format, which vestige cannot read; run: git refs migrate --ref-format=files")
	}
	return nil
}
