package dump

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

// place is what a file's path says about its content.
type place struct {
	// expectsObjects is set in the folders where a gather puts nothing else.
	expectsObjects bool
	// listsAll means that a typed list here holds every object of its kind in the namespace.
	listsAll  bool
	namespace string
	// implied is the type of objects that do not state theirs.
	implied schema.GroupVersionKind
}

func placeOf(name string) place {
	steps := strings.Split(filepath.ToSlash(name), "/")
	slices.Reverse(steps)
	steps = append(steps, "", "", "", "")
	base := strings.TrimSuffix(steps[0], path.Ext(steps[0]))
	switch {
	case steps[3] == "namespaces":
		return place{expectsObjects: true, listsAll: true, namespace: steps[2]}
	case steps[2] == "cluster-scoped-resources":
		return place{expectsObjects: true, listsAll: true}
	case steps[2] == "namespaces", steps[4] == "namespaces", steps[3] == "cluster-scoped-resources":
		return place{expectsObjects: true}
	case !strings.HasSuffix(name, ".json"):
		return place{}
	// An Insights archive:
	case steps[1] == "config" && base == "version":
		return implying("config.openshift.io/v1", "ClusterVersion")
	case steps[2] == "config" && steps[1] == "clusteroperator":
		return implying("config.openshift.io/v1", "ClusterOperator")
	case steps[2] == "config" && steps[1] == "securitycontextconstraint":
		return implying("security.openshift.io/v1", "SecurityContextConstraints")
	case steps[3] == "config" && steps[2] == "pod":
		return implying("v1", "Pod")
	}
	return place{}
}

// namesKind reports whether a file is named for a kind that rules need, as pods.json is.
func namesKind(name string) bool {
	resource, _, _ := strings.Cut(filepath.Base(name), ".")
	return slices.ContainsFunc(snapshot.Kinds(), func(kind snapshot.Kind) bool { return kind.Resource == resource && kind.Required() })
}

func implying(apiVersion, kind string) place {
	return place{expectsObjects: true, implied: schema.FromAPIVersionAndKind(apiVersion, kind)}
}
