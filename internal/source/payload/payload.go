// Package payload reads an OpenShift release payload as that release's
// cluster-version operator (CVO) does: which files, templated how, selected by what.
package payload

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

const (
	ownDir       = "manifests"
	releaseDir   = "release-manifests"
	operandsDir  = "operands"
	metadataFile = "release-metadata"
	imagesFile   = "image-references"
)

// firstUniqueInFile is the first release that refuses one object twice in a file.
const firstUniqueInFile cvo.Minor = 10

// Is reports whether the tree is a payload: as in a release image, or flat, as
// `oc adm release extract` writes it.
func Is(t tree.Tree) bool {
	return t.Exists(releaseDir) || t.Exists(metadataFile) || t.Exists(imagesFile)
}

// IsComponent reports whether a folder is one operator's part of a payload, by its list of images or by what its manifests say to the CVO.
func IsComponent(t tree.Tree) bool {
	if t.Exists(imagesFile) {
		return true
	}
	entries, _ := fs.ReadDir(t.FS, t.Path("."))
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		if !manifest.HasExtension(entry.Name()) {
			return false
		}
		data, _ := t.ReadFile(entry.Name())
		return bytes.Contains(data, []byte(IncludePrefix)) || bytes.Contains(data, []byte("kind: ClusterOperator"))
	})
}

// Load reads the manifests that a cluster with these options gets. Delete
// manifests and ClusterOperators are among them. A tree whose name is no
// version is named by its release-metadata.
func Load(t tree.Tree, options Options) (*history.Release, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	l := loader{Tree: t, options: options, release: t.Release(history.Payload), dir: dirOf(t)}
	if err := l.readMetadata(); err != nil {
		return nil, err
	}
	var err error
	if l.version, err = cvo.VersionOf(cmp.Or(options.Follows, l.release.Name), options.CVOVersion); err != nil {
		return nil, err
	}
	if err := l.readManifests(); err != nil {
		return nil, err
	}
	if err := selectManifests(l.release, selector{options, l.version, false}); err != nil {
		return nil, err
	}
	return l.release, nil
}

func dirOf(t tree.Tree) string {
	if t.Exists(releaseDir) {
		return releaseDir
	}
	return "."
}

type loader struct {
	tree.Tree
	options Options
	version cvo.Version
	release *history.Release
	// dir holds everyone's manifests and the metadata.
	dir string
}

func (l *loader) readManifests() error {
	if l.dir == releaseDir && l.Exists(ownDir) {
		if err := l.readFlat(ownDir); err != nil {
			return err
		}
	}
	if err := l.readFlat(l.dir); err != nil {
		return err
	}
	if l.dir != releaseDir && l.Path(".") != "." {
		files, absent := copiedBeside(l.Tree)
		for _, pattern := range absent {
			l.release.Partial = append(l.release.Partial, history.PartialAsset{File: pattern, Why: "the Dockerfile copies it to /manifests, but it is not there; a build may make it"})
		}
		for _, name := range files {
			if err := l.readFile(name, false); err != nil {
				return err
			}
		}
	}
	if l.Exists(operandsDir) {
		return l.AddDir(l.release, operandsDir, history.Operand)
	}
	return nil
}

// readFlat reads a folder in byte order of file name, without its subfolders.
func (l *loader) readFlat(dir string) error {
	entries, err := fs.ReadDir(l.FS, l.Path(dir))
	if err != nil {
		return tree.Fault(dir, err)
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch ext := path.Ext(name); {
		case entry.IsDir() || entry.Name() == metadataFile || entry.Name() == imagesFile:
		case ext == ".yaml" || ext == ".yml" || ext == ".json":
			if err := l.readFile(name, dir == ownDir || isOwnFile(entry.Name())); err != nil {
				return err
			}
		default:
			l.release.SkippedFiles++
			if manifest.HasExtension(name) {
				warn(l.release, object.Position{File: name}, "skipped, as the cluster-version operator reads only lower-case .yaml, .yml and .json")
			}
		}
	}
	return nil
}

func (l *loader) readFile(name string, templated bool) error {
	data, err := l.ReadFile(name)
	if err != nil {
		return err
	}
	if templated {
		if data, err = l.render(name, data); err != nil {
			return err
		}
	}
	first := len(l.release.Manifests)
	if err := l.Add(l.release, name, data, history.Regular); err != nil {
		return err
	}
	if added := l.release.Manifests[first:]; len(added) > 1 && l.version.Select >= firstUniqueInFile {
		return checkUnique(added)
	}
	return nil
}

func checkUnique(manifests []history.Manifest) error {
	lines := make(map[object.ID]int, len(manifests))
	for _, m := range manifests {
		id := m.Object.ID()
		if line, seen := lines[id]; seen {
			return &manifest.Error{Position: m.Position, Cause: fmt.Sprintf(
				"%s is also at line %d, which the cluster-version operator refuses from %s on; remove one or move it to another file", id, line, firstUniqueInFile)}
		}
		lines[id] = m.Line
	}
	return nil
}

func warn(release *history.Release, at object.Position, format string, args ...any) {
	at.File = cmp.Or(at.File, release.Name)
	release.Warnings = append(release.Warnings, manifest.Error{Position: at, Cause: fmt.Sprintf(format, args...)})
}
