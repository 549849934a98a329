// Package tree is the files of one release, whatever medium they came from.
package tree

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
)

// Tree is a release before its format is read.
type Tree struct {
	// FS holds the release, and lets nothing reach outside its root.
	FS fs.FS
	// Root is the release's folder in FS; "" is the top. It lies deeper where a
	// chart or kustomization may refer to its neighbours.
	Root string
	// Name and Origin are the release's name and where it came from, for messages.
	Name, Origin string
	// Cache is shared by all the releases of a run.
	Cache *manifest.Cache
}

// Path returns the path in FS of a file named relative to the release.
func (t Tree) Path(name string) string { return path.Join(cmp.Or(t.Root, "."), name) }

// Exists reports whether the release has a file or folder of that name.
func (t Tree) Exists(name string) bool {
	_, err := fs.Stat(t.FS, t.Path(name))
	return err == nil
}

// ReadFile reads one file, up to the limit for manifests.
func (t Tree) ReadFile(name string) ([]byte, error) {
	info, err := fs.Stat(t.FS, t.Path(name))
	if err != nil {
		return nil, Fault(name, err)
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: not a regular file", name)
	}
	if info.Size() > manifest.MaxFileSize {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB per manifest file; split it", name, manifest.MaxFileSize>>20)
	}
	file, err := t.FS.Open(t.Path(name))
	if err != nil {
		return nil, Fault(name, err)
	}
	defer file.Close()
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, Fault(name, err)
	}
	return data, nil
}

// ReadJSON decodes one file of a tree.
func ReadJSON[T any](t Tree, name string, into *T) error {
	data, err := t.ReadFile(name)
	if err != nil {
		return err
	}
	data = manifest.UTF8(data)
	if err := json.Unmarshal(data, into); err != nil {
		return manifest.JSONFault(name, "the JSON expected here", data, err)
	}
	return nil
}

// Fault words a file system's error with the file's name in the release.
func Fault(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// LinkFault is Fault for a symbolic link that cannot be followed.
func LinkFault(name string, err error) error {
	return fmt.Errorf("%w; a link must lead to something inside the source, so give a folder that holds both, and the release's with --path", Fault(name, err))
}

// IsDocument picks out the files that releases often link to from further up their repository, and that nothing applies.
func IsDocument(name string) bool { return path.Ext(name) == ".md" || path.Base(name) == "LICENSE" }

// Release starts the release that the tree holds.
func (t Tree) Release(format history.Format) *history.Release {
	return &history.Release{Name: t.Name, Origin: t.Origin, Format: format}
}

// Add parses one file's text and adds its objects and warnings to the release.
func (t Tree) Add(release *history.Release, name string, data []byte, role history.Role) error {
	file, err := t.Cache.Parse(name, data)
	if err != nil {
		return err
	}
	if file.Skipped {
		skip(release, name, file.Unread...)
	} else {
		release.Unread = append(release.Unread, file.Unread...)
	}
	release.Warnings = append(release.Warnings, file.Warnings...)
	for _, doc := range file.Docs {
		AddDoc(release, doc, role)
	}
	return nil
}

// AddFile reads one file into the release, unless it is not named like a manifest.
func (t Tree) AddFile(release *history.Release, name string, role history.Role) error {
	if !manifest.HasExtension(name) {
		t.addOther(release, name)
		return nil
	}
	data, err := t.ReadFile(name)
	if err != nil {
		return err
	}
	if len(data) == 0 && release.Format == history.Plain {
		skipAsUnread(release, name, manifest.Empty)
		return nil
	}
	return t.Add(release, name, data, role)
}

// CheckDepth ends a loop of symbolic links, given how many folders lie above this one.
func CheckDepth(dir string, depth int) error {
	const limit = 32
	if depth > limit {
		return fmt.Errorf("%s: folders nest more than %d deep; is there a loop of links?", dir, limit)
	}
	return nil
}

// AddDir reads every file under a folder into the release, in name order,
// leaving out hidden files and folders.
func (t Tree) AddDir(release *history.Release, dir string, role history.Role) error {
	return t.addDir(release, dir, role, 0)
}

func (t Tree) addDir(release *history.Release, dir string, role history.Role, depth int) error {
	if err := CheckDepth(dir, depth); err != nil {
		return err
	}
	entries, err := fs.ReadDir(t.FS, t.Path(dir))
	if err != nil {
		return Fault(dir, err)
	}
	for _, entry := range entries {
		if entry.Name()[0] == '.' {
			continue
		}
		name, isDir := path.Join(dir, entry.Name()), entry.IsDir()
		if entry.Type()&fs.ModeSymlink != 0 {
			info, err := fs.Stat(t.FS, t.Path(name))
			if err != nil && !IsDocument(name) {
				return LinkFault(name, err)
			}
			isDir = err == nil && info.IsDir()
		}
		if isDir {
			err = t.addDir(release, name, role, depth+1)
		} else {
			err = t.AddFile(release, name, role)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
