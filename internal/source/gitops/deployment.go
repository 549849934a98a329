package gitops

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/kustomize"
	"github.com/vestige-k8s/vestige/internal/sys/archive"
	"github.com/vestige-k8s/vestige/internal/sys/memo"
)

// ErrPostRenderer is the fault of a HelmRelease whose patches do not fit what its chart renders.
var ErrPostRenderer = errors.New("a post-renderer fails")

// deployment renders a revision: all its parts, and then what the tool does to them.
type deployment struct {
	settings   *Settings
	parts      []loaded
	repository *Repository
	ctx        context.Context
	// renderings holds the result for each set of the parts' renderings, which must stay one.
	renderings memo.All[string, finished]
}

type loaded struct {
	*part
	release          *history.Release
	values, defaults history.Values
}

// Chart is the first part's; nil if that is no chart.
func (d *deployment) Chart() *chart.Chart { return chart.Of(d.parts[0].release) }

// Inputs implements history.Configurable.
func (d *deployment) Inputs() *history.Inputs {
	if d.Chart() == nil {
		return &history.Inputs{
			Schema: func(object.Path) object.Object { return nil },
			Line:   func(object.Path) *object.Position { return nil },
		}
	}
	return d.Chart().Inputs()
}

// Render implements history.Template. The values are for the first part.
func (d *deployment) Render(env history.Env) (*history.Rendering, error) {
	key, renderings := env.Namespace, make([]*history.Rendering, len(d.parts))
	for i, p := range d.parts {
		own := env
		own.Name, own.Namespace, own.SkipSchema = p.ReleaseName, cmp.Or(p.Namespace, env.Namespace), env.SkipSchema || p.SkipSchema
		if i > 0 {
			own.Values = p.values
		}
		rendering, err := p.release.Render(own)
		if err != nil {
			return nil, err
		}
		if renderings[i] = rendering; p.release.Template != nil {
			key += fmt.Sprintf(" %p", rendering)
		}
	}
	result, err := d.renderings.Get(key, func() (finished, error) {
		rendering, err := d.finish(renderings, env.Namespace)
		return finished{rendering, renderings}, err
	})
	return result.Rendering, err
}

// finished keeps the parts' renderings alive, since their addresses are its key.
type finished struct {
	*history.Rendering
	from []*history.Rendering
}

func (d *deployment) finish(renderings []*history.Rendering, namespace string) (_ *history.Rendering, err error) {
	all := &history.Rendering{Static: true, Oversize: renderings[0].Oversize}
	for _, r := range renderings {
		all.Manifests, all.Unread = append(all.Manifests, r.Manifests...), append(all.Unread, r.Unread...)
		all.Static = all.Static && r.Static
	}
	for _, k := range d.settings.PostRenderers {
		if all.Manifests, err = d.postRender(all.Manifests, k); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrPostRenderer, err)
		}
	}
	for i, m := range all.Manifests {
		for field, entries := range map[string]map[string]string{"labels": d.settings.Labels, "annotations": d.settings.Annotations} {
			for key, value := range entries {
				m.Object = m.Object.With(value, "metadata", field, key)
			}
		}
		// The namespace may differ between revisions. The engine takes it off a kind that has none.
		if m.Object.Namespace() == "" && !m.Object.ID().IsCRD() {
			m.Object = m.Object.With(namespace, "metadata", "namespace")
		}
		all.Manifests[i] = m
	}
	return all, nil
}

// postRender runs kustomize over all but crds/. An annotation leads back from each result to its template.
func (d *deployment) postRender(manifests []history.Manifest, k types.Kustomization) ([]history.Manifest, error) {
	const mark, name = "vestige/manifest", "rendered.yaml"
	var text []byte
	for i, m := range manifests {
		if isPostRendered(m) {
			data, err := json.Marshal(m.Object.With(strconv.Itoa(i), "metadata", "annotations", mark))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "---\n%s\n", data)
		}
	}
	if len(text) == 0 {
		return manifests, nil
	}
	files := archive.NewFS()
	defer files.Close()
	if err := files.Add(archive.Entry{Name: name, Size: int64(len(text))}, bytes.NewReader(text)); err != nil {
		return nil, err
	}
	k.Resources = []string{name}
	reader := d.repository.reader
	built, err := kustomize.LoadOverlay(reader.Tree(d.ctx, mediumAt(files, "")), reader.Remote(d.ctx), k)
	if err != nil {
		return nil, err
	}
	result := slices.DeleteFunc(slices.Clone(manifests), isPostRendered)
	for _, m := range built.Manifests {
		o := m.Object.Without("metadata", "annotations", mark)
		if len(o.Map("metadata", "annotations")) == 0 {
			o = o.Without("metadata", "annotations")
		}
		if i, err := strconv.Atoi(m.Object.Annotation(mark)); err == nil && i >= 0 && i < len(manifests) {
			m = manifests[i]
		}
		m.Object = o
		result = append(result, m)
	}
	return result, nil
}

func isPostRendered(m history.Manifest) bool {
	return m.Role != history.ChartCRD && m.Object.Name() != ""
}
