// Package severity rates a difference from a fresh install by what it does.
package severity

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Difference is a finding with what rating it needs.
type Difference struct {
	*finding.Finding
	// Kept is the upgraded cluster's value and Wanted the fresh install's, never redacted.
	Kept, Wanted any
	// Object is as the upgraded cluster has it.
	Object object.Object
	// ByDesign marks what the applier keeps on purpose.
	ByDesign bool
}

// Of rates a finding by itself. Its consequences can raise it.
func Of(d Difference) finding.Severity {
	var s finding.Severity
	switch d.Type {
	case finding.DataLoss:
		return finding.Critical
	case finding.UpgradeBlocked:
		if d.Uncertain {
			return finding.Low
		}
		return finding.High
	case finding.Orphan, finding.MissingObject:
		s = objectSeverity(d)
	default:
		s = fieldSeverity(d)
	}
	if d.ByDesign && s.AtLeast(finding.Low) {
		return finding.Low
	}
	return s
}

// Raise gives a finding the severity of a consequence, as far as it can be trusted. A grant counts
// in full: nothing shows while it is there, so nobody would look for it unless told.
func Raise(f *finding.Finding, to finding.Severity, isGrant bool) {
	if f.Uncertain && !isGrant && to.AtLeast(finding.Medium) {
		to = finding.Medium
	}
	f.Severity = finding.Worse(f.Severity, to)
}

func objectSeverity(d Difference) finding.Severity {
	if d.Type == finding.MissingObject {
		// A hook that runs only at install has done its work by the time it could be missed.
		if d.Is("batch", "Job") || d.Is("", "Pod") {
			return finding.Low
		}
		return finding.Medium
	}
	// These do nothing until something refers to them, which the rules look for.
	inert := []string{"ConfigMap", "Secret", "ServiceAccount", "Namespace", "Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding", "Job", "PriorityClass", "PodTemplate", "NetworkPolicy", object.CRDKind}
	if slices.Contains(inert, d.Kind) && !strings.HasSuffix(d.Group, ".openshift.io") {
		return finding.Low
	}
	return finding.Medium
}

func fieldSeverity(d Difference) finding.Severity {
	n := len(d.Path)
	switch {
	case disablesControl(d):
		return finding.Critical
	case n >= 3 && d.Path[n-3] == "metadata" && (d.Path[n-2] == "labels" || d.Path[n-2] == "annotations"):
		return metadataSeverity(d.Path.Last(), d.Kept, d.Wanted)
	case d.Path.Last() == "description" && !d.Path.HasPrefix("data"), onlyDescriptions(d), onlyOrder(d):
		return finding.Info
	case inertField(d):
		return finding.Low
	}
	return finding.Medium
}

// disablesControl reports whether the upgraded cluster lacks a confinement that the fresh install has.
func disablesControl(d Difference) bool {
	switch d.Path.Last() {
	case "privileged":
		return d.Kept == true && slices.Contains(d.Path, "securityContext")
	case "pod-security.kubernetes.io/enforce":
		return d.IsNamespace() && (d.Kept == nil || d.Kept == "privileged") && d.Wanted != nil && d.Wanted != "privileged"
	}
	return false
}

func onlyDescriptions(d Difference) bool {
	return d.IsCRD() && len(d.Details) > 0 && !slices.ContainsFunc(d.Details, func(detail finding.Detail) bool { return !detail.IsDescription() })
}

// onlyOrder reports whether two lists hold the same items, where their order means nothing.
func onlyOrder(d Difference) bool {
	unordered := []string{"tolerations", "add", "drop", "supplementalGroups", "finalizers", "subjects", "volumes", "accessModes", "policyTypes"}
	a, _ := d.Kept.([]any)
	b, _ := d.Wanted.([]any)
	return slices.Contains(unordered, d.Path.Last()) && len(object.MissingFrom(a, b)) == 0 && len(object.MissingFrom(b, a)) == 0
}

func inertField(d Difference) bool {
	// A Job or a hook's Pod has had its run, and a controller names its pods itself.
	if d.Is("batch", "Job") || d.Is("", "Pod") && d.Object.Annotation("helm.sh/hook") != "" ||
		slices.Equal(d.Path, object.Path{"spec", "template", "metadata", "name"}) && d.Group == "apps" {
		return true
	}
	switch d.Path.Last() {
	case "terminationMessagePolicy", "terminationMessagePath", "revisionHistoryLimit":
		return true
	case "rules":
		// A controller overwrites those of an aggregated role.
		return d.Kind == "ClusterRole" && d.Object["aggregationRule"] != nil
	case "serviceAccount":
		// The deprecated alias does nothing beside serviceAccountName, which has a finding of its own if it differs.
		return d.Object.WithAt(d.Path, nil).HasSpelling(d.Path)
	}
	// Settings for a rolling update are not read under another strategy.
	if i := slices.Index(d.Path, "rollingUpdate"); i > 0 {
		strategy, _ := d.Object.At(d.Path[:i].Child("type"))
		return strategy != "RollingUpdate"
	}
	return false
}

// metadataSeverity rates a label or annotation by what is known to read its key.
func metadataSeverity(key string, value, freshValue any) finding.Severity {
	prefix, name, hasPrefix := strings.Cut(key, "/")
	if !hasPrefix {
		prefix, name = "", key
	}
	switch {
	case isBookkeeping(prefix, name):
		return finding.Info
	case key == "openshift.io/node-selector":
		// Here "" means no selector, and absent the cluster's default one.
		return finding.Medium
	case (value == nil || value == "") && (freshValue == nil || freshValue == "") && acts(prefix, name):
		return finding.Low
	case acts(prefix, name):
		return finding.Medium
	}
	return finding.Low
}

func inDomain(prefix string, domains ...string) bool {
	return slices.ContainsFunc(domains, func(domain string) bool { return prefix == domain || strings.HasSuffix(prefix, "."+domain) })
}

func isBookkeeping(prefix, name string) bool {
	switch {
	case prefix == "helm.sh":
		return name != "resource-policy"
	case prefix == "app.kubernetes.io":
		return name == "managed-by" || name == "version"
	case prefix == "":
		return name == "chart" || name == "heritage" || name == "description"
	case name == "description" || name == "display-name" || name == "change-cause":
		return true
	}
	return inDomain(prefix, "release.openshift.io", "capability.openshift.io", "api-approved.openshift.io", "api-approved.kubernetes.io",
		"api.openshift.io", "kubebuilder.io", "controller-tools.k8s.io") || name == "controller-tools.k8s.io"
}

// acts reports whether a widely used controller changes its behaviour on the key.
func acts(prefix, name string) bool {
	if prefix == "" {
		return name == "istio-injection"
	}
	if prefix == "openshift.io" {
		return name == "run-level" || name == "cluster-monitoring" || name == "required-scc" || strings.HasPrefix(name, "sa.scc.")
	}
	return name == "ingress.class" || strings.HasPrefix(name, "is-default-") || strings.HasPrefix(name, "aggregate-to-") || strings.HasPrefix(name, "inject") ||
		inDomain(prefix, "pod-security.kubernetes.io", "security.openshift.io", "workload.openshift.io", "network.openshift.io",
			"service.alpha.openshift.io", "service.beta.openshift.io", "router.openshift.io", "ingress.kubernetes.io",
			"service.kubernetes.io", "service.beta.kubernetes.io", "scheduler.alpha.kubernetes.io", "security.beta.kubernetes.io",
			"security.alpha.kubernetes.io", "cluster-autoscaler.kubernetes.io", "external-dns.alpha.kubernetes.io", "prometheus.io",
			"cert-manager.io", "istio.io", "linkerd.io", "eks.amazonaws.com", "iam.gke.io", "azure.workload.identity", "vault.hashicorp.com")
}
