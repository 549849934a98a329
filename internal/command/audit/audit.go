// Package audit judges one real cluster: its installs, the rules, the residue and
// drift that its records or a history show, and what its next upgrade would do.
package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/kubeapi"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/report/mask"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source/chart"
)

// Options are the settings of an audit. Mask must be set.
type Options struct {
	// Scenario, if Read sets it, holds an upgrade to each release of a history that no Helm records stand for.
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
	// Upgrade holds Helm's flags for a look-ahead, and Install and CreateNamespace those that only Preflight takes.
	Upgrade                  chart.UpgradeFlags
	Install, CreateNamespace bool
	// Lookup answers a chart's lookups from a live cluster. It is nil for a dump.
	Lookup func(context.Context, object.ID) ([]object.Object, error)
	// Flags are those that another command needs to see the same findings.
	Flags []string
	// Mask is told of the values that are read.
	Mask *mask.Mask

	// Read sets the rest. Wanted holds the objects of Scenario, and handedOver means that Helm's record of it is stale.
	only       string
	releases   []*helmRelease
	wanted     map[object.ID]string
	handedOver bool
}

func (o *Options) looksAhead() bool { return o.Replay.To != "" && !o.NoLookahead }

// kubeVersion returns the newest that --kube-version gives, or "".
func (o *Options) kubeVersion() (string, error) {
	schedule, err := history.ParseSchedule(o.Replay.KubeVersions)
	if err == nil && len(schedule) > 0 {
		version := schedule[len(schedule)-1].Value
		if _, err = kubeapi.Minor(version); err == nil {
			return version, nil
		}
	}
	if err != nil {
		return "", fmt.Errorf("--kube-version: %w", err)
	}
	return "", nil
}

// Result is a report, with what a repair needs to know.
type Result struct {
	Report   *finding.Report
	Snapshot *snapshot.Snapshot
	// Pods describes the cluster's pod admission.
	Pods podsecurity.Options
	// HasHistory is set even if the history does not fit.
	HasHistory bool
	// Subject is the history's, unless Helm's records stand for that.
	Subject

	replay  scenario.Options
	foundBy map[string]*install
	claimed map[object.ID]*install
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

	installs []*install
	// claimed gives the install that ships an object, and foundBy the one whose records gave a finding, by its ID.
	claimed map[object.ID]*install
	foundBy map[string]*install
	// strays are what Helm made and no install ships, by release or by namespace.
	strays   map[string][]object.ID
	comparer *comparer
	// ruled holds the rules' findings, as they are while the installs are examined.
	ruled map[rule.Key]bool
	// kubeMinor is that of --kube-version, or 0.
	kubeMinor int
}

func newAuditor(s *snapshot.Snapshot, options Options) *auditor {
	rules := map[string]rule.Rule{}
	for _, r := range append(rule.All(), rule.Outcomes()...) {
		rules[r.ID] = r
	}
	a := &auditor{options: options, snapshot: s, rules: rules, rootUID: map[string]bool{}, foundBy: map[string]*install{}, report: &finding.Report{
		ObjectCount: s.Seen, SkippedFiles: s.SkippedFiles, Unread: slices.Clone(s.Unread), Unknown: slices.Clone(s.Unknown),
	}}
	if options.Scenario != nil {
		a.history = options.Scenario.History
	}
	return a
}

// Run audits a snapshot. The snapshot and the options must come from Read.
func Run(ctx context.Context, s *snapshot.Snapshot, options Options) (*Result, error) {
	a := newAuditor(s, options)
	kubeVersion, err := options.kubeVersion()
	if err != nil {
		return nil, err
	}
	a.kubeMinor, _ = kubeapi.Minor(kubeVersion)
	a.comparer = newComparer(s)
	a.findInstalls()
	a.noteRecords()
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
	if err := a.examineInstalls(ctx); err != nil {
		return nil, err
	}
	if err := a.lookAhead(ctx); err != nil {
		return nil, err
	}
	a.dropFresh()
	a.addClientAPIs()
	a.link()
	a.advise()
	a.addInstalls()
	a.report.Normalize()
	return &Result{
		Report: a.report, Snapshot: s, Pods: pods, HasHistory: len(options.Scenarios()) > 0, Subject: Subject{a.engine, a.current, a.install},
		replay: options.Replay, foundBy: a.foundBy, claimed: a.claimed,
	}, ctx.Err()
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
