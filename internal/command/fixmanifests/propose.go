package fixmanifests

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
	"github.com/vestige-k8s/vestige/internal/source/payload"
)

// propose gathers the findings' edits, one for each field of each object.
func (p *planner) propose() []*Edit {
	type field struct {
		object.ID
		op, path string
	}
	edits, byField := []*Edit{}, map[field]*Edit{}
	for i := range p.before.Findings {
		f := &p.before.Findings[i]
		if f.Fix.Edit == nil {
			continue
		}
		if why := p.passOver(f); why != "" {
			p.skipped[f.Key] = why
			continue
		}
		key := field{f.ID, string(f.Fix.Edit.Op), f.Fix.Edit.Path.String()}
		if same := byField[key]; same != nil {
			same.Findings = append(same.Findings, f.Key)
			continue
		}
		e := &Edit{ID: f.ID, Edit: *f.Fix.Edit, Findings: []string{f.Key}, Status: Ready}
		p.place(e, f)
		if e.added != nil || len(e.targets) > 0 {
			edits, byField[key] = append(edits, e), e
		}
	}
	return edits
}

// passOver says why a finding's edit is not to be tried, or "".
func (p *planner) passOver(f *finding.Finding) string {
	deletes, named := f.Fix.Edit.Op == finding.AddDeleteManifest, slices.Contains(p.Only, f.Key)
	switch {
	case deletes && f.HoldsData():
		return "deleting it would destroy data, so vestige never does"
	case deletes && !p.DeleteOrphans:
		return "orphans get delete manifests only with --delete-orphans"
	case f.Fix.Edit.Op == finding.RemoveField:
		return "vestige does not take fields out of manifests; remove " + f.Fix.Edit.Path.String() + " by hand"
	case named:
		return ""
	case len(p.Only) > 0:
		return "--only does not name it"
	case f.Suppressed != nil && f.Suppressed.By == finding.Waiver:
		return "it is waived"
	case !f.Severity.AtLeast(p.Floor):
		return "it is below --min-severity"
	}
	return ""
}

// place finds the manifests that an edit changes, or makes the one that it adds.
func (p *planner) place(e *Edit, f *finding.Finding) {
	shipped, release := p.lastShipped(e.ID)
	if len(shipped) == 0 {
		return
	}
	last := shipped[len(shipped)-1]
	switch inTarget := release == p.target.Name; {
	case e.Op == finding.SetField && inTarget:
		// A marker that one applier understands would be an invalid key to the other.
		e.targets = slices.DeleteFunc(slices.Clone(shipped), func(m history.Manifest) bool { return m.Role != last.Role })
		e.Location, _ = last.Locate(e.Path)
		e.Caution = removal.WhyKeepUnset(e.ID, e.Path, e.Value)
	case e.Op == finding.AddDeleteManifest && !inTarget:
		e.add(p.deleteManifest(last.Object), p.newFile("0000_99_delete-orphans"))
		e.Caution = removal.WhyKeepAnywhere(last.Object, f.Uncertain)
	case e.Op == finding.ShipAgain && !inTarget:
		e.add(last.Object.WithAt(e.Path, e.Value), p.newFile("kept"))
	}
	if f.FromHopRule() {
		e.Caution = "it also changes what a fresh install does"
	}
	if unread := p.target.Unread; len(unread) > 0 && (f.Type == finding.Orphan || f.Type == finding.LeftoverField) {
		e.Caution = unread[0].File + " was not read, and may still ship it"
	}
}

// withholdUnproven leaves to the user the edits whose effect no replay can judge.
func (p *planner) withholdUnproven(edits []*Edit) {
	for _, e := range edits {
		if e.Caution != "" && !slices.ContainsFunc(e.Findings, func(id string) bool { return slices.Contains(p.Only, id) }) {
			e.Status, e.Reasons = Withheld, []string{"a replay cannot tell whether it is harmless; to make it anyway, pass --only " + e.Findings[0]}
		}
	}
}

func (e *Edit) add(o object.Object, file string) {
	e.Location = object.Position{File: file}
	e.added = &history.Manifest{Doc: manifest.Doc{Object: o, Position: e.Location}}
}

// lastShipped returns an object's manifests in the newest release, up to the target, that has any.
func (p *planner) lastShipped(id object.ID) (manifests []history.Manifest, release string) {
	for _, op := range slices.Backward(p.before.engine.Scenario().Routes.Operations) {
		if shipped := p.before.engine.Shipped(op)[id]; len(shipped) > 0 {
			return shipped, op.Name
		}
	}
	return nil, ""
}

// deleteManifest is for the profiles that had the object, and for the one replayed.
func (p *planner) deleteManifest(last object.Object) object.Object {
	annotations := map[string]any{cvo.DeleteAnnotation: "true", payload.IncludePrefix + p.Profile: "true"}
	for key, value := range last.TextMap("metadata", "annotations") {
		if strings.HasPrefix(key, payload.IncludePrefix) && value == "true" {
			annotations[key] = value
		}
	}
	metadata := map[string]any{"name": last.Name(), "annotations": annotations}
	if last.Namespace() != "" {
		metadata["namespace"] = last.Namespace()
	}
	return object.Object{"apiVersion": p.servedVersion(last), "kind": last.Kind(), "metadata": metadata}
}

// servedVersion prefers the API version that the target uses for the kind, as an old one may be gone.
func (p *planner) servedVersion(o object.Object) string {
	for _, m := range p.target.Manifests {
		if id := m.Object.ID(); o.ID().Is(id.Group, id.Kind) {
			return m.Object.APIVersion()
		}
	}
	return o.APIVersion()
}

// newFile names a file, beside the target's own manifests, that it does not have yet.
func (p *planner) newFile(stem string) string {
	dir := "."
	for _, m := range p.target.Manifests {
		if m.Role == history.Regular && p.target.Format != history.Plain && !isCopiedIn(m) {
			dir = path.Dir(m.File)
		}
	}
	if p.target.Format == history.Chart {
		dir = "templates"
	}
	name := path.Join(dir, stem+".yaml")
	for n := 2; slices.ContainsFunc(p.target.Manifests, func(m history.Manifest) bool { return m.File == name }); n++ {
		name = path.Join(dir, fmt.Sprintf("%s-%d.yaml", stem, n))
	}
	return name
}
