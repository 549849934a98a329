package object

// LastApplied is the annotation in which kubectl remembers the previous manifest.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// The annotations with which Helm marks an object as a release's.
const (
	HelmReleaseName      = "meta.helm.sh/release-name"
	HelmReleaseNamespace = "meta.helm.sh/release-namespace"
)

// Content returns o without what servers and tools record about it, leaving
// what two clusters can be compared by.
func (o Object) Content() Object {
	o = o.Without("status")
	for _, field := range [...]string{
		"uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
		"generation", "resourceVersion", "selfLink", "managedFields",
	} {
		o = o.Without("metadata", field)
	}
	for _, key := range [...]string{
		LastApplied, HelmReleaseName, HelmReleaseNamespace,
		"deprecated.daemonset.template.generation", "deployment.kubernetes.io/revision",
		"operator.openshift.io/spec-hash", "argocd.argoproj.io/tracking-id",
	} {
		o = o.Without("metadata", "annotations", key)
	}
	for _, key := range [...]string{
		"kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace", "helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace",
	} {
		o = o.Without("metadata", "labels", key)
	}
	return o
}

// IsSecretValue reports whether the field at p holds, or may quote, a Secret's values.
func IsSecretValue(id ID, p Path) bool {
	return id.IsSecret() && (p.HasPrefix("data") || p.HasPrefix("stringData") || p.HasPrefix("metadata", "annotations", LastApplied))
}

// Redacted returns o fit for output: a Secret keeps its keys, with null values.
func (o Object) Redacted() Object {
	if !o.ID().IsSecret() {
		return o
	}
	o = o.Without("metadata", "annotations", LastApplied)
	for _, field := range [...]string{"data", "stringData"} {
		if o[field] == nil {
			continue
		}
		keys := Object{}
		for key := range o.Map(field) {
			keys[key] = nil
		}
		o = o.With(keys, field)
	}
	return o
}

// WithoutJobUID returns a Job without the selector and labels that the server derives from its UID.
func (o Object) WithoutJobUID() Object {
	if !o.ID().Is("batch", "Job") || o.Get("spec", "manualSelector") == true {
		return o
	}
	for _, label := range [...]string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
		o = o.Without("metadata", "labels", label).Without("spec", "template", "metadata", "labels", label)
	}
	return o.Without("spec", "selector")
}
