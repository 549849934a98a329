package finding

import "github.com/vestige-k8s/vestige/internal/core/object"

// Upgrade is the helm upgrade that a preflight has checked.
type Upgrade struct {
	Release   string `json:"release"`
	Namespace string `json:"namespace"`
	Chart     string `json:"chart"`
	// From is the installed version; "" for an install, or if no record was seen.
	From       string `json:"from"`
	To         string `json:"to"`
	ServerSide bool   `json:"serverSide"`
	// Refused means that Helm would end with an error.
	Refused bool `json:"refused"`
	// Creates and Deletes leave out hooks. If the upgrade is refused, they are what it would do once it is not.
	Creates []object.ID `json:"creates"`
	Deletes []object.ID `json:"deletes"`
}
