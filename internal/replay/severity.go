package replay

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/object"
)

// severity rates a finding by itself. Its consequences can raise it.
func severity(r *result) finding.Severity {
	var s finding.Severity
	switch r.Type {
	case finding.DataLoss:
		return finding.Critical
	case finding.UpgradeBlocked:
		if r.Uncertain {
			return finding.Low
		}
		return finding.High
	case finding.Orphan, finding.MissingObject:
		s = objectSeverity(r)
	default:
		s = fieldSeverity(r)
	}
	if r.byDesign && s.AtLeast(finding.Low) {
		return finding.Low
	}
	return s
}

// raise gives a finding the severity of a consequence, as far as it can be trusted.
func raise(r *result, to finding.Severity) {
	if r.Uncertain && to.AtLeast(finding.Medium) {
		to = finding.Medium
	}
	r.Severity = finding.Worse(r.Severity, to)
}

func objectSeverity(r *result) finding.Severity {
	if r.Type == finding.MissingObject {
		// A hook that runs only at install has done its work by the time it could be missed.
		if r.Is("batch", "Job") || r.Is("", "Pod") {
			return finding.Low
		}
		return finding.Medium
	}
	// These do nothing until something refers to them, which the rules look for.
	inert := []string{"ConfigMap", "Secret", "ServiceAccount", "Namespace", "Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding", "Job", "PriorityClass", "PodTemplate", "NetworkPolicy", object.CRDKind}
	if slices.Contains(inert, r.Kind) && !strings.HasSuffix(r.Group, ".openshift.io") {
		return finding.Low
	}
	return finding.Medium
}

func fieldSeverity(r *result) finding.Severity {
	n := len(r.Path)
	switch {
	case disablesControl(r):
		return finding.Critical
	case n >= 3 && r.Path[n-3] == "metadata" && (r.Path[n-2] == "labels" || r.Path[n-2] == "annotations"):
		return metadataSeverity(r.Path.Last(), r.value, r.freshValue)
	case r.Path.Last() == "description" && !r.Path.HasPrefix("data"), onlyDescriptions(r), onlyOrder(r):
		return finding.Info
	case inertField(r):
		return finding.Low
	}
	return finding.Medium
}

// disablesControl reports whether the upgraded cluster lacks a confinement that the fresh install has.
func disablesControl(r *result) bool {
	switch r.Path.Last() {
	case "privileged":
		return r.value == true && slices.Contains(r.Path, "securityContext")
	case "pod-security.kubernetes.io/enforce":
		return r.IsNamespace() && (r.value == nil || r.value == "privileged") && r.freshValue != nil && r.freshValue != "privileged"
	}
	return false
}

func onlyDescriptions(r *result) bool {
	return r.IsCRD() && len(r.Details) > 0 && !slices.ContainsFunc(r.Details, func(d finding.Detail) bool { return !isDescription(d) })
}

// onlyOrder reports whether two lists hold the same items, where their order means nothing.
func onlyOrder(r *result) bool {
	unordered := []string{"tolerations", "add", "drop", "supplementalGroups", "finalizers", "subjects", "volumes", "accessModes", "policyTypes"}
	a, _ := r.value.([]any)
	b, _ := r.freshValue.([]any)
	within := func(items, list []any) bool {
		return !slices.ContainsFunc(items, func(item any) bool {
			return !slices.ContainsFunc(list, func(other any) bool { return object.Equal(item, other) })
		})
	}
	return slices.Contains(unordered, r.Path.Last()) && within(a, b) && within(b, a)
}

func inertField(r *result) bool {
	// A Job or a hook's Pod has had its run, and a controller names its pods itself.
	if r.Is("batch", "Job") || r.Is("", "Pod") && r.upgraded.Annotation("helm.sh/hook") != "" ||
		slices.Equal(r.Path, object.Path{"spec", "template", "metadata", "name"}) && r.Group == "apps" {
		return true
	}
	switch r.Path.Last() {
	case "terminationMessagePolicy", "terminationMessagePath", "revisionHistoryLimit":
		return true
	case "rules":
		// A controller overwrites those of an aggregated role.
		return r.Kind == "ClusterRole" && r.upgraded["aggregationRule"] != nil
	case "serviceAccount":
		// The deprecated alias does nothing beside serviceAccountName, which has a finding of its own if it differs.
		return holds(r.upgraded.WithAt(r.Path, nil), r.Path)
	}
	// Settings for a rolling update are not read under another strategy.
	if i := slices.Index(r.Path, "rollingUpdate"); i > 0 {
		strategy, _ := r.upgraded.At(r.Path[:i].Child("type"))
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
