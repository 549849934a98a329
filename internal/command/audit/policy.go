package audit

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

func isPrediction(r rule.Rule) bool { return r.ID == rule.PodWillNotStart || r.ID == rule.PodRefused }

// hits runs the rules, and weighs what they predict against what the cluster shows.
func (a *auditor) hits() []rule.Hit {
	rules := slices.DeleteFunc(rule.InScope(rule.Anywhere, rule.RealOnly), func(r rule.Rule) bool { return isPrediction(r) || r.ID == rule.Residue })
	var hits []rule.Hit
	seen := map[object.ID]bool{}
	for _, hit := range append(rule.Run(a.cluster, rules...), a.reportedRefusals()...) {
		switch {
		case hit.Rule == rule.ContainerFailing && isNonRootRefusal(hit.Message):
			if seen[hit.Subject] {
				continue
			}
			hit.Rule, hit.Severity, hit.Detail = rule.PodWillNotStart, finding.High, ""
			hit.RootUID = strings.Contains(hit.Message, kubeletRootUID)
		case hit.Rule == rule.ReferenceGone && snapshot.Finished(a.snapshot.Objects[hit.Subject]):
			continue
		case hit.Rule == rule.ReferenceGone && !a.observed.stuck(hit.Subject):
			hit.Severity, hit.Message = finding.Low, hit.Message+"; none is seen to wait for it yet"
		}
		seen[hit.Subject] = seen[hit.Subject] || hit.Rule == rule.PodWillNotStart || hit.Rule == rule.PodRefused
		hits = append(hits, hit)
	}
	return slices.Concat(hits, a.predictions(seen), a.untrackedByFailure())
}

const kubeletRootUID = "breaks non-root policy"

// isNonRootRefusal reads what a real kubelet reports.
func isNonRootRefusal(message string) bool {
	return strings.Contains(message, "has runAsNonRoot and image") || strings.Contains(message, kubeletRootUID)
}

// reportedRefusals are those that controllers have met.
func (a *auditor) reportedRefusals() (hits []rule.Hit) {
	// OpenShift's message lists every SCC, and runs to thousands of characters.
	const maxMessage = 400
	for id, o := range a.snapshot.Objects {
		if !workload.IsKind(id) || snapshot.Workload(a.snapshot.Objects, id) != id || snapshot.Finished(o) {
			continue
		}
		if message := a.observed.createFailure(id); isAdmissionRefusal(message) {
			message = finding.Clip(message, maxMessage)
			hits = append(hits, rule.Hit{Rule: rule.PodRefused, Severity: finding.High, Subject: id, Certain: true, Message: "its controller reports: " + message})
		}
	}
	return hits
}

// predictions runs admission on the workloads whose fate the cluster does not show.
func (a *auditor) predictions(shown map[object.ID]bool) (hits []rule.Hit) {
	open := &rule.Cluster{Objects: a.cluster.Objects, Pods: a.cluster.Pods}
	for id, o := range a.snapshot.Objects {
		// A pod that exists has been admitted, and only a bypass leaves it without a UID unasked.
		if workload.IsKind(id) && !shown[id] && !snapshot.Finished(o) &&
			(id.Kind != "Pod" || a.observed.labelled(id.Namespace) && o.Text("status", "phase") != "Running") && !a.observed.runs(id) {
			open.Only = append(open.Only, id)
		}
	}
	if len(open.Only) == 0 {
		return nil
	}
	for _, hit := range rule.Run(open, rule.Named(rule.PodWillNotStart, rule.PodRefused)...) {
		if why := a.doubt(hit); why != "" {
			a.unknown("whether the pods of "+hit.Subject.String()+" start", why)
		} else {
			hits = append(hits, hit)
		}
	}
	return hits
}

// doubt says why a prediction is too weak to be a finding, or "".
func (a *auditor) doubt(hit rule.Hit) string {
	namespace := hit.Subject.Namespace
	switch {
	case hit.Rule == rule.PodWillNotStart && (hit.Certain || a.observed.labelled(namespace) && a.observed.wantsPods(hit.Subject)):
		return ""
	case hit.Rule == rule.PodWillNotStart:
		return "none is seen to run, and that depends on the image's user, which --image-user gives"
	case !hit.Certain:
		return hit.Message
	case hit.StoppedBy == podsecurity.StagePodSecurity, a.knowsAccess(namespace):
		return ""
	}
	return "the default SCCs refuse them, and not all of the cluster's SCCs, roles and bindings were read"
}

// knowsAccess reports whether the snapshot tells which SCCs a namespace's pods may use.
func (a *auditor) knowsAccess(namespace string) bool {
	return len(a.cluster.OfKind("security.openshift.io", "SecurityContextConstraints")) > 0 && AccessComplete(a.snapshot, namespace)
}

// AccessComplete reports whether a snapshot has every role and binding that bears on a namespace.
func AccessComplete(s *snapshot.Snapshot, namespace string) bool {
	return !slices.ContainsFunc([]string{"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"}, func(kind string) bool {
		return !s.Complete(rbacv1.GroupName, kind, namespace)
	})
}

// finding words a hit.
func (a *auditor) finding(hit rule.Hit) finding.Finding {
	r := a.rules[hit.Rule]
	id := hit.Subject
	f := finding.Finding{
		Key: finding.NewKey(hit.Rule, id.Group, id.Kind, id.Namespace, id.Name, hit.Detail), Rule: hit.Rule, Severity: hit.Severity,
		ID: id, Path: hit.Path, Value: hit.Value, Message: hit.Message, Uncertain: !hit.Certain,
		Cause: finding.Cause{Why: r.Why}, Fix: finding.Fix{Summary: r.Fix},
	}
	if object.IsSecretValue(id, f.Path) {
		f.Value, f.Redacted = nil, true
	}
	a.rootUID[f.Key] = hit.RootUID
	a.report.Unknown = append(a.report.Unknown, hit.Unknown...)
	f.Cause.Summary = cmp.Or(a.attribute(&f), f.Message)
	if Removable(&f) {
		f.Fix = a.fixCluster(f.Fix, &f)
	}
	return f
}

// Removable reports whether removing a finding's field is what repairs it.
func Removable(f *finding.Finding) bool {
	switch f.Rule {
	case rule.SCCBypassed, rule.RetiredManager:
		return len(f.Path) > 0 && f.At == ""
	case rule.Drift:
		return f.Value != nil && f.FreshValue == nil
	case rule.Residue:
		// The server fills in a removed default anew.
		return f.Type == finding.LeftoverField || f.Type == finding.StaleValue && f.Cause.Defaulted
	}
	return false
}
