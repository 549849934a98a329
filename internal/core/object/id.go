package object

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// ID identifies an object across API versions, files and releases.
type ID struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// CRDGroup and CRDKind name CustomResourceDefinitions.
const (
	CRDGroup = "apiextensions.k8s.io"
	CRDKind  = "CustomResourceDefinition"
)

// NamespaceID identifies the Namespace of that name.
func NamespaceID(name string) ID { return ID{Kind: "Namespace", Name: name} }

// ID returns the identity as written, with a retired group replaced by the one
// that serves the same stored object. An object with no name goes by its generateName.
func (o Object) ID() ID {
	group, _, hasGroup := strings.Cut(o.APIVersion(), "/")
	if !hasGroup {
		group = ""
	}
	kind := o.Kind()
	return ID{CurrentGroup(group, kind), kind, o.Namespace(), cmp.Or(o.Name(), o.Text("metadata", "generateName"))}
}

// CurrentGroup returns the group that serves a kind today.
func CurrentGroup(group, kind string) string {
	switch group {
	case "extensions":
		switch kind {
		case "Deployment", "DaemonSet", "ReplicaSet":
			return "apps"
		case "Ingress", "NetworkPolicy":
			return "networking.k8s.io"
		case "PodSecurityPolicy":
			return "policy"
		}
	case "":
		// OpenShift served its own kinds without a group before it had any.
		switch kind {
		case "SecurityContextConstraints":
			return "security.openshift.io"
		case "Route":
			return "route.openshift.io"
		case "ImageStream":
			return "image.openshift.io"
		case "DeploymentConfig":
			return "apps.openshift.io"
		case "BuildConfig":
			return "build.openshift.io"
		}
	}
	return group
}

// Is reports whether the object is of that group and kind.
func (id ID) Is(group, kind string) bool { return id.Kind == kind && id.Group == group }

// IsCRD reports whether id is a CustomResourceDefinition.
func (id ID) IsCRD() bool { return id.Is(CRDGroup, CRDKind) }

// IsNamespace reports whether id is a Namespace.
func (id ID) IsNamespace() bool { return id.Is("", "Namespace") }

// IsSecret reports whether id is a Secret.
func (id ID) IsSecret() bool { return id.Is("", "Secret") }

// HoldsData reports whether deleting the object destroys users' data.
func (id ID) HoldsData() bool {
	return id.IsCRD() || id.IsNamespace() || id.Is("", "PersistentVolumeClaim") || id.Is("", "PersistentVolume")
}

// ContainersFirst orders Namespaces and CRDs before the objects that need them, and otherwise as Compare does.
func ContainersFirst(a, b ID) int {
	switch first, other := a.IsNamespace() || a.IsCRD(), b.IsNamespace() || b.IsCRD(); {
	case first == other:
		return a.Compare(b)
	case first:
		return -1
	}
	return 1
}

// String reads like "Deployment shop/web".
func (id ID) String() string {
	if id.Namespace == "" {
		return id.Kind + " " + id.Name
	}
	return id.Kind + " " + id.Namespace + "/" + id.Name
}

// Compare orders by kind, group, namespace and name.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Group, other.Group),
		cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Name, other.Name))
}

// Set is a cluster, simulated or real.
type Set map[ID]Object

// IDs returns every identity, sorted.
func (s Set) IDs() []ID { return slices.SortedFunc(maps.Keys(s), ID.Compare) }

// OfKind returns the sorted identities of one kind.
func (s Set) OfKind(group, kind string) []ID {
	var ids []ID
	for id := range s {
		if id.Is(group, kind) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, ID.Compare)
	return ids
}
