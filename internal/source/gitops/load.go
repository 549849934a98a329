package gitops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/kustomize"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
	"github.com/vestige-k8s/vestige/internal/sys/parallel"
)

// Load downloads what the revisions deploy, and sets the Release and Values of each, or its Err.
func (r *Repository) Load(ctx context.Context, revisions []*Revision) error {
	const downloads = 8
	return parallel.Each(ctx, downloads, revisions, func(ctx context.Context, revision *Revision) error {
		if revision.Err == nil {
			revision.Err = r.load(ctx, revision)
		}
		return ctx.Err()
	})
}

func (r *Repository) load(ctx context.Context, revision *Revision) error {
	t := &deployment{settings: &revision.Settings, repository: r, ctx: context.WithoutCancel(ctx)}
	for _, p := range revision.parts {
		release, err := r.release(ctx, p)
		if err != nil {
			return fmt.Errorf("%s: %w", p.line, err)
		}
		values, err := r.values(ctx, p, p.Layers)
		if err != nil {
			return err
		}
		defaults, err := r.values(ctx, p, p.Defaults)
		if err == nil && len(p.Defaults) > 0 {
			release, err = chart.WithDefaults(release, defaults)
		}
		if err != nil {
			return err
		}
		t.parts = append(t.parts, loaded{p, release, values, defaults})
		if version := p.From.Version; p.From.Chart != "" && (version == "" || isRange(version)) && revision.Commit == nil {
			revision.Notices = append(revision.Notices, fmt.Sprintf("%s allows a range of versions. At each commit a range is taken to be its newest version today, here %s.",
				p.line, release.ChartVersion))
		}
	}
	release := *t.parts[0].release
	release.Name, release.Origin, release.Template = history.WorkingTreeName, t.parts[0].From.name(), t
	if revision.Commit != nil {
		version, _, _ := strings.Cut(release.ChartVersion, "+")
		release.Name = cmp.Or(version, "commit") + "+" + revision.Commit.String()
	}
	for _, other := range t.parts[1:] {
		release.Unread = slices.Concat(release.Unread, other.release.Unread)
	}
	revision.Release, revision.Values = &release, t.parts[0].values
	return nil
}

func mediumAt(fsys fs.FS, dir string) medium.Files { return medium.Files{FS: fsys, Root: dir} }

// top returns the files that an origin's path starts from.
func (r *Repository) top(ctx context.Context, from origin) (medium.Files, error) {
	if from.files != nil {
		return medium.Files{FS: from.files}, nil
	}
	reader := r.reader
	if from.PlainHTTP {
		reader = r.plainReader
	}
	return r.opened.Get(from.at(""), func() (medium.Files, error) {
		switch {
		case from.Git:
			return reader.Git(ctx, from.Repository, from.Version)
		case from.Image != "":
			return reader.Image(ctx, strings.ReplaceAll(strings.TrimPrefix(from.Repository, "oci://")+from.Image, "+", "_"))
		}
		files, err := reader.Published(ctx, chart.Dependency{Repository: from.Repository, Name: from.Chart, Version: from.Version})
		if err != nil {
			err = fmt.Errorf("chart %s: %w", strings.TrimSpace(from.Chart+" "+from.Version), err)
		}
		return files, err
	})
}

func (r *Repository) release(ctx context.Context, p *part) (*history.Release, error) {
	if p.built != nil {
		return p.built, nil
	}
	files, err := r.top(ctx, p.From)
	if err != nil {
		return nil, err
	}
	t := r.reader.Tree(ctx, mediumAt(files.FS, path.Join(files.Root, p.From.Path)))
	switch {
	case !t.Exists("."):
		return nil, history.Broken(fmt.Errorf("its source has no %s", p.From.Path))
	case !chart.Is(t):
		return r.manifests(ctx, t, p)
	}
	return r.charts.Get(finding.Text([]any{p.From, p.Content}), func() (*history.Release, error) { return r.reader.Chart(ctx, t) })
}

func (r *Repository) values(ctx context.Context, p *part, layers []layer) (values history.Values, err error) {
	values = history.Values{}
	for _, l := range layers {
		if l.File != nil {
			l, err = r.download(ctx, l)
		}
		if err == nil {
			values, err = l.over(values)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.line, err)
		}
	}
	return values, nil
}

func (r *Repository) download(ctx context.Context, l layer) (layer, error) {
	if l.File.URL != "" {
		data, err := r.reader.Remote(ctx).File(l.File.URL)
		if err != nil {
			return l, err
		}
		return l.with("its values file", string(manifest.UTF8(data)))
	}
	files, err := r.top(ctx, *l.File)
	if err != nil {
		return l, err
	}
	if strings.ContainsAny(l.File.Path, "*?[") {
		return l, fmt.Errorf("the pattern %s is matched only in this repository", l.File.Path)
	}
	if data, _ := files.Tree().ReadFile(l.File.Path); strings.Contains(string(data), sopsMark) {
		return l, fmt.Errorf("%s is encrypted", l.File.Path)
	}
	return l.read(files.Tree(), l.File.Path)
}

// manifests reads a folder that is no chart, as Argo CD does.
func (r *Repository) manifests(ctx context.Context, t tree.Tree, p *part) (*history.Release, error) {
	if kustomize.Is(t) {
		return kustomize.LoadOverlay(t, r.reader.Remote(ctx), p.Kustomize.overlay())
	}
	release := t.Release(history.Plain)
	return release, fs.WalkDir(t.FS, t.Path("."), func(name string, entry fs.DirEntry, err error) error {
		inside := strings.TrimPrefix(name, t.Path(".")+"/")
		switch {
		case err != nil || name == t.Path("."):
			return err
		case entry.IsDir() && (!p.Directory.Recurse || entry.Name() == ".git"):
			return fs.SkipDir
		case entry.IsDir() || matches(p.Directory.Exclude, inside) || p.Directory.Include != "" && !matches(p.Directory.Include, inside):
			return nil
		case path.Ext(name) == ".jsonnet":
			return errors.New(name + " is Jsonnet, and vestige runs no programs")
		case !manifest.HasExtension(name):
			return nil
		}
		data, err := t.ReadFile(inside)
		if err != nil || strings.Contains(string(data), "+argocd:skip-file-rendering") {
			return err
		}
		if err := t.Add(release, inside, data, history.Regular); err != nil {
			return history.Broken(manifest.InFile(name, err))
		}
		return nil
	})
}

func matches(pattern, name string) bool {
	compiled, err := glob.Compile(pattern)
	return pattern != "" && err == nil && compiled.Match(name)
}

func (o kustomizeOptions) overlay() types.Kustomization {
	k := types.Kustomization{
		Resources: []string{"."}, Components: o.Components, Patches: o.Patches,
		NamePrefix: o.NamePrefix, NameSuffix: o.NameSuffix, Namespace: o.Namespace, CommonAnnotations: o.CommonAnnotations,
	}
	if len(o.CommonLabels) > 0 {
		k.Labels = []types.Label{{Pairs: o.CommonLabels, IncludeSelectors: !o.LabelWithoutSelector, IncludeTemplates: o.LabelIncludeTemplates}}
	}
	for _, text := range o.Images {
		// Each is [NAME=]IMAGE[:TAG][@DIGEST].
		var image types.Image
		if name, rest, ok := strings.Cut(text, "="); ok {
			image.Name, text = name, rest
		}
		image.NewName, image.Digest, _ = strings.Cut(text, "@")
		if at := strings.LastIndex(image.NewName, ":"); at > strings.LastIndex(image.NewName, "/") {
			image.NewName, image.NewTag = image.NewName[:at], image.NewName[at+1:]
		}
		image.Name = cmp.Or(image.Name, image.NewName)
		k.Images = append(k.Images, image)
	}
	return k
}
