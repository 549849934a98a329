// Package fixmanifests turns findings into edits to the target release, and keeps
// only those that a replay of the edited release shows to help and not to harm.
package fixmanifests

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest/edit"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// Options say which findings to repair, and how to reach the target's files.
type Options struct {
	Replay scenario.Options
	// Floor is the least severity that is worth an edit.
	Floor finding.Severity
	// Only, if not empty, names the findings to repair by ID.
	Only          []string
	DeleteOrphans bool
	// Accept names the rules whose new consequences withhold no edit.
	Accept []string
	// Profile is the cluster profile that a payload was read for.
	Profile string
	// Waive marks the findings that are accepted as they are.
	Waive func(*finding.Report)
	// Open returns the reader of a release's folder.
	Open func(dir string) edit.ReadFunc
}

// Status is what became of an edit.
type Status string

// The statuses.
const (
	// Ready edits are in the plan's Changes.
	Ready Status = "ready"
	// Manual edits passed the replay, but a person has to make them.
	Manual Status = "manual"
	// Withheld edits would do harm or no good, or cannot be proven harmless.
	Withheld Status = "withheld"
)

// Edit is one change to the target, and the findings that call for it.
type Edit struct {
	object.ID
	finding.Edit
	Findings []string `json:"findings"`
	// Location is the line to change, or the file to add.
	Location object.Position `json:"location"`
	Status   Status          `json:"status"`
	// Reasons say why it is not Ready.
	Reasons []string `json:"reasons,omitempty"`
	// Caution is an effect that no replay can judge. The edit is made only if the user names it.
	Caution string `json:"caution,omitempty"`

	// targets are the manifests to change; added is the one to add.
	targets []history.Manifest
	added   *history.Manifest
	// objections are from the last replay that it failed.
	objections []string
}

// Left is a finding that the ready edits do not repair.
type Left struct {
	Finding finding.Finding `json:"finding"`
	Why     string          `json:"why"`
}

// Plan is the checked edits for one release.
type Plan struct {
	SchemaVersion int     `json:"schemaVersion"`
	Target        string  `json:"target"`
	Edits         []*Edit `json:"edits"`
	Left          []Left  `json:"left"`
	// Unread is what the replay could not read, so the edits are checked without it.
	Unread []finding.Unread `json:"unread"`
	// Changes are the ready edits, as files.
	Changes []edit.Change `json:"-"`
	// Before and After are the replays without and with the ready edits.
	Before *finding.Report `json:"-"`
	After  *finding.Report `json:"-"`
}

// planner holds what the steps of one plan share.
type planner struct {
	Options
	target *history.Release
	before *outcome
	// skipped says, by finding ID, why an edit that it has was not tried.
	skipped map[string]string
}

// New replays the history, and plans the edits to its target.
func New(ctx context.Context, h *history.History, options Options) (*Plan, error) {
	p := &planner{Options: options, skipped: map[string]string{}}
	for _, id := range p.Accept {
		if _, ok := rule.Find(id); !ok {
			return nil, fmt.Errorf("--accept: no rule %q; 'vestige explain' lists them", id)
		}
	}
	var err error
	if p.before, err = p.replay(ctx, h); err != nil {
		return nil, err
	}
	for _, id := range p.Only {
		if !slices.ContainsFunc(p.before.Findings, func(f finding.Finding) bool { return f.Key == id }) {
			return nil, fmt.Errorf("no finding has the ID %q; 'vestige replay' with the same flags lists them", id)
		}
	}
	p.target = h.Releases[slices.Index(h.Names(), p.before.Target)]
	edits := p.propose()
	p.withholdUnproven(edits)
	plan := &Plan{SchemaVersion: finding.SchemaVersion, Target: p.target.Name, Edits: edits, Unread: p.before.Unread, Before: p.before.Report}
	p.sortOutManual(plan.With(Ready))
	check := &checker{
		replay: func(ctx context.Context, edits []*Edit) (*outcome, error) { return p.replay(ctx, p.edited(edits)) },
		before: p.before.Report, acceptedRules: p.Accept, state: p.before,
	}
	if err := check.admitAll(ctx, plan.With(Ready)); err != nil {
		return nil, err
	}
	// The ready edits must stand alone, in case the others are never made.
	plan.After = check.state.Report
	if err := check.admitAll(ctx, plan.With(Manual)); err != nil {
		return nil, err
	}
	plan.Left = p.left(plan)
	plan.Changes, err = p.changes(plan.With(Ready))
	return plan, err
}

// With returns the edits of one status.
func (p *Plan) With(status Status) []*Edit {
	return slices.DeleteFunc(slices.Clone(p.Edits), func(e *Edit) bool { return e.Status != status })
}

// left lists every finding that is worth an edit and stays.
func (p *planner) left(plan *Plan) []Left {
	why := map[string]string{}
	for _, e := range plan.Edits {
		for _, id := range e.Findings {
			why[id] = map[Status]string{
				Ready: "the edit repairs only some births", Manual: "the edit has to be made by hand", Withheld: "the edit is withheld",
			}[e.Status]
		}
	}
	left := []Left{}
	for _, f := range plan.After.Findings {
		if f.Severity.AtLeast(p.Floor) || slices.Contains(p.Only, f.Key) {
			left = append(left, Left{f, cmp.Or(why[f.Key], p.skipped[f.Key], noEdit)})
		}
	}
	return left
}

const noEdit = "no edit to a manifest is known to repair it"
