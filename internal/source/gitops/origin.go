package gitops

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// origin is a file or folder, and where it is kept: in a published chart, an image, a git repository or at a URL.
type origin struct {
	Repository, Chart, Version string
	// Image is the tag or digest, with its separator.
	Image     string
	Git       bool
	URL       string
	PlainHTTP bool
	// Path leads from the top of any of them.
	Path string
	// files is set if it is this repository.
	files fs.FS
}

func (o origin) at(name string) origin {
	o.Path = name
	return o
}

// name is that of the chart or folder.
func (o origin) name() string {
	if o.Git {
		return path.Base(o.Path)
	}
	return cmp.Or(o.Chart, path.Base(o.Repository))
}

func isRange(version string) bool {
	return strings.ContainsAny(version, "<>=~^*| ") || strings.HasSuffix(strings.ToLower(version), ".x")
}

// part is one chart or folder that a revision deploys.
type part struct {
	From                   origin
	ReleaseName, Namespace string
	SkipSchema             bool
	Layers                 []layer
	Kustomize              kustomizeOptions
	Directory              directoryOptions
	// Defaults, if there are any, take the place of the chart's values.yaml.
	Defaults []layer
	// Content stands for what a folder of this repository holds.
	Content string
	// line chooses the version.
	line object.Position
	// built is set for a folder of this repository that is no chart.
	built *history.Release
}

func (r *Revision) addGap(what, why, sealed string) {
	r.gaps = append(r.gaps, gap{Unread: finding.Unread{What: what, Why: why}, sealed: sealed})
}

// isRemote reports whether a URL is one that this clone is fetched from, by whichever protocol.
func (r *Repository) isRemote(address string) bool {
	return slices.ContainsFunc(r.remotes, func(remote string) bool { return plainAddress(remote) == plainAddress(address) })
}

func plainAddress(address string) string {
	if parsed, err := url.Parse(address); err == nil && parsed.Scheme != "" && parsed.Opaque == "" {
		address = parsed.Hostname() + parsed.Path
	} else if _, rest, ok := strings.Cut(address, "@"); ok {
		address = strings.Replace(rest, ":", "/", 1)
	}
	return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(address), "/"), ".git")
}

// gitOrigin tells this repository from others. A fork or a mirror has another URL, so a branch that has the
// path counts too. Whatever branch is named is taken to be the one whose commits are being followed.
func (s *snapshot) gitOrigin(address, revision, name string) origin {
	other := origin{Git: true, Repository: address, Version: revision, Path: name}
	isKnown := address == "" || s.repository.isRemote(address)
	if tagged := s.repository.tag(revision); tagged != nil && (isKnown || name != "." && exists(tagged.Files, name)) {
		return origin{Git: true, Version: revision, Path: name, files: tagged.Files}
	}
	_, isPinned := history.ParseVersion(revision)
	const hashLength = 40
	if isPinned || isRange(revision) || len(revision) == hashLength || !isKnown && (name == "." || !exists(s.fsys, name)) {
		return other
	}
	return origin{Git: true, Path: name, files: s.fsys}
}

// weigh notes what a folder of this repository holds, so that a change to it is a revision.
// By default Flux takes a chart anew only when its version changes.
func (s *snapshot) weigh(r *Revision, p *part, byVersion bool) (err error) {
	if p.From.files == nil {
		return nil
	}
	t := s.repository.reader.Tree(s.ctx, mediumAt(notingFS{p.From.files, r.reads}, p.From.Path))
	sum := sha256.New()
	switch _, version := chart.Identify(t); {
	case !t.Exists("."):
		return history.Broken(fmt.Errorf("%s: the repository has no %s", p.line, p.From.Path))
	case !chart.Is(t):
		if p.built, err = s.repository.manifests(s.ctx, t, p); err != nil {
			return err
		}
		fmt.Fprint(sum, finding.Text(history.Objects(p.built.Manifests)))
	case byVersion:
		fmt.Fprint(sum, version)
	default:
		texts, err := chartTexts(t, 0)
		if err != nil {
			return err
		}
		sum.Write(bytes.Join(texts, []byte{0}))
	}
	p.Content = fmt.Sprintf("%x", sum.Sum(nil))
	return nil
}

// chartTexts returns a chart's files with their names, and those of the neighbours that it depends on.
// It leaves out what a checkout may have and a commit lack: downloaded archives, and carriage returns.
func chartTexts(t tree.Tree, depth int) (texts [][]byte, err error) {
	err = fs.WalkDir(t.FS, t.Path("."), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && entry.Name() == ".git" {
			return cmp.Or(err, fs.SkipDir)
		}
		if entry.Type().IsRegular() && path.Ext(name) != ".tgz" && !tree.IsDocument(name) {
			data, err := tree.Tree{FS: t.FS}.ReadFile(name)
			texts = append(texts, []byte(strings.TrimPrefix(name, t.Path("."))), bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")))
			return err
		}
		return nil
	})
	var metadata struct{ Dependencies []struct{ Repository string } }
	data, _ := t.ReadFile("Chart.yaml")
	// Loading the chart says what is wrong with it.
	_ = yaml.Unmarshal(data, &metadata)
	const deepest = 3
	for _, d := range metadata.Dependencies {
		if dir, ok := strings.CutPrefix(d.Repository, "file://"); ok && depth < deepest && t.Exists(dir) {
			more, fault := chartTexts(tree.Tree{FS: t.FS, Root: t.Path(dir)}, depth+1)
			texts, err = append(texts, more...), errors.Join(err, fault)
		}
	}
	return texts, err
}
