// Package audit judges one real cluster: its past, the rules, the residue that
// its history predicts, and what its next upgrade would do. It is pure.
package audit

import (
	"context"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// Options are the settings of an audit. The zero value runs the rules alone.
type Options struct {
	// Scenario, if any, holds an upgrade to each release that the cluster may have gone through.
	Scenario *scenario.Scenario
	// Replay says how they were applied. Its To is the release to look ahead to;
	// its Born stands in for a birth that the cluster does not record.
	Replay scenario.Options
	// Version overrides the release that the cluster records, or seems to be at.
	Version string
	// NoLookahead makes Replay.To only the newest release that the cluster can be at.
	NoLookahead bool
	// Release picks one among several; either part may be empty.
	Release Release
}

// Result is a report, with what a repair needs to know.
type Result struct {
	Report   *finding.Report
	Snapshot *snapshot.Snapshot
	// Pods describes the cluster's pod admission.
	Pods podsecurity.Options
	// HasHistory is set even if the history does not fit.
	HasHistory bool
	// Engine replays the history, and Current is its release that the cluster
	// is at. Engine is nil if there is no history or it does not fit.
	Engine  *replay.Engine
	Current *scenario.Operation
	Install Install
}

type auditor struct {
	options  Options
	snapshot *snapshot.Snapshot
	report   *finding.Report
	past     past
	engine   *replay.Engine
	current  *scenario.Operation
	// history is the scenario's, or nil.
	history *history.History
	// converging holds, for each release, the operation that stands in for vestige apply, if that is the tool.
	converging map[*history.Release]*scenario.Operation
	install    Install
	cluster    *rule.Cluster
	observed   *observed
	rules      map[string]rule.Rule
	// rootUID marks, by ID, the findings about a pod that asks for UID 0, which no bypass explains.
	rootUID map[string]bool
	// replayedObjects are those that predicted findings refer to.
	replayedObjects map[string]object.Object
}

func newAuditor(s *snapshot.Snapshot, options Options) *auditor {
	rules := map[string]rule.Rule{}
	for _, r := range append(rule.All(), rule.Outcomes()...) {
		rules[r.ID] = r
	}
	a := &auditor{options: options, snapshot: s, rules: rules, rootUID: map[string]bool{}, report: &finding.Report{
		ObjectCount: s.Seen, SkippedFiles: s.SkippedFiles, Unread: slices.Clone(s.Unread), Unknown: slices.Clone(s.Unknown),
	}}
	if options.Scenario != nil {
		a.history = options.Scenario.History
	}
	return a
}

// Run audits a snapshot. With a history, the snapshot and the options must come from Read.
func Run(ctx context.Context, s *snapshot.Snapshot, options Options) (*Result, error) {
	a := newAuditor(s, options)
	a.choosePast()
	a.noteGaps()
	predicted, err := a.predict(ctx)
	if err != nil {
		return nil, err
	}
	a.install = a.findInstall()
	predicted = slices.DeleteFunc(predicted, func(f finding.Finding) bool { return a.install.ships(&f) })
	pods, err := a.podAdmission()
	if err != nil {
		return nil, err
	}
	a.cluster = &rule.Cluster{Objects: s.Objects, Pods: pods, Gone: s.Gone, Snapshot: s, Predicted: predicted}
	a.observed = observe(a.cluster)
	for _, hit := range a.hits() {
		a.report.Findings = append(a.report.Findings, a.finding(hit))
	}
	a.addResidue()
	a.traceOrigins()
	if err := a.lookAhead(ctx); err != nil {
		return nil, err
	}
	a.link()
	a.report.Normalize()
	return &Result{Report: a.report, Snapshot: s, Pods: pods, HasHistory: a.history != nil, Engine: a.engine, Current: a.current, Install: a.install}, ctx.Err()
}

func (a *auditor) unknown(what, why string) {
	a.report.Unknown = append(a.report.Unknown, finding.Unknown{What: what, Why: why})
}

func (a *auditor) unread(what, why string) {
	a.report.Unread = append(a.report.Unread, finding.Unread{What: what, Why: why})
}

func (a *auditor) notice(text string) { a.report.Notices = append(a.report.Notices, text) }

// noteGaps says what a dump cannot show.
func (a *auditor) noteGaps() {
	if a.snapshot.Live {
		return
	}
	a.unknown("objects that the dump does not hold", "a dump is partial, so what it lacks is not taken to be gone")
	if a.snapshot.Stripped {
		a.unknown("who wrote each field, and which objects are untracked",
			"the dump has no managedFields; use kubectl get --show-managed-fields, or gather with oc 4.10 or later")
	}
}

func clusterVersionID() object.ID {
	return object.ID{Group: configGroup, Kind: "ClusterVersion", Name: "version"}
}
