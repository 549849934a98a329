package replay

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/progress"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/sys/parallel"
)

// analysis is the replay of one plan.
type analysis struct {
	engine     *Engine
	plan       *plan
	subjects   []*subject
	hopResults []*result
	unknown    []finding.Unknown
}

// Report replays the scenario's routes, and says what each hop does and how each cluster differs from a fresh install.
func (e *Engine) Report(ctx context.Context) (*finding.Report, error) {
	return e.ReportOn(ctx, e.scenario.Routes)
}

// ReportOn is Report for other routes through the scenario's operations.
func (e *Engine) ReportOn(ctx context.Context, routes *scenario.Routes) (*finding.Report, error) {
	a, err := e.analyse(ctx, newPlan(routes))
	if err != nil {
		return nil, err
	}
	if routes.Released != nil {
		released, err := e.analyse(ctx, newPlan(routes.Released))
		if err != nil {
			return nil, err
		}
		a.suppressReleased(released)
	}
	return a.report(), nil
}

func (e *Engine) analyse(ctx context.Context, p *plan) (*analysis, error) {
	defer progress.Begin(ctx, "Running the rules", 0).End()
	var a *analysis
	err := e.untilSettled(func() error {
		a = &analysis{engine: e, plan: p}
		for _, g := range e.groups() {
			a.subjects = append(a.subjects, &subject{engine: e, plan: p, group: g, id: g.id()})
		}
		return a.replaySubjects(ctx)
	})
	if err != nil {
		return nil, err
	}
	if err := a.findConsequences(ctx); err != nil || len(p.Births) == 0 {
		return a, err
	}
	err = a.checkHops(ctx)
	a.checkRecordSize()
	return a, err
}

// replaySubjects returns the fault of the first subject that has one, so that it does not depend on timing.
func (a *analysis) replaySubjects(ctx context.Context) error {
	task := progress.Begin(ctx, "Replaying objects", len(a.subjects))
	defer task.End()
	err := parallel.Each(ctx, runtime.GOMAXPROCS(0), a.subjects, func(ctx context.Context, s *subject) error {
		s.fault = s.replay(ctx)
		task.Step()
		return nil
	})
	for _, s := range a.subjects {
		err = cmp.Or(err, s.fault)
	}
	return err
}

func (a *analysis) results() []*result {
	var all []*result
	seen := map[string]bool{}
	for _, s := range a.subjects {
		for _, r := range s.results {
			// Every group meets a refusal of the release as a whole.
			if !seen[r.Key] {
				seen[r.Key] = true
				all = append(all, r)
			}
		}
	}
	return append(all, a.hopResults...)
}

// suppressReleased marks the findings that a replay to the release before the target gives too.
func (a *analysis) suppressReleased(before *analysis) {
	released := map[string]*result{}
	for _, r := range before.results() {
		released[r.Key] = r
	}
	for _, r := range a.results() {
		// Old residue that breaks something for the first time is news.
		if old := released[r.Key]; old != nil && !hasNewConsequence(r.Consequences, old.Consequences) || len(r.alsoRefused) > 0 && r.wasRefused(released) {
			r.Suppressed = &finding.Suppression{By: finding.AlreadyReleased, Reason: "already in " + before.plan.target.Name}
		}
	}
}

func hasNewConsequence(now, before []finding.Consequence) bool {
	return slices.ContainsFunc(now, func(c finding.Consequence) bool {
		return !slices.ContainsFunc(before, func(old finding.Consequence) bool { return old.Rule == c.Rule && old.ID == c.ID })
	})
}

func (a *analysis) report() *finding.Report {
	p := a.plan
	report := &finding.Report{
		Target: p.target.Name, TargetRoot: p.target.RepoPath, TargetAnchor: p.target.Anchor(), Paths: p.Paths,
		Releases: releaseNames(p.Operations), Births: p.Births.Names(),
		Unknown: slices.Concat(a.unknown, a.undecided(), a.partialAssets()), Notices: a.notices(),
	}
	if previous := p.beforeTarget(); previous != nil {
		report.VersionBump = history.Bump(previous.Release, p.target.Release)
	}
	unread, notices := a.engine.scenario.Unread(p.target)
	report.Unread, report.Notices = unread, append(report.Notices, notices...)
	if report.TargetRoot == "" {
		report.TargetRoot = filepath.ToSlash(p.target.Dir)
	}
	for i, op := range p.Operations {
		report.SkippedFiles += op.SkippedFiles
		if name := op.Tool.Traits().Name; i == 0 || name != report.Appliers[len(report.Appliers)-1].Name {
			report.Appliers = append(report.Appliers, finding.ApplierSpan{From: op.Name, Name: name})
		}
	}
	for _, s := range a.subjects {
		report.Unknown = append(report.Unknown, s.unknown...)
		if a.shippedOnce(s.id) {
			report.ObjectCount++
		}
	}
	objects := newReportObjects()
	for _, r := range a.results() {
		r.Upgraded, r.Fresh = objects.add(r.upgraded, r.Path), objects.add(r.fresh, r.Path)
		report.Findings = append(report.Findings, r.Finding)
	}
	report.Objects = objects.objects
	report.Normalize()
	return report
}

// releaseNames counts an attempt and its repetition as one release.
func releaseNames(operations scenario.Route) (names []string) {
	for _, op := range operations {
		names = append(names, op.Name)
	}
	return slices.Compact(names)
}

// undecided lists what the history as a whole leaves undecided.
func (a *analysis) undecided() []finding.Unknown {
	var unknown []finding.Unknown
	if p := a.plan; len(p.Operations) == 1 && len(p.LeftOut) > 0 {
		unknown = append(unknown, finding.Unknown{
			What: "upgrades to " + p.target.Name,
			Why:  "no hop to it is declared from any release given; add the releases that it names, or use --paths chain",
		})
	}
	for query := range a.engine.lookups {
		if !slices.ContainsFunc(a.subjects, func(s *subject) bool { return history.LookupFinds(query, s.id) }) {
			unknown = append(unknown, finding.Unknown{
				What: fmt.Sprintf("the chart's lookup of %s", query),
				Why:  "no release ships such an object, so the replay took it to be absent",
			})
		}
	}
	return unknown
}
