package snapshot

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Server is what a cluster tells of its API. A dump tells only which kinds it has without a namespace.
type Server struct {
	// KubeVersion is like "v1.34.1".
	KubeVersion string
	// Served lists the API versions of each kind.
	Served        map[schema.GroupKind][]string
	ClusterScoped map[schema.GroupKind]bool
	// Unanswered holds the groups that the server lists and cannot describe.
	Unanswered map[string]bool
}

// APIVersions lists what a chart sees in .Capabilities.
func (s Server) APIVersions() []string {
	all := map[string]bool{}
	for kind, versions := range s.Served {
		for _, version := range versions {
			all[version], all[version+"/"+kind.Kind] = true, true
		}
	}
	return slices.Sorted(maps.Keys(all))
}

// Describe says what the server offers. It comes before any object.
func (b *Builder) Describe(server Server) { b.snapshot.Server = server }

// clusterScoped reads from a dump's CRDs, and from the objects that a server stored, which kinds have no namespace.
func clusterScoped(objects object.Set) map[schema.GroupKind]bool {
	kinds := map[schema.GroupKind]bool{}
	for id, o := range objects {
		if id.IsCRD() && o.Text("spec", "scope") == "Cluster" {
			kinds[schema.GroupKind{Group: o.Text("spec", "group"), Kind: o.Text("spec", "names", "kind")}] = true
		} else if id.Namespace == "" && o.Text("metadata", "uid") != "" {
			kinds[schema.GroupKind{Group: id.Group, Kind: id.Kind}] = true
		}
	}
	return kinds
}
