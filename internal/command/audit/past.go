package audit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

const configGroup = "config.openshift.io"

// prunedHistory is the length at which old cluster-version operators began to drop the oldest entries.
const prunedHistory = 50

// past is what one tool recorded about installing and upgrading one thing.
type past struct {
	finding.Cluster
	tool tool
	// namespace and name are the release's; chart is Helm's.
	namespace, name, chart string
	// bornKnown is unset if the oldest entry may not be the install.
	bornKnown bool
	// serverSide means that Helm 4 applies the release.
	serverSide bool
	inventory  []record.Item
	revisions  snapshot.HelmRelease
}

type tool string

const (
	clusterVersion tool = "ClusterVersion"
	helm           tool = "Helm release"
	vestigeApply   tool = "vestige release"
)

func (p past) String() string {
	if p.tool == clusterVersion {
		return string(p.tool)
	}
	return fmt.Sprintf("%s %s/%s", p.tool, p.namespace, p.name)
}

// settle derives the birth and version from the history.
func (p past) settle() past {
	if len(p.History) > 0 {
		p.Version = p.History[0].Version
		if p.bornKnown {
			p.BornIn = p.History[len(p.History)-1].Version
		}
	}
	return p
}

// pasts lists every record in the cluster, the platform's first.
func pasts(s *snapshot.Snapshot) []past {
	var all []past
	if version := s.Objects[clusterVersionID()]; version != nil {
		all = append(all, platformPast(version))
	}
	var releases []past
	for _, r := range s.Records {
		releases = append(releases, recordedPast(r))
	}
	for _, revisions := range s.HelmReleases() {
		if !revisions[0].Uninstalled {
			releases = append(releases, helmPast(revisions.SinceInstall()))
		}
	}
	// A release that `vestige apply` took over from Helm has both records, and ours is the newer.
	slices.SortFunc(releases, func(a, b past) int { return cmp.Or(cmp.Compare(b.tool, a.tool), cmp.Compare(a.String(), b.String())) })
	return append(all, releases...)
}

func platformPast(version object.Object) past {
	p := past{tool: clusterVersion}
	for _, entry := range version.Items("status", "history") {
		if entry.Text("version") != "" {
			p.History = append(p.History, finding.HistoryEntry{
				Version: entry.Text("version"), State: entry.Text("state"),
				StartedTime: entry.Text("startedTime"), CompletionTime: entry.Text("completionTime"),
			})
		}
	}
	p.bornKnown = true
	p = p.settle()
	p.bornKnown = len(p.History) > 0 && len(p.History) < prunedHistory
	p.Version = cmp.Or(p.Version, version.Text("status", "desired", "version"))
	return p
}

func recordedPast(r *record.Record) past {
	p := past{tool: vestigeApply, namespace: r.Namespace, name: r.Name, inventory: r.Inventory}
	for _, entry := range r.History {
		e := finding.HistoryEntry{Version: entry.Version, State: string(entry.State), StartedTime: entry.StartedTime.UTC().Format(time.RFC3339)}
		if entry.CompletionTime != nil {
			e.CompletionTime = entry.CompletionTime.UTC().Format(time.RFC3339)
		}
		p.History = append(p.History, e)
	}
	p.BornIn = r.BornIn
	p = p.settle()
	p.bornKnown = !r.Adopted
	return p
}

func helmPast(revisions snapshot.HelmRelease) past {
	newest, oldest := revisions[0], revisions[len(revisions)-1]
	p := past{tool: helm, namespace: newest.Namespace, name: newest.Release, chart: newest.Chart, serverSide: newest.ServerSide, revisions: revisions}
	for _, revision := range revisions {
		state := "Partial"
		if revision.Succeeded() {
			state = "Completed"
		}
		if revision.Version != "" {
			p.History = append(p.History, finding.HistoryEntry{Version: revision.Version, State: state, StartedTime: revision.Time})
		}
	}
	p.bornKnown = oldest.Number == 1 && len(p.History) == newest.Number
	p = p.settle()
	// Helm upgrades from the last revision that succeeded.
	if i := slices.IndexFunc(p.History, func(e finding.HistoryEntry) bool { return e.State == "Completed" }); i >= 0 {
		p.Version = p.History[i].Version
	}
	return p
}

// pick returns the record that the audit is about, or none if several could be, and how many concern it.
func (a *auditor) pick(all []past) (past, int) {
	candidates := slices.DeleteFunc(slices.Clone(all), func(p past) bool { return !a.concerns(p) })
	if len(candidates) == 0 || len(candidates) > 1 && candidates[0].tool == candidates[1].tool {
		return past{}, len(candidates)
	}
	return candidates[0], len(candidates)
}

// choosePast picks the record that the audit is about.
func (a *auditor) choosePast() {
	var candidates int
	a.past, candidates = a.pick(pasts(a.snapshot))
	if candidates > 0 && a.past.tool == "" && a.history != nil {
		a.notice("Several releases could be this history's; choose one with --namespace and --release-name.")
	}
	if name := a.options.Release.Name; name != "" && candidates == 0 && !a.installedWithoutRecord(name) && !slices.ContainsFunc(a.installs, a.standsForItself) {
		a.unread("the history of release "+name, "no record of Helm or of vestige apply has that name; check --release-name and --namespace")
	}
	if p := a.past; !p.bornKnown && len(p.History) > 0 {
		a.unknown("the birth of "+p.String(), "it may be older than its oldest record, "+p.History[len(p.History)-1].Version)
	}
	if a.options.handedOver && a.past.tool == helm {
		a.past.Version = ""
	}
	a.report.Cluster = new(a.past.Cluster)
}

// standsForItself reports an install that is asked about, and that has no records or has been reported for the lack of them.
func (a *auditor) standsForItself(in *install) bool {
	return a.isAsked(in) && in.helm == nil && in.record == nil
}

// installedWithoutRecord reports whether the history's objects are there and no other Helm
// release claims them, as when some tool renders the chart and applies the result.
func (a *auditor) installedWithoutRecord(name string) bool {
	found := false
	for id, o := range a.snapshot.Objects {
		if a.options.wanted[id] != "" && id.Namespace != "" {
			if cmp.Or(o.Annotation(object.HelmReleaseName), name) != name {
				return false
			}
			found = true
		}
	}
	return found
}

// concerns reports whether a record is about the software that the user asks about.
func (a *auditor) concerns(p past) bool {
	asked, h := a.options.Release, a.history
	switch {
	case p.tool == clusterVersion:
		return asked.Name == "" && (h == nil && len(a.options.Scenarios()) == 0 || h != nil && (newest(h).Format == history.Payload || newest(h).Format == history.Plain && a.releaseOf(p.Version) != ""))
	case asked.Name != "" && p.name != asked.Name, p.tool == helm && !asked.names(p.revisions):
		return false
	case h == nil && len(a.options.Scenarios()) > 0:
		return slices.ContainsFunc(a.options.releases, func(r *helmRelease) bool { return r.chart != nil && r.revisions.Name() == p.namespace+"/"+p.name })
	case h == nil || asked.Name != "":
		return true
	case p.tool == helm:
		return p.chart != "" && p.chart == newest(h).ChartName
	}
	return slices.ContainsFunc(p.inventory, func(item record.Item) bool { return a.options.wanted[item.ID] != "" })
}

func newest(h *history.History) *history.Release { return h.Releases[len(h.Releases)-1] }

// Release names a Helm release, or one of `vestige apply`.
type Release struct{ Namespace, Name string }

// names takes the namespace of the objects or that of the records.
func (r Release) names(h snapshot.HelmRelease) bool {
	return (r.Name == "" || r.Name == h[0].Release) && (r.Namespace == "" || r.Namespace == h[0].Namespace || r.Namespace == h[0].Storage)
}
