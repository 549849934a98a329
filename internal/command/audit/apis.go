package audit

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/kubeapi"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
)

// apiFate is whether an API version can still be used.
type apiFate int

const (
	served apiFate = iota
	// removedAhead is served today, and not by the Kubernetes of --kube-version.
	removedAhead
	removed
	// likelyRemoved is gone from current Kubernetes, in a dump that does not tell its own version.
	likelyRemoved
)

// serves is false if the server is known to lack a kind.
func (a *auditor) serves(id object.ID) bool {
	return a.snapshot.Served == nil || len(a.snapshot.Served[schema.GroupKind{Group: id.Group, Kind: id.Kind}]) > 0
}

func (a *auditor) fateOf(id object.ID, apiVersion string) apiFate {
	s, since := a.snapshot, kubeapi.RemovedIn(apiVersion, id.Kind)
	gvk := schema.FromAPIVersionAndKind(apiVersion, id.Kind)
	minor, _ := kubeapi.Minor(s.KubeVersion)
	if platform := a.cluster.Pods.Release; minor == 0 && s.Objects[clusterVersionID()] != nil && platform != 0 {
		minor = platform.KubernetesMinor()
	}
	crd, isCustom := a.comparer.scopes.CRD(id)
	newest, _ := kubeapi.Minor(kubeapi.Default)
	switch {
	case slices.Contains(s.Served[gvk.GroupKind()], apiVersion), s.Objects[id].APIVersion() == apiVersion:
	case isCustom && gvk.Group == id.Group:
		if !slices.ContainsFunc(s.Objects[crd].Items("spec", "versions"), func(v object.Object) bool { return v["name"] == gvk.Version && v["served"] == true }) {
			return removed
		}
	// An aggregated API that does not answer is not gone.
	case s.Live && !s.Unanswered[gvk.Group], since > 0 && minor >= since:
		return removed
	case since > 0 && minor == 0 && since <= newest && a.kubeMinor == 0:
		return likelyRemoved
	}
	if kubeapi.IsRemoved(apiVersion, id.Kind, a.kubeMinor) {
		return removedAhead
	}
	return served
}

// removedAPI words the use of an API version. Who is like "revision 3 stores it".
func (a *auditor) removedAPI(id object.ID, apiVersion, source, who string, fate apiFate) finding.Finding {
	r, lacking := a.rules[rule.RemovedAPI], "the server does not serve"
	if fate != removed {
		lacking = fmt.Sprintf("Kubernetes 1.%d no longer serves", kubeapi.RemovedIn(apiVersion, id.Kind))
	}
	f := finding.Finding{
		Key: finding.NewKey(r.ID, id.Group, id.Kind, id.Namespace, id.Name, apiVersion, source), Rule: r.ID, Severity: r.Severity, ID: id,
		Message: fmt.Sprintf("%s as %s, which %s", who, apiVersion, lacking), Uncertain: fate == likelyRemoved,
	}
	f.Cause = finding.Cause{Summary: f.Message, Why: r.Why}
	return f
}

// storedAPIs checks the manifest that Helm reads before an upgrade. It does not read the hooks.
func (a *auditor) storedAPIs(r *helmRelease, rev *revision) (findings []finding.Finding) {
	for _, id := range slices.SortedFunc(maps.Keys(rev.shipped), object.ID.Compare) {
		m := history.Last(rev.shipped[id])
		fate := a.fateOf(id, m.Object.APIVersion())
		if m.Role != history.Regular || fate == served {
			continue
		}
		f := a.removedAPI(id, m.Object.APIVersion(), "helm", fmt.Sprintf("the stored manifest of revision %d has it", rev.Number), fate)
		switch {
		case fate == removedAhead:
			f.Fix.Summary = "Before you upgrade Kubernetes, upgrade the release to a chart that uses the newer API version, so that Helm's record has that."
		case kubeapi.RemovedIn(m.Object.APIVersion(), id.Kind) == 0:
			f.Fix.Summary = "Helm cannot upgrade the release until its stored manifest can be read. Install the CRD again, or have it serve this version, and then upgrade."
		default:
			f.Fix = finding.Fix{
				Summary: "Helm cannot upgrade the release until its stored manifest is rewritten, which the mapkubeapis plugin does. Deleting the object does not help.",
				Command: r.helm("mapkubeapis"),
			}
		}
		findings = append(findings, f)
	}
	return findings
}

// addClientAPIs checks the API versions that objects were last applied or written in.
func (a *auditor) addClientAPIs() {
	reported := a.found()
	for id, o := range a.snapshot.Objects {
		if reported[rule.Key{Rule: rule.RemovedAPI, Subject: id}] {
			continue
		}
		applied := a.snapshot.AppliedAs[id]
		if applied != "" {
			a.addClientAPI(id, applied, "last-applied", "it was last applied")
		}
		for _, e := range ownership.Entries(o) {
			// Once the version is gone, removed-api-manager reports the entry. The control plane moves on by itself.
			version := e.APIVersion()
			if version != applied && kubeapi.IsRemoved(version, id.Kind, a.kubeMinor) && a.fateOf(id, version) == removedAhead && !isControlPlane(e.Manager()) {
				a.addClientAPI(id, version, e.Manager(), e.Manager()+" last wrote it")
			}
		}
	}
}

func isControlPlane(manager string) bool {
	return manager == "kube-apiserver" || manager == "kube-controller-manager" || manager == "api-priority-and-fairness-config-producer-v1" ||
		manager == "api-priority-and-fairness-config-consumer-v1" || manager == ownership.BeforeFirstApply
}

func (a *auditor) addClientAPI(id object.ID, apiVersion, source, who string) {
	fate := a.fateOf(id, apiVersion)
	if fate == served {
		return
	}
	f := a.removedAPI(id, apiVersion, source, who, fate)
	f.Severity, f.Fix.Summary = finding.Medium, "Before you upgrade Kubernetes, move the manifest or the program that writes it to the newer API version, and apply it once."
	if fate != removedAhead {
		f.Severity, f.Fix.Summary = finding.Low, "The object still works, but that manifest can no longer be applied. Move it to the newer API version, and apply it once."
	}
	// Two entries of one manager may name the same version.
	if n := len(a.report.Findings); n == 0 || a.report.Findings[n-1].Key != f.Key {
		a.report.Findings = append(a.report.Findings, f)
	}
}
