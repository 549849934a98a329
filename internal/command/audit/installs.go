package audit

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/sys/parallel"
)

// noRecord is the status of a Helm release that only its objects' stamps tell of.
const noRecord = "no record seen"

// install is one row of the report's table, and what its examination finds.
type install struct {
	finding.Install
	// helm is set if Helm keeps it, and record if vestige apply does. Former is the Helm release that it took over.
	helm, former *helmRelease
	record       *record.Record
	// objects are those that another tool than Helm writes, and prunes means that it deletes what a release drops.
	objects []object.ID
	prunes  bool

	findings []finding.Finding
	unknown  []finding.Unknown
	// replayed is the replay of its records, if there was one.
	replayed *finding.Report
	// subject is made when a repair asks for it.
	subject *Subject
}

func (in *install) add(findings ...finding.Finding) { in.findings = append(in.findings, findings...) }

// addNew adds a difference unless it is reported already.
func (in *install) addNew(f finding.Finding) {
	if !slices.ContainsFunc(in.findings, func(known finding.Finding) bool { return sameDifference(&known, &f) }) {
		in.add(f)
	}
}

func sameDifference(known, f *finding.Finding) bool {
	return known.Rule == rule.Residue && known.ID == f.ID && slices.Equal(known.Path, f.Path) && (f.Rule == rule.Residue || f.Rule == rule.Drift)
}

// findInstalls goes by who writes each object now, whatever a record claims.
func (a *auditor) findInstalls() {
	a.claimed, a.strays = map[object.ID]*install{}, map[string][]object.ID{}
	ids := a.snapshot.Objects.IDs()
	a.findSynced(ids)
	for _, r := range a.options.releases {
		if to := a.successor(r); to != nil {
			to.former, to.BornIn, to.Chart = r, r.row().BornIn, cmp.Or(to.Chart, r.row().Chart)
			a.notice(fmt.Sprintf("Helm's record of %s is stale: %s writes its objects now. Do not run helm upgrade or helm uninstall on it.", r.revisions.Name(), to.Tool))
			continue
		}
		in := &install{Install: r.row(), helm: r}
		a.installs = append(a.installs, in)
		for _, rev := range r.current() {
			for id := range rev.shipped {
				a.claimed[id] = cmp.Or(a.claimed[id], in)
				if ownership.FluxNamespace(a.snapshot.Objects[id]) != "" {
					in.Tool = finding.Flux
				}
			}
		}
	}
	a.findStrays(ids)
	slices.SortStableFunc(a.installs, func(x, y *install) int {
		return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
	})
}

func (a *auditor) findSynced(ids []object.ID) {
	type key struct {
		tool            finding.Tool
		namespace, name string
	}
	byMark := map[key]*install{}
	for _, r := range a.snapshot.Records {
		in := &install{record: r, Install: finding.Install{Name: r.Name, Namespace: r.Namespace, Tool: finding.VestigeApply, Version: r.Version(), BornIn: r.BornIn, Status: "deployed"}}
		if r.Condition(record.Failing).Status == "True" {
			in.Status = "failed"
		} else if r.Condition(record.Progressing).Status == "True" {
			in.Status = "progressing"
		}
		byMark[key{in.Tool, r.Namespace, r.Name}], a.installs = in, append(a.installs, in)
	}
	// Objects in a namespace come first, as a cluster-scoped one does not bring its install into the scope of --namespace.
	for _, namespaced := range []bool{true, false} {
		for _, id := range ids {
			o := a.snapshot.Objects[id]
			mark, synced := ownership.SyncMark(o)
			if !synced || (id.Namespace != "") != namespaced {
				continue
			}
			k := key{mark.Tool, mark.Namespace, mark.Name}
			if byMark[k] == nil && (namespaced || a.options.only == "") {
				byMark[k] = &install{Install: finding.Install{Name: mark.Name, Namespace: cmp.Or(mark.Namespace, id.Namespace), Tool: mark.Tool}}
				a.installs = append(a.installs, byMark[k])
			}
			if in := byMark[k]; in != nil {
				in.objects, a.claimed[id] = append(in.objects, id), in
				in.readLabels(o)
			}
		}
	}
	for _, id := range ids {
		if snapshot.IsKustomization(id) {
			byMark[key{finding.Flux, id.Namespace, id.Name}].readStatus(a.snapshot.Objects[id])
		} else if snapshot.IsApplication(id) {
			// The mark of an Application outside Argo CD's own namespace names both.
			cmp.Or(byMark[key{finding.ArgoCD, "", id.Namespace + "_" + id.Name}], byMark[key{finding.ArgoCD, "", id.Name}]).readStatus(a.snapshot.Objects[id])
		}
	}
}

var chartLabel = regexp.MustCompile(`^(.+?)-(v?\d+\.\d+.*)$`)

// readLabels takes the chart and version from an object, where no record gives them.
func (in *install) readLabels(o object.Object) {
	if parts := chartLabel.FindStringSubmatch(o.Label("helm.sh/chart")); parts != nil && in.Chart == "" && in.record == nil {
		in.Chart, in.Version = parts[1], parts[2]
	}
	in.Version = cmp.Or(in.Version, o.Label("app.kubernetes.io/version"))
}

// readStatus takes what an Application or a Kustomization says of itself. The install may be nil.
func (in *install) readStatus(o object.Object) {
	if in == nil {
		return
	}
	if in.Tool == finding.Flux {
		in.Version = cmp.Or(o.Text("status", "lastAppliedRevision"), in.Version)
		in.Status, in.prunes = o.Condition("Ready").Text("reason"), o.Get("spec", "prune") == true
		return
	}
	in.Chart, in.Version = cmp.Or(o.Text("spec", "source", "chart"), in.Chart), cmp.Or(o.Text("status", "sync", "revision"), in.Version)
	in.Status, in.prunes = o.Text("status", "sync", "status"), o.Get("spec", "syncPolicy", "automated", "prune") == true
	if syncs := o.Items("status", "history"); len(syncs) > 0 && syncs[0]["id"] == int64(0) {
		in.BornIn = syncs[0].Text("revision")
	}
}

// successor returns the install that now writes at least half of a Helm release's objects, or nil.
func (a *auditor) successor(r *helmRelease) *install {
	if !r.readable() {
		return nil
	}
	counts, present := map[*install]int{}, 0
	for id, manifests := range r.deployed.shipped {
		// Argo CD marks no CRD.
		if a.snapshot.Objects[id] != nil && manifests[0].Role == history.Regular && !id.IsCRD() {
			present++
			counts[a.claimed[id]]++
		}
	}
	if i := slices.IndexFunc(a.installs, func(in *install) bool { return in.helm == nil && counts[in] > 0 && 2*counts[in] >= present }); i >= 0 {
		return a.installs[i]
	}
	return nil
}

// findStrays sorts the objects that Helm made and no install ships: by their release, or if they have no
// stamp by their namespace. A stamp that names no recorded release makes a row of its own.
func (a *auditor) findStrays(ids []object.ID) {
	recorded := map[string]bool{}
	for _, r := range a.options.releases {
		recorded[r.revisions.Name()] = true
	}
	unrecorded := map[string]*install{}
	for _, id := range ids {
		o := a.snapshot.Objects[id]
		mark, stamped := ownership.HelmMark(o)
		name := mark.Namespace + "/" + mark.Name
		switch {
		case a.claimed[id] != nil || o.Get("metadata", "deletionTimestamp") != nil || len(o.List("metadata", "ownerReferences")) > 0 || !madeByHelm(o):
		case stamped && recorded[name]:
			a.strays[name] = append(a.strays[name], id)
		case !stamped:
			a.strays[id.Namespace] = append(a.strays[id.Namespace], id)
		case a.options.only == "" || a.options.only == mark.Namespace:
			if unrecorded[name] == nil {
				unrecorded[name] = &install{Install: finding.Install{Name: mark.Name, Namespace: mark.Namespace, Tool: mark.Tool, Status: noRecord}}
				a.installs = append(a.installs, unrecorded[name])
			}
			a.claimed[id] = unrecorded[name]
			unrecorded[name].readLabels(o)
		}
	}
}

// madeByHelm wants more than a stamp, which other programs copy.
func madeByHelm(o object.Object) bool {
	marked := o.Annotation("helm.sh/hook") != "" || o.Annotation(object.HelmReleaseName) != "" || o.Label("app.kubernetes.io/managed-by") == "Helm"
	return marked && (!ownership.Tracked(o) || slices.ContainsFunc(ownership.Entries(o), func(e ownership.Entry) bool {
		return strings.Contains(strings.ToLower(e.Manager()), "helm")
	}))
}

// examineInstalls reports on each install from its own records, and then on the upgrade of --to.
func (a *auditor) examineInstalls(ctx context.Context) error {
	a.ruled = a.found()
	asked := slices.DeleteFunc(slices.Clone(a.installs), func(in *install) bool { return !a.isAsked(in) })
	err := parallel.Each(ctx, runtime.GOMAXPROCS(0), asked, func(ctx context.Context, in *install) error {
		if in.helm == nil {
			return a.examineSynced(in)
		}
		err := a.examineHelm(ctx, in)
		// Only a repair needs the replay again.
		in.helm.replay = nil
		return err
	})
	if err != nil {
		return err
	}
	byHistory := slices.Clone(a.report.Findings)
	for _, in := range asked {
		a.collect(in, byHistory)
	}
	for _, in := range asked {
		if in.helm == nil || in.helm.next == nil {
			continue
		}
		known := len(a.report.Findings)
		if _, err := a.lookAheadOf(ctx, in); err != nil {
			return err
		}
		a.noteUpgrade(in.helm.base().Version, in.helm.next.op.Name, known)
	}
	return nil
}

func (a *auditor) isAsked(in *install) bool {
	name := a.options.Release.Name
	return name == "" || name == in.Name || in.former != nil && name == in.former.site.Name
}

// collect moves an install's findings to the report, but for those that the replay of a history has given.
func (a *auditor) collect(in *install, byHistory []finding.Finding) {
	report, r := a.report, cmp.Or(in.helm, in.former)
	// The report has room for the releases of one history.
	leads := in.replayed != nil && r.chart != nil && a.past.tool == helm && a.past.revisions.Name() == r.revisions.Name()
	if leads {
		report.Target, report.Releases, report.Births, report.Appliers = in.replayed.Target, in.replayed.Releases, in.replayed.Births, in.replayed.Appliers
		a.replayedObjects = in.replayed.Objects
	}
	for _, f := range in.findings {
		if slices.ContainsFunc(byHistory, func(known finding.Finding) bool { return sameDifference(&known, &f) }) {
			continue
		}
		f.Install, f.Location = in.String(), nil
		if !leads {
			f.BornIn, f.Via, f.Timeline, f.Upgraded, f.Fresh = nil, nil, nil, "", ""
		}
		a.keepObjects(&f)
		a.foundBy[f.Key] = in
		report.Findings = append(report.Findings, f)
	}
	report.Unknown = append(report.Unknown, in.unknown...)
	if r == nil {
		return
	}
	if in.helm != nil && r.chart != nil {
		report.Unread, report.Unknown = append(report.Unread, r.chart.unread...), append(report.Unknown, r.chart.unknown...)
	}
	if len(in.findings) > 0 || r.chart != nil {
		a.options.hide(r)
	}
}

// addInstalls fills in the table, and gives each finding the install of its object.
func (a *auditor) addInstalls() {
	a.report.Installs = []finding.Install{}
	for _, in := range a.installs {
		a.report.Installs = append(a.report.Installs, in.Install)
	}
	for i := range a.report.Findings {
		if f := &a.report.Findings[i]; f.Install == "" && a.claimed[f.ID] != nil {
			f.Install = a.claimed[f.ID].String()
		}
	}
}

// seesSecrets is false if a live cluster's may not be listed.
func (a *auditor) seesSecrets() bool {
	return !a.snapshot.Live || a.snapshot.Complete("", "Secret", a.options.only)
}

const widerRole = "'vestige audit --print-rbac --records' prints a role that may read them"

// noteRecords says which of Helm's records were not seen. An answer about one release cannot do without them.
func (a *auditor) noteRecords() {
	needed := a.options.Release.Name != ""
	forbidden := !a.seesSecrets()
	if forbidden {
		a.notice("Secrets cannot be listed, so none of Helm's records in them were seen, and their releases were not checked; " + widerRole + ".")
	}
	for _, in := range a.installs {
		what, why := "the Helm release "+in.String(), ""
		switch {
		case !a.isAsked(in):
		case in.Status == noRecord && forbidden:
			why = "its records are Secrets, which cannot be listed; " + widerRole
		case in.Status == noRecord:
			why = "objects have its stamp, and its records were not seen; they may lie in another namespace, or the release was uninstalled"
		case in.helm != nil && in.helm.err != nil:
			why = "its records cannot be read; a must-gather blanks them"
		}
		ahead := a.options.looksAhead() && a.history != nil && len(a.options.Replay.Appliers) == 0 && a.options.Version == "" && a.shipsPartOf(in)
		if why != "" && (needed || ahead) {
			a.unread(what, why)
		} else if why != "" && !forbidden {
			a.unknown(what, why)
		}
	}
}

// shipsPartOf reports whether the history has any of an install's objects.
func (a *auditor) shipsPartOf(in *install) bool {
	for id := range a.options.wanted {
		if a.claimed[id] == in {
			return true
		}
	}
	return false
}
