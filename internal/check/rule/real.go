package rule

import (
	"fmt"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

// The rules that only an audit runs.
const (
	ContainerFailing   = "container-failing"
	OperatorDegraded   = "operator-degraded"
	PodBypassed        = "pod-admitted-in-bypass"
	PodOutsideRange    = "pod-outside-uid-range"
	RemovedAPIManager  = "removed-api-manager"
	Residue            = "residue"
	RetiredManager     = "retired-manager"
	StaleStoredVersion = "stale-stored-version"
	UIDRangeInvalid    = "uid-range-invalid"
	UIDRangeLate       = "uid-range-late"
	UIDRangeMissing    = "uid-range-missing"
	UIDRangeOverlap    = "uid-range-overlap"
	UIDRangeWrongMCS   = "uid-range-mcs"
	UntrackedObject    = "untracked-object"
)

// SCCAnnotation is where admission records the SCC that admitted a pod.
const SCCAnnotation = "openshift.io/scc"

func realRules() []Rule {
	return []Rule{
		containerFailing(), operatorDegraded(), podBypassed(), podOutsideRange(), removedAPIManager(), residue(), retiredManager(),
		staleStoredVersion(), uidRangeInvalid(), uidRangeLate(), uidRangeMissing(), uidRangeOverlap(), uidRangeWrongMCS(), untrackedObject(),
	}
}

// source tells how the objects were read; it is empty for a cluster given as objects alone.
func (c *Cluster) source() *snapshot.Snapshot {
	if c.Snapshot == nil {
		return &snapshot.Snapshot{}
	}
	return c.Snapshot
}

// OfKind returns the sorted identities of one kind. The slice must not be changed.
func (c *Cluster) OfKind(group, kind string) []object.ID {
	c.kindsOnce.Do(func() {
		c.kinds = map[object.ID][]object.ID{}
		for _, id := range c.Objects.IDs() {
			key := object.ID{Group: id.Group, Kind: id.Kind}
			c.kinds[key] = append(c.kinds[key], id)
		}
	})
	return c.kinds[object.ID{Group: group, Kind: kind}]
}

func annotationPath(key string) object.Path { return object.Path{"metadata", "annotations", key} }

// rangeOf returns a namespace's UID range, if it has a usable one.
func rangeOf(namespace object.Object) (uidrange.Block, bool) {
	block, err := uidrange.ParseBlock(namespace.Annotation(uidrange.UIDRangeAnnotation))
	return block, err == nil && !block.Empty()
}

const fewNames = 3

// rangedNamespace is an example Namespace with the given range and MCS label.
func rangedNamespace(name, block, level string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Namespace
metadata:
  name: %s
  annotations:
    openshift.io/sa.scc.uid-range: %q
    openshift.io/sa.scc.mcs: %q
`, name, block, level)
}

func shopNamespace() string { return rangedNamespace("shop", "1000570000/10000", "s0:c24,c9") }
