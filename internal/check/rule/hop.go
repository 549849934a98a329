package rule

import (
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// Hop is one operation on a whole cluster. It must not change.
type Hop struct {
	Before, After Side
	Tool          applier.Applier
	Verb          applier.Verb
	// Requests returns the writes that the tool sent for an object, in order. A refused one is the last.
	Requests func(object.ID) []apiserver.Request
}

// Side is the cluster at one end of a hop.
type Side struct {
	Release *history.Release
	// Shipped is the release's manifests, with their namespaces filled in.
	Shipped map[object.ID][]history.Manifest
	// Objects is what the cluster holds. One whose upgrade was refused is as if created again.
	Objects object.Set
}

// RunHop checks a hop against rules, and returns the hits in order.
func RunHop(h *Hop, rules ...Rule) []Hit {
	return collect(rules, func(r Rule) []Hit { return r.CheckHop(h) })
}
