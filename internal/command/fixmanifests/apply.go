package fixmanifests

import (
	"slices"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest/edit"
)

// edited returns the history with the edits made to its target, in memory.
func (p *planner) edited(edits []*Edit) *history.History {
	target := *p.target
	target.Manifests = applyEdits(target.Manifests, edits)
	if target.Template != nil {
		target.Template = &editedTemplate{Template: target.Template, edits: edits}
	}
	h := *p.before.engine.Scenario().History
	h.Releases = slices.Clone(h.Releases)
	h.Releases[slices.Index(h.Releases, p.target)] = &target
	return &h
}

type editedTemplate struct {
	history.Template
	edits []*Edit
	// edited holds the one result for each of the template's own renderings.
	edited sync.Map
}

func (t *editedTemplate) Render(env history.Env) (*history.Rendering, error) {
	rendering, err := t.Template.Render(env)
	if err != nil {
		return nil, err
	}
	edited, _ := t.edited.LoadOrStore(rendering, &history.Rendering{Manifests: applyEdits(rendering.Manifests, t.edits), Static: rendering.Static})
	return edited.(*history.Rendering), nil
}

func applyEdits(manifests []history.Manifest, edits []*Edit) []history.Manifest {
	byName := map[string][]int{}
	for i, m := range manifests {
		byName[m.Object.Name()] = append(byName[m.Object.Name()], i)
	}
	manifests = slices.Clone(manifests)
	for _, e := range edits {
		for _, i := range byName[e.Name] {
			if slices.ContainsFunc(e.targets, func(target history.Manifest) bool { return sameManifest(manifests[i], target) }) {
				manifests[i].Object = edit.With(manifests[i].Object, e.Path, e.Value)
			}
		}
		if e.added != nil {
			manifests = append(manifests, *e.added)
		}
	}
	return manifests
}

// sameManifest compares a manifest as written with one whose namespace was filled
// in or taken out. Lines are no guide, since a template's differ with each rendering.
func sameManifest(written, placed history.Manifest) bool {
	if written.File != placed.File {
		return false
	}
	a, b := written.Object.ID(), placed.Object.ID()
	if a.Namespace == "" || b.Namespace == "" {
		a.Namespace = b.Namespace
	}
	return a == b
}

// whyNotInText says why no edit of its kind can be made in the target's files, or "".
func (p *planner) whyNotInText(e *Edit) string {
	switch {
	case p.target.Format == history.Chart:
		return "a chart's manifests come from templates, which vestige does not edit"
	case p.target.Dir == "":
		return "the target is not a folder on disk; check it out and give that as the last source"
	case slices.ContainsFunc(e.targets, isCopiedIn):
		return "the manifest lies outside the release's folder, and may be vendored; change it where it comes from"
	case e.added != nil && slices.ContainsFunc(p.target.Manifests, func(m history.Manifest) bool { return edit.Generated(m.Doc) }):
		return "the release is built from other files, so a new one has to be added to the build"
	}
	return ""
}

// isCopiedIn reports whether a build takes a manifest from elsewhere in the repository.
func isCopiedIn(m history.Manifest) bool {
	return m.Role == history.Regular && strings.HasPrefix(m.File, "../") && !edit.Generated(m.Doc)
}

// changes makes the edits in the text of the target's files, in memory.
func (p *planner) changes(edits []*Edit) ([]edit.Change, error) {
	folder := edit.NewFolder(p.target.Dir, p.Open(p.target.Dir))
	var settings []edit.Setting
	for _, e := range edits {
		if e.added != nil {
			folder.Add(e.added.File, e.added.Object)
		}
		for _, m := range e.targets {
			settings = append(settings, edit.Setting{Doc: m.Doc, Path: e.Path, Value: e.Value})
		}
	}
	if err := folder.Set(settings...); err != nil {
		return nil, err
	}
	return folder.Changes()
}

// sortOutManual marks the edits that cannot be made in the text.
func (p *planner) sortOutManual(edits []*Edit) {
	var possible []*Edit
	for _, e := range edits {
		if why := p.whyNotInText(e); why != "" {
			e.Status, e.Reasons = Manual, []string{why}
		} else {
			possible = append(possible, e)
		}
	}
	p.sortOutFailing(possible)
}

// sortOutFailing halves a batch until each edit that fails stands alone, as every try parses its files.
func (p *planner) sortOutFailing(batch []*Edit) {
	switch _, err := p.changes(batch); {
	case err == nil:
	case len(batch) == 1:
		batch[0].Status, batch[0].Reasons = Manual, []string{err.Error()}
	default:
		p.sortOutFailing(batch[:len(batch)/2])
		p.sortOutFailing(batch[len(batch)/2:])
	}
}
