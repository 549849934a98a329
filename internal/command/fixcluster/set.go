package fixcluster

import (
	"context"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/cluster/guard"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
)

// isSettable reports whether writing a fresh install's value is what repairs a finding.
func isSettable(f *finding.Finding) bool {
	return f.Rule == rule.Residue && (f.Type == finding.MissingField || f.Type == finding.StaleValue && !f.Cause.Defaulted)
}

// considerSet plans to give a field the value that a fresh install has, or says why not.
func (p *planner) considerSet(f *finding.Finding, named bool) string {
	live := p.objects[f.ID]
	field := guard.Field{Path: f.Path, Replacement: f.FreshValue, Reason: "named by its ID"}
	field.Value, _ = live.At(f.Path)
	if f.Type == finding.MissingField {
		field.Replacement = f.Value
	}
	switch {
	case f.Redacted || field.Replacement == nil:
		return "a Secret's value is never written"
	case f.IsCRD() && !f.Path.HasPrefix("metadata"):
		return "a CRD's schema and versions decide what becomes of stored data; apply its manifest"
	case !named:
		if why := p.whyNotSet(f, field); why != "" {
			return why + "; to set it anyway, name its ID"
		}
		field.Reason = "as " + p.current.Name + " ships it"
	}
	// Order can matter, as in env.
	if list, _ := p.manifest(f.ID).At(f.Path[:len(f.Path)-1]); object.IsItem(f.Path.Last()) {
		items, _ := list.([]any)
		field.Index = object.FindItem(items, f.Path.Last())
	}
	i := slices.IndexFunc(p.settings, func(c guard.Change) bool { return c.ID == f.ID })
	if i < 0 {
		change := p.change(guard.Set, f.ID, "")
		// The field is the release's, and a later one must be able to change or drop it.
		if manifests := p.evidence.current[f.ID]; len(manifests) > 0 {
			change.Manager = p.current.Owner(manifests).Traits().Manager
		}
		i, p.settings = len(p.settings), append(p.settings, change)
	}
	p.settings[i].Fields = append(p.settings[i].Fields, field)
	return ""
}

func (p *planner) whyNotSet(f *finding.Finding, field guard.Field) string {
	_, isList := field.Value.([]any)
	switch {
	case cvo.CreateOnly(p.manifest(f.ID)):
		return "the object is create-only, so it belongs to the administrator"
	case f.Uncertain:
		return "the finding is uncertain, so the difference may be intended"
	case f.IsNamespace() && slices.Equal(f.Path, runLevelPath()):
		return "the label can turn SCC admission off"
	case field.Value != nil && !isList:
		return "it has a value already"
	}
	live := p.objects[f.ID]
	return p.evidence.pastOf(live).WhyNotSet(live, f.Path, field.Replacement)
}

// comesAlong reports a missing field under a missing parent that is being set, as the server's defaults are.
func (p *planner) comesAlong(id object.ID, path object.Path) bool {
	if len(path) < 2 || p.objects[id].Has(path[:len(path)-1]) || p.manifest(id).Has(path) {
		return false
	}
	return slices.ContainsFunc(p.settings, func(c guard.Change) bool {
		return c.ID == id && slices.ContainsFunc(c.Fields, func(f guard.Field) bool { return f.Path.HasPrefix(path[:len(path)-1]...) })
	})
}

// joinRefused tries as one write the removal and the setting of an object if either is refused alone, as when a probe changes its handler.
func joinRefused(ctx context.Context, writer guard.Writer, results []guard.Result) ([]guard.Result, error) {
	for i, set := range slices.Backward(results) {
		j := slices.IndexFunc(results, func(r guard.Result) bool { return r.ID == set.ID && r.Action == guard.Remove && !endsBypass(&r.Change) })
		if set.Action != guard.Set || j < 0 || set.Outcome != guard.LeftAlone && results[j].Outcome != guard.LeftAlone {
			continue
		}
		set.Fields = slices.Concat(results[j].Fields, set.Fields)
		joined, err := writer.Rehearse(ctx, []guard.Change{set.Change})
		if err != nil {
			return nil, err
		}
		if joined[0].Outcome == guard.Planned {
			results[i], results[j].Action = joined[0], ""
		}
	}
	return slices.DeleteFunc(results, func(r guard.Result) bool { return r.Action == "" }), nil
}
