package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/parallel"
)

// analysis is the replay of one plan.
type analysis struct {
	*Engine
	plan     *plan
	subjects []*subject
	unknown  []finding.Unknown
}

// Report replays every route and says how each cluster differs from a fresh install.
func (e *Engine) Report(ctx context.Context) (*finding.Report, error) {
	p, err := e.plan()
	if err != nil {
		return nil, err
	}
	if _, err := e.PodAdmission(p.target.Name); err != nil {
		return nil, err
	}
	a, err := e.analyse(ctx, p)
	if err != nil {
		return nil, err
	}
	if newOnly := e.options.NewOnly; newOnly == nil && p.target.WorkingTree || newOnly != nil && *newOnly {
		if err := a.suppressReleased(ctx); err != nil {
			return nil, err
		}
	}
	return a.report(), nil
}

func (e *Engine) analyse(ctx context.Context, p *plan) (*analysis, error) {
	var a *analysis
	err := e.untilSettled(func() error {
		a = &analysis{Engine: e, plan: p}
		for _, t := range e.tracks() {
			a.subjects = append(a.subjects, &subject{analysis: a, track: t, id: t.id()})
		}
		return a.replaySubjects(ctx)
	})
	if err != nil {
		return nil, err
	}
	return a, a.findConsequences(ctx)
}

// replaySubjects returns the fault of the first subject that has one, so that it does not depend on timing.
func (a *analysis) replaySubjects(ctx context.Context) error {
	err := parallel.Each(ctx, runtime.GOMAXPROCS(0), a.subjects, func(ctx context.Context, s *subject) error {
		s.fault = s.replay(ctx)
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
			// Every track meets a refusal of the release as a whole.
			if !seen[r.Key] {
				seen[r.Key] = true
				all = append(all, r)
			}
		}
	}
	return all
}

// suppressReleased marks the findings that a replay to the release before the target gives too.
func (a *analysis) suppressReleased(ctx context.Context) error {
	p := a.plan
	if len(p.stages) < 2 {
		return nil
	}
	if len(p.paths) == 0 {
		return errors.New("--new-only does not apply to a single route")
	}
	previous := a.planTo(p.stages[len(p.stages)-2], p.paths)
	born := p.birthSet()
	previous.births = slices.DeleteFunc(previous.births, func(s *stage) bool { return !born[s] })
	before, err := a.analyse(ctx, previous)
	if err != nil {
		return err
	}
	released := map[string]*result{}
	for _, r := range before.results() {
		released[r.Key] = r
	}
	for _, r := range a.results() {
		// Old residue that breaks something for the first time is news.
		if old := released[r.Key]; old != nil && !hasNewConsequence(r.Consequences, old.Consequences) {
			r.Suppressed = &finding.Suppression{By: finding.AlreadyReleased, Reason: "already in " + previous.target.Name}
		}
	}
	return nil
}

func hasNewConsequence(now, before []finding.Consequence) bool {
	return slices.ContainsFunc(now, func(c finding.Consequence) bool {
		return !slices.ContainsFunc(before, func(old finding.Consequence) bool { return old.Rule == c.Rule && old.ID == c.ID })
	})
}

func (a *analysis) report() *finding.Report {
	p := a.plan
	report := &finding.Report{
		Target: p.target.Name, TargetRoot: p.target.RepoPath, TargetAnchor: p.target.Anchor(), Paths: p.paths,
		Releases: route(p.stages).names(), Births: route(p.births).names(),
		Unknown: slices.Concat(a.unknown, a.blindSpots()), Notices: a.notices(),
	}
	unread, notices := a.history.UnreadFor(p.target.Release)
	report.Unread, report.Notices = unread, append(report.Notices, notices...)
	if report.TargetRoot == "" {
		report.TargetRoot = filepath.ToSlash(p.target.Dir)
	}
	for i, s := range p.stages {
		report.SkippedFiles += s.SkippedFiles
		if name := s.applier.Traits().Name; i == 0 || name != report.Appliers[len(report.Appliers)-1].Name {
			report.Appliers = append(report.Appliers, finding.ApplierSpan{From: s.Name, Name: name})
		}
	}
	for _, s := range a.subjects {
		report.Unknown = append(report.Unknown, s.unknown...)
		if a.shippedOnce(s.id) {
			report.ObjectCount++
		}
	}
	exhibits := newExhibits()
	for _, r := range a.results() {
		r.Upgraded, r.Fresh = exhibits.add(r.upgraded, r.Path), exhibits.add(r.fresh, r.Path)
		report.Findings = append(report.Findings, r.Finding)
	}
	report.Objects = exhibits.objects
	report.Normalize()
	return report
}

// blindSpots lists what the history as a whole leaves undecided.
func (a *analysis) blindSpots() []finding.Unknown {
	var unknown []finding.Unknown
	if p := a.plan; len(p.stages) == 1 && len(p.leftOut) > 0 {
		unknown = append(unknown, finding.Unknown{
			What: "upgrades to " + p.target.Name,
			Why:  "no hop to it is declared from any release given; add the releases that it names, or use --paths chain",
		})
	}
	for query := range a.lookups {
		if !slices.ContainsFunc(a.subjects, func(s *subject) bool { return matches(query, s.id) }) {
			unknown = append(unknown, finding.Unknown{
				What: fmt.Sprintf("the chart's lookup of %s", query),
				Why:  "no release ships such an object, so the replay took it to be absent",
			})
		}
	}
	return unknown
}
