package schema

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// clusterKinds lists the kinds of a group that have no namespace, where no CRD may be at hand to say so.
func clusterKinds(group string) string {
	switch group {
	case "":
		return "Namespace Node PersistentVolume ComponentStatus"
	case "admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "authentication.k8s.io",
		"flowcontrol.apiserver.k8s.io", "internal.apiserver.k8s.io", "node.k8s.io", "storagemigration.k8s.io", "migration.k8s.io",
		"config.openshift.io", "console.openshift.io", "oauth.openshift.io", "project.openshift.io", "user.openshift.io",
		"security.internal.openshift.io", "machineconfiguration.openshift.io":
		return "*"
	case "authorization.k8s.io":
		return "SubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview"
	case "certificates.k8s.io":
		return "CertificateSigningRequest ClusterTrustBundle"
	case "networking.k8s.io":
		return "IngressClass IPAddress ServiceCIDR"
	case "policy":
		return "PodSecurityPolicy"
	case "resource.k8s.io":
		return "DeviceClass DeviceTaintRule ResourceSlice"
	case "scheduling.k8s.io":
		return "PriorityClass"
	case "storage.k8s.io":
		return "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass"
	case "snapshot.storage.k8s.io":
		return "VolumeSnapshotClass VolumeSnapshotContent"
	case "gateway.networking.k8s.io":
		return "GatewayClass"
	case "security.openshift.io":
		return "SecurityContextConstraints RangeAllocation"
	case "rbac.authorization.k8s.io", "authorization.openshift.io":
		return "ClusterRole ClusterRoleBinding"
	case "cert-manager.io":
		return "ClusterIssuer"
	}
	return ""
}

type groupKind struct{ group, kind string }

type definition struct {
	crd           object.ID
	clusterScoped bool
}

// Scopes knows the built-in kinds and those that it has learnt. The zero value is ready.
type Scopes struct{ defined map[groupKind]definition }

// Learn takes note of the kind that a CRD defines; it ignores any other object.
func (s *Scopes) Learn(o object.Object) {
	if o.Kind() != object.CRDKind || !o.ID().IsCRD() || o.Text("spec", "names", "kind") == "" {
		return
	}
	if s.defined == nil {
		s.defined = map[groupKind]definition{}
	}
	s.defined[groupKind{o.Text("spec", "group"), o.Text("spec", "names", "kind")}] = definition{
		object.ID{Group: object.CRDGroup, Kind: object.CRDKind, Name: o.Name()}, o.Text("spec", "scope") == "Cluster",
	}
}

// CRD returns the identity of the learnt CRD that defines an object's kind.
func (s *Scopes) CRD(id object.ID) (object.ID, bool) {
	d, ok := s.defined[groupKind{id.Group, id.Kind}]
	return d.crd, ok
}

// ClusterScoped reports whether an object's kind is known to have no namespace.
func (s *Scopes) ClusterScoped(id object.ID) bool {
	if d, ok := s.defined[groupKind{id.Group, id.Kind}]; ok {
		return d.clusterScoped
	}
	kinds := clusterKinds(id.Group)
	return kinds == "*" || strings.Contains(kinds, id.Kind) && slices.Contains(strings.Fields(kinds), id.Kind)
}

// Place returns o as a client sends it: in the given namespace if it names
// none, and with no namespace if its kind has none.
func (s *Scopes) Place(o object.Object, namespace string) object.Object {
	id := o.ID()
	switch {
	case s.ClusterScoped(id):
		return o.Without("metadata", "namespace")
	case id.Namespace == "" && namespace != "":
		return o.With(namespace, "metadata", "namespace")
	}
	return o
}
