package applier

import (
	"fmt"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
)

// UnreadableRecord is Helm's refusal of an upgrade whose stored manifest has an object in an API version that is not served.
func UnreadableRecord(stored object.Object) *apiserver.Refusal {
	return &apiserver.Refusal{
		Reason: apiserver.RemovedAPI,
		Fields: []object.Path{{"apiVersion"}},
		Message: fmt.Sprintf("unable to build kubernetes objects from current release manifest: resource mapping not found for name: %q: "+
			"no matches for kind %q in version %q", stored.Name(), stored.Kind(), stored.APIVersion()),
	}
}
