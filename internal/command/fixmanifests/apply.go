package fixmanifests

import (
	"errors"
	"slices"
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
	manifests = slices.Clone(manifests)
	for _, e := range edits {
		for i, m := range manifests {
			if slices.ContainsFunc(e.targets, func(target history.Manifest) bool { return sameManifest(m, target) }) {
				manifests[i].Object = edit.With(m.Object, e.Path, e.Value)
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

func (p *planner) newFolder() *edit.Folder {
	return edit.NewFolder(p.target.Dir, p.Open(p.target.Dir))
}

// write makes one edit in the text of the target's files.
func (p *planner) write(folder *edit.Folder, e *Edit) error {
	switch {
	case p.target.Format == history.Chart:
		return errors.New("a chart's manifests come from templates, which vestige does not edit")
	case p.target.Dir == "":
		return errors.New("the target is not a folder on disk; check it out and give that as the last source")
	case e.added != nil && slices.ContainsFunc(p.target.Manifests, func(m history.Manifest) bool { return edit.Generated(m.Doc) }):
		return errors.New("the release is built from other files, so a new one has to be added to the build")
	case e.added != nil:
		folder.Add(e.added.File, e.added.Object)
	}
	var settings []edit.Setting
	for _, m := range e.targets {
		settings = append(settings, edit.Setting{Doc: m.Doc, Value: e.Value})
	}
	return folder.Set(e.Path, settings...)
}

// sortOutManual marks the edits that cannot be made in the text.
func (p *planner) sortOutManual(edits []*Edit) {
	folder := p.newFolder()
	for _, e := range edits {
		if err := p.write(folder, e); err != nil {
			e.Status, e.Reasons = Manual, []string{err.Error()}
		}
	}
}

func (p *planner) changes(edits []*Edit) ([]edit.Change, error) {
	folder := p.newFolder()
	for _, e := range edits {
		if err := p.write(folder, e); err != nil {
			return nil, err
		}
	}
	return folder.Changes()
}
