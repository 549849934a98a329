package audit

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
)

// advise words each fix for whoever runs this cluster. Those of a replay are for whoever ships the releases.
func (a *auditor) advise() {
	for i := range a.report.Findings {
		switch f := &a.report.Findings[i]; {
		case f.At != "" && hopAdvice[f.Type] != "":
			f.Fix.Summary = hopAdvice[f.Type]
		case f.Type == finding.UpgradeBlocked && f.FromHopRule():
			f.Fix.Summary = "Look for a value that avoids it, or stay on the installed version. Whoever ships the release can mend it so: " + f.Fix.Summary
		case f.At != "":
			f.Fix.Summary = forOneCluster(f.Fix.Summary)
		case f.Rule == rule.Residue:
			f.Fix = a.residueFix(f)
		case f.Rule == rule.Drift && f.Fix.Summary == removeIt:
			f.Fix = a.fixCluster(f.Fix, f)
		}
	}
}

// hopAdvice is what an admin can do about each kind of harm, without a new release.
var hopAdvice = map[finding.Type]string{
	"install-blocked":     "Check the values that you give it, or choose another version.",
	"data-stranded":       "Keep the old name or folder through the values or manifests, as with a chart's fullnameOverride or existingClaim. Otherwise stop the workload, upgrade, and copy the data before it starts again.",
	"data-unreadable":     "Back up the data first. Keep the old image, user and volume settings through the values or manifests, or migrate the files before the new pods start.",
	"identity-lost":       "Keep the old name through the values or manifests. Otherwise be ready to point DNS records or cloud roles at the new one.",
	"traffic-dropped":     "Upgrade when a gap in traffic is acceptable, or keep the Service's selector and ports through the values or manifests.",
	"replicas-reset":      "Upgrade at a quiet time, or raise the autoscaler's minReplicas until it is done. If a value leaves replicas out, as autoscaling.enabled often does, set it.",
	"secret-regenerated":  "Read the present value from the cluster, and give it to the release in its values or as an existing Secret.",
	"object-recreated":    "Upgrade when an outage is acceptable, and afterwards restart the pods that use it.",
	"config-not-reloaded": "Restart the pods after the upgrade.",
	"rollout-stalls":      "Have the old pod go first: set maxSurge to 0 and maxUnavailable to 1, or scale the Deployment to 0 before the upgrade.",
	"image-downgraded":    "Set the image in the values or manifests to the tag that runs now, unless the step back is meant.",
	"crd-incompatible":    "Before the new CRD is applied, change each resource that the finding names to fit it. Check the manifests that you will apply later too.",
}

// forOneCluster keeps, of the advice for a release that is not out yet, the part for a cluster that has to take it as it is.
func forOneCluster(summary string) string {
	if _, step, found := strings.Cut(summary, "Otherwise each cluster must "); found {
		summary = strings.ToUpper(step[:1]) + step[1:]
	}
	summary, _, _ = strings.Cut(summary, " For the chart's authors: ")
	return strings.NewReplacer(", or leave the field out of the chart", ", which takes the field from that manager", ", or apply it from a pre-upgrade hook", "", "Have users apply", "Apply", "before they upgrade", "before you upgrade", " on each cluster", "").Replace(summary)
}

// fixCluster gives a fix the command that plans a finding's repair, with the flags under which it has that ID.
func (a *auditor) fixCluster(fix finding.Fix, f *finding.Finding, flags ...string) finding.Fix {
	fix.Command, fix.ReadOnly = finding.Command(slices.Concat([]string{"vestige", "fix", "cluster", f.Key}, flags, a.options.Flags)...), true
	return fix
}

func (a *auditor) residueFix(f *finding.Finding) finding.Fix {
	const plans = " The command shows the change, and makes it with --apply."
	fix := finding.Fix{Edit: f.Fix.Edit}
	live := a.snapshot.Objects[f.ID]
	switch {
	case f.Type == finding.Orphan && live.HoldsData():
		fix.Summary = "It holds data, so vestige never deletes it. Once nothing needs that data, delete it with kubectl."
	case f.Type == finding.Orphan:
		fix.Summary = "If nothing needs it, delete it." + plans
		return a.fixCluster(fix, f, "--delete-orphans")
	case Removable(f):
		fix.Summary = "Remove the field." + plans
		return a.fixCluster(fix, f)
	case f.IsCRD() && strings.Contains(f.Fix.Command, "--filename="):
		fix.Summary, fix.Command = "Apply the CRD from the chart's crds/, as Helm does not on an upgrade.", f.Fix.Command
	case f.Type == finding.MissingObject:
		fix.Summary = "Create it from the release's manifest, as no upgrade will."
		if in := a.claimed[f.ID]; in != nil && in.helm != nil {
			fix.Summary, fix.Command, fix.ReadOnly = fix.Summary+" The command prints the release's hooks.", in.helm.helm("get hooks"), true
		}
	case f.Type == finding.UpgradeBlocked:
		fix.Summary, fix.Command = forOneCluster(f.Fix.Summary), f.Fix.Command
	case !f.Redacted && !f.IsCRD():
		fix.Summary = "Give the field the value that a fresh install has." + plans
		return a.fixCluster(fix, f)
	case f.Redacted:
		fix.Summary = "Give the field the value in the release's manifest, with kubectl edit."
		fix.Command = finding.Kubectl("edit", f.ID)
	default:
		fix.Summary, fix.Command = "Give the field the value that a fresh install has.", f.Fix.Command
		if fix.Command == "" && f.Type == finding.MissingField {
			fix.Command = setField(live, f.Path, f.Value)
		} else if fix.Command == "" {
			fix.Command = setField(live, f.Path, f.FreshValue)
		}
	}
	return fix
}

const removeIt = "If the field is wanted, put it into the values or manifests. Otherwise remove it, as no upgrade will. The command shows the change, and makes it with --apply."

// restore returns how to undo drift. The difference is nil if the object is gone.
func (in *install) restore(f *finding.Finding, d *difference) finding.Fix {
	const otherwise = "If the change is wanted, put it into the values or manifests. Otherwise "
	r := in.helm
	switch {
	case d != nil && d.Right == nil && r != nil && f.Redacted:
		return finding.Fix{Summary: otherwise + "remove the field, as no upgrade will.", Command: setField(d.live, d.Path, nil)}
	case d != nil && d.Right == nil && r != nil:
		return finding.Fix{Summary: removeIt}
	case r == nil && d != nil && d.Right == nil:
		return finding.Fix{Summary: otherwise + "remove the field, and have " + string(in.Tool) + " apply the object again.", Command: setField(d.live, d.Path, nil)}
	case in.Tool == finding.ArgoCD:
		return finding.Fix{Summary: otherwise + "sync the Application.", Command: finding.Command("argocd", "app", "sync", strings.Replace(in.Name, "_", "/", 1))}
	case r == nil:
		return finding.Fix{Summary: otherwise + "apply the release again."}
	// Client-side, Helm sends for a custom resource only what changed between its own manifests.
	case d != nil && !f.Redacted && (in.Tool == finding.Flux || !r.deployed.ServerSide && builtin.Lookup(d.live.GVK()) == nil):
		return finding.Fix{Summary: otherwise + "set the field back.", Command: setField(d.live, d.Path, d.Right)}
	case in.Tool == finding.Flux:
		return finding.Fix{Summary: otherwise + "have Flux upgrade the release again, with flux reconcile helmrelease --force."}
	}
	return finding.Fix{Summary: otherwise + "apply the stored manifest again, which a rollback to its own revision does.", Command: r.rollback()}
}

// setField returns the command that gives a field a value, or removes it for nil.
func setField(live object.Object, path object.Path, value any) string {
	return finding.Kubectl("patch", live.ID(), "--type=json", "--patch="+finding.Text(live.JSONPatch(live.WithAt(path, value), path)))
}
