package fixcluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/cluster/guard"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/command/audit"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// planner turns findings into changes. It is pure.
type planner struct {
	objects   object.Set
	request   Request
	orphanage *orphanage
	// evidence is that of the finding in hand, and current the release that its install is at, or nil.
	evidence *evidence
	current  *scenario.Operation

	// The changes are made in this order: a bypass ends last, once all else in its namespace is right.
	removals, settings, adoptions, deletions, bypassEnds []guard.Change
	// removalOf finds an object's change among removals.
	removalOf map[object.ID]int
	skipped   []Skip
}

func plan(result *audit.Result, orphans *orphanage, request Request) ([]guard.Change, []Skip, error) {
	p := &planner{objects: result.Snapshot.Objects, request: request, orphanage: orphans, removalOf: map[object.ID]int{}}
	gathered := map[*audit.Subject]*evidence{}
	turnTo := func(f *finding.Finding) error {
		subject, err := result.SubjectOf(f)
		if err != nil {
			return err
		}
		if gathered[subject] == nil {
			gathered[subject] = gather(subject, result.Snapshot)
		}
		p.evidence, p.current = gathered[subject], subject.Current
		return nil
	}
	for _, id := range request.Adopt {
		if err := turnTo(&finding.Finding{ID: id}); err != nil {
			return nil, nil, err
		}
		p.adopt(id, request.Manager, "named with --adopt")
	}
	for i := range result.Report.Findings {
		f := &result.Report.Findings[i]
		named := slices.Contains(request.IDs, f.Key)
		if !named && (len(request.IDs) > 0 || len(request.Adopt) > 0 && !result.HasHistory) {
			continue
		}
		if err := turnTo(f); err != nil {
			return nil, nil, err
		}
		if why := p.consider(f, named); why != "" {
			p.skipped = append(p.skipped, Skip{Finding: f.Key, Rule: f.Rule, Severity: f.Severity, ID: f.ID, Path: f.Path, Named: named, Why: why})
		}
	}
	p.skipped = slices.DeleteFunc(p.skipped, func(s Skip) bool { return p.removes(s.ID, s.Path) || p.comesAlong(s.ID, s.Path) })
	return slices.Concat(p.removals, p.settings, p.adoptions, p.deletions, p.bypassEnds), p.skipped, nil
}

// consider plans a finding's repair, or says why not. It says nothing of findings that no write repairs.
func (p *planner) consider(f *finding.Finding, named bool) (why string) {
	switch {
	case f.Suppressed != nil && !named:
		return "it is waived"
	case f.Rule == rule.UntrackedObject:
		return p.considerUntracked(f, named)
	case f.Rule == rule.Residue && f.Type == finding.Orphan:
		return p.considerOrphan(f, named)
	case isSettable(f):
		return p.considerSet(f, named)
	case audit.Removable(f) && named:
		p.remove(f, "named by its ID")
	case audit.Removable(f) && (f.Rule == rule.Residue || f.Cause.LastSet != nil && len(f.ExplainedBy) == 0):
		if why := p.disproof(f); why != "" {
			return why + "; to remove it anyway, name its ID"
		}
		p.remove(f, fmt.Sprintf("shipped in %s, and not in %s", f.Cause.LastSet.Release, p.current))
	case audit.Removable(f) && f.Severity.AtLeast(finding.Medium) && len(f.ExplainedBy) == 0:
		return "nothing shows that a release shipped it; to remove it, name its ID"
	case f.Rule == rule.Residue || f.Rule == rule.Drift || f.Rule == rule.ReleaseStuck || named:
		return byHand(f)
	}
	return ""
}

// beforeCommand lets the text give a command a line of its own.
const beforeCommand = ". Run: "

// byHand gives the repair of a finding that this command does not make.
func byHand(f *finding.Finding) string {
	why := "this command does not repair it. " + strings.TrimSuffix(f.Fix.Summary, ".")
	if f.Fix.Command != "" {
		why += beforeCommand + f.Fix.Command
	}
	return why
}

// disproof says why the history does not prove a field to be a leftover, or "".
func (p *planner) disproof(f *finding.Finding) string {
	switch {
	case f.Cause.Defaulted || f.Cause.LastSet == nil:
		return "the server filled it in, and no release shipped it"
	case f.Redacted:
		return "a Secret's value is not compared with the one that was shipped"
	case cvo.CreateOnly(p.manifest(f.ID)):
		return "the object is create-only, so it belongs to the administrator"
	}
	live := p.objects[f.ID]
	return p.evidence.pastOf(live).WhyKeepField(live, f.Path)
}

func (p *planner) manifest(id object.ID) object.Object {
	return history.Last(p.evidence.current[id]).Object
}

func (p *planner) change(action guard.Action, id object.ID, reason string) guard.Change {
	live := p.objects[id]
	return guard.Change{Action: action, Target: kube.Target{ID: id, APIVersion: live.APIVersion()}, UID: live.Text("metadata", "uid"), Reason: reason}
}

func (p *planner) remove(f *finding.Finding, reason string) {
	field := guard.Field{Path: f.Path, Value: f.Value, Reason: reason}
	if f.IsNamespace() && slices.Equal(f.Path, runLevelPath()) && runlevel.ByLabel(p.objects[f.ID].TextMap("metadata", "labels")) {
		if !slices.ContainsFunc(p.bypassEnds, func(c guard.Change) bool { return c.ID == f.ID }) {
			change := p.change(guard.Remove, f.ID, "")
			change.Fields = []guard.Field{field}
			p.bypassEnds = append(p.bypassEnds, change)
		}
		return
	}
	// The live value, since it may have empty parts that the predicted one lacks.
	field.Value, _ = p.objects[f.ID].At(f.Path)
	p.addField(f.ID, field)
	// The server restores the account's name from its deprecated alias.
	if f.Path.Last() == "serviceAccountName" {
		field.Path = f.Path[:len(f.Path)-1].Child("serviceAccount")
		p.addField(f.ID, field)
	}
}

func (p *planner) addField(id object.ID, field guard.Field) {
	i, known := p.removalOf[id]
	if !known {
		i, p.removalOf[id] = len(p.removals), len(p.removals)
		p.removals = append(p.removals, p.change(guard.Remove, id, ""))
	}
	if !p.removes(id, field.Path) {
		p.removals[i].Fields = append(p.removals[i].Fields, field)
	}
}

func (p *planner) removes(id object.ID, path object.Path) bool {
	i, known := p.removalOf[id]
	return known && slices.ContainsFunc(p.removals[i].Fields, func(f guard.Field) bool { return slices.Equal(f.Path, path) })
}

func runLevelPath() object.Path { return object.Path{"metadata", "labels", runlevel.Label} }

func (p *planner) considerUntracked(f *finding.Finding, named bool) string {
	if slices.Contains(p.request.Adopt, f.ID) {
		return ""
	}
	manager := p.request.Manager
	if p.manifest(f.ID) != nil && (manager == "" || len(p.request.Adopt) > 0) {
		manager = audit.AdoptsAs(p.current.Owner(p.evidence.current[f.ID]).Traits().Manager)
	}
	switch {
	case manager != "" && p.manifest(f.ID) != nil:
		p.adopt(f.ID, manager, "untracked, and shipped in "+p.current.Name)
	case manager != "" && named:
		p.adopt(f.ID, manager, "named by its ID")
	case named || p.manifest(f.ID) != nil || f.Severity.AtLeast(finding.Medium):
		return "its owner is not known; name it with --adopt " + audit.Reference(f.ID) + " --manager NAME"
	}
	return ""
}

func (p *planner) adopt(id object.ID, manager, reason string) {
	change := p.change(guard.Adopt, id, reason)
	change.Manager, change.Manifest = manager, p.manifest(id)
	p.adoptions = append(p.adoptions, change)
}
