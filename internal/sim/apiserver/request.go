// Package apiserver answers requests for one object as an API server would, in
// memory: patches, defaults, field ownership and refusals.
package apiserver

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Verb is what a request does.
type Verb string

// The verbs. Server-side apply is a Patch.
const (
	Get    Verb = "get"
	Create Verb = "create"
	Update Verb = "update"
	Patch  Verb = "patch"
	Delete Verb = "delete"
)

// Request is one call about one object. It means the same to a real API server.
type Request struct {
	Verb Verb
	ID   object.ID
	// APIVersion is the version in which the client writes and reads.
	APIVersion string
	// Body is the object, or the patch. A JSON patch, which is a list, goes in Operations.
	Body       object.Object
	Operations []byte
	PatchType  types.PatchType
	// Manager is the field manager; Force takes conflicting fields in an apply patch.
	Manager string
	Force   bool
	// DryRun has a patch answered, and nothing stored.
	DryRun bool
	// Manifest is what the release ships for the object, if known; it is never sent. A
	// write is not refused if this would fail a fresh install too, as history is not the cause.
	Manifest object.Object
	// ShippedCRD is a custom resource's definition as the same release ships it, if known.
	ShippedCRD object.Object
}

// Refusal is an upgrade step that a server, or the applier itself, turns down
// because of what the cluster already holds.
type Refusal struct {
	// Path is the field that the message names, without list indexes; empty if it names none.
	Path object.Path
	// Others are the fields that the message goes on to name.
	Others []object.Path
	// Fields are the exact fields at fault, with keyed items, where Path is too coarse to tell.
	Fields []object.Path
	// Changed are the places inside the Fields of an Immutable refusal where the write differs.
	Changed []object.Path
	// Message is in the real tool's words, and never holds a Secret's values.
	Message string
	Reason  Reason
	// PatchFailed means that an Invalid write failed before there was an object to validate.
	PatchFailed bool
	// Holder is the object that has the port or address, if that is Allocated.
	Holder object.ID
}

func (r *Refusal) Error() string { return r.Message }

// IsInvalid reports whether the server answered with the status Invalid, on which a forcing tool deletes the object.
func (r *Refusal) IsInvalid() bool { return r != nil && strings.Contains(r.Message, " is invalid: ") }

// Reason is the kind of a refusal.
type Reason string

// The reasons.
const (
	Immutable      Reason = "immutable"       // the field cannot change
	Invalid        Reason = "invalid"         // only the merge with the old object made it invalid
	StoredVersion  Reason = "stored-version"  // a CRD drops a version that objects were stored in
	Conflict       Reason = "conflict"        // another manager owns the field
	NotAdoptable   Reason = "not-adoptable"   // the object exists and belongs to no Helm release
	RemovedAPI     Reason = "removed-api"     // Helm's stored manifest holds an API that is gone
	HookExists     Reason = "hook-exists"     // the object of a Helm hook is left from an earlier run
	NoSuchKind     Reason = "no-such-kind"    // the cluster's CRD lacks the kind, the version, a field or a value
	Allocated      Reason = "allocated"       // another Service holds the node port or address
	TooLarge       Reason = "too-large"       // an object, or Helm's record, is over a size limit
	DroppedVersion Reason = "dropped-version" // managedFields name a version that the CRD no longer lists
)

// AsRefusal returns the refusal in err, or nil. Any other error is a fault in the input.
func AsRefusal(err error) *Refusal {
	refusal, _ := errors.AsType[*Refusal](err)
	return refusal
}
