package audit

import (
	"maps"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
)

const whyHandOverLeaves = "A tool that takes over from Helm removes only what it has applied itself, and so not what Helm's last revisions held beyond that."

// applied returns what a tool last applied to an object. Whole is unset if that
// comes from managedFields, which lose a field to whoever changes it.
func applied(live object.Object, mark ownership.Mark) (manifest object.Object, whole bool) {
	for _, manager := range mark.Managers {
		if manifest := removal.Applied(live, manager); manifest != nil {
			return manifest, false
		}
	}
	if mark.Tool != finding.ArgoCD {
		return nil, false
	}
	return ownership.LastApplied(live), true
}

// examineSynced compares the objects of Argo CD, Flux or vestige apply with what each object records of its last apply.
func (a *auditor) examineSynced(in *install) error {
	var former *recordedReplay
	if in.former != nil {
		p, err := in.former.replayed(a.options.Replay)
		if err != nil {
			return err
		}
		former = p
		a.addLeftByHelm(in, p)
	}
	for _, id := range in.objects {
		live := a.snapshot.Objects[id]
		mark, _ := ownership.SyncMark(live)
		manifest, whole := applied(live, mark)
		if manifest == nil || !a.snapshot.Whole(id) || id.IsSecret() {
			continue
		}
		if id.Namespace != "" {
			manifest = manifest.With(id.Namespace, "metadata", "namespace")
		}
		for _, d := range a.comparer.differences(live, a.comparer.version(live, manifest), slices.Concat(mark.Managers, ownership.HelmManagers(live))) {
			a.addSynced(in, d, former, whole)
		}
	}
	if in.record != nil {
		a.examineRecord(in)
	}
	return nil
}

func (a *auditor) addSynced(in *install, d difference, former *recordedReplay, whole bool) {
	var from origin
	if former != nil && d.Left != nil && d.by != byOther {
		from = former.lastShipped(d.live.ID(), func(m history.Manifest) bool {
			return m.Object.HasSpelling(d.Path) && a.comparer.in(d, a.comparer.version(d.live, m.Object))
		})
	}
	switch {
	case from.release != "":
		f := d.rated()
		from.blame(&f, whyHandOverLeaves)
		f.WrittenBy, f.Cause.HandOvers = ownership.Writers(d.live, d.Path), []finding.HandOver{{Release: from.release, From: string(finding.Helm), To: string(in.Tool)}}
		in.add(f)
	case d.by == byOther && !madeByHand(d, whole), d.by == byNobody && d.Right != nil && whole:
		f := a.drift(d, "what "+string(in.Tool)+" last applied")
		f.Fix = in.restore(&f, &d)
		in.add(f)
	}
}

// madeByHand reports a field of the manifest that an object was first created from. With only managedFields to go by, nothing
// tells that from a default, and retired-manager reports it.
func madeByHand(d difference, whole bool) bool {
	return !whole && !slices.ContainsFunc(ownership.Writers(d.live, d.Path), func(w finding.Writer) bool {
		return w.Manager != ownership.ClientSideApply && w.Manager != "kubectl-create"
	})
}

// addLeftByHelm reports the Helm release's objects that the new tool never wrote. They may be meant to stay with Helm.
func (a *auditor) addLeftByHelm(in *install, p *recordedReplay) {
	left := a.orphans(in.former, p, a.straysOf(in.former))
	for id, manifests := range in.former.deployed.shipped {
		live := a.snapshot.Objects[id]
		if _, synced := ownership.SyncMark(live); live != nil && !synced && !id.IsCRD() && !id.IsNamespace() && manifests[0].Role == history.Regular {
			left[id] = origin{in.former.deployed.Version, manifests[0]}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(left), object.ID.Compare) {
		f := orphan(a.snapshot.Objects[id], left[id], whyHandOverLeaves)
		f.Uncertain = in.former.ships(id)
		in.add(f)
	}
}

// examineRecord reads the conditions and the inventory of vestige apply.
func (a *auditor) examineRecord(in *install) {
	r := in.record
	if r.Condition(record.Failing).Status == "True" {
		id := history.ReleaseID(r.Namespace, r.Name)
		f := finding.Finding{
			Key: finding.NewKey(rule.ReleaseStuck, id.Group, id.Kind, id.Namespace, id.Name, "failed"), Rule: rule.ReleaseStuck, Severity: finding.Medium, ID: id,
			Message: "its last apply, of " + r.Version() + ", failed, and may have been applied in part",
			Fix: finding.Fix{
				Summary: "Mend the cause, which the command shows, and run vestige apply again.",
				Command: finding.Command("vestige", "status", "--release-name="+r.Name, "--namespace="+r.Namespace), ReadOnly: true,
			},
		}
		f.Cause = finding.Cause{Summary: f.Message, Why: a.rules[f.Rule].Why}
		in.add(f)
		return
	}
	for _, item := range r.Inventory {
		inScope := a.options.only == "" || item.Namespace == "" || item.Namespace == a.options.only
		if item.Stamp != "" && inScope && !runsOnce(item.ID) && a.snapshot.Gone(item.ID) && r.Condition(record.Progressing).Status != "True" {
			f := a.gone(item.ID, "the release's inventory")
			f.Fix = in.restore(&f, nil)
			in.add(f)
		}
	}
}
