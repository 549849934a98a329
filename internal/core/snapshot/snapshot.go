// Package snapshot is a real cluster as a set of objects, with what the set
// leaves out. Its sub-packages fill one from a live cluster or a dump.
package snapshot

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
)

// Snapshot is what was read of one cluster. Its objects hold no Secret's values.
type Snapshot struct {
	// Objects are cut down to what rules read, except those that Options named.
	Objects object.Set
	// Live is set if the objects came from an API server and not from files.
	Live bool
	// Stripped means that a dump has no managedFields at all, so their absence says nothing.
	Stripped bool
	Server
	// AppliedAs holds the API version in each object's last-applied annotation.
	AppliedAs map[object.ID]string
	// Helm holds the revisions that Helm recorded, in no order.
	Helm []HelmRevision
	// Records holds those of `vestige apply`, in no order.
	Records []*record.Record
	// Unread is what rules need and could not be read; Unknown is what else is missing.
	Unread  []finding.Unread
	Unknown []finding.Unknown
	// Seen counts the objects read, kept or not; SkippedFiles the files that held none.
	Seen, SkippedFiles int

	complete map[scope]bool
	absent   map[object.ID]bool
	partial  map[object.ID]bool
	cut      map[object.ID]bool
	secrets  digests
}

// scope is a kind in one namespace, or in all if the namespace is "".
type scope struct {
	schema.GroupKind
	namespace string
}

// Complete reports whether the snapshot has every object of a kind in a namespace; "" asks for all of them.
func (s *Snapshot) Complete(group, kind, namespace string) bool {
	gk := schema.GroupKind{Group: group, Kind: kind}
	return s.complete[scope{gk, ""}] || s.complete[scope{gk, namespace}]
}

// Gone reports whether the object is known not to exist. One that is merely not in the snapshot is unknown.
func (s *Snapshot) Gone(id object.ID) bool {
	return s.Objects[id] == nil && (s.absent[id] || s.Complete(id.Group, id.Kind, id.Namespace))
}

// Lacks reports whether a cluster has no such namespace, or a dump nothing of it.
func (s *Snapshot) Lacks(namespace string) bool {
	for id := range s.Objects {
		if id.Namespace == namespace || id == object.NamespaceID(namespace) {
			return false
		}
	}
	return !s.Live || s.Gone(object.NamespaceID(namespace))
}

// Whole reports whether the snapshot has the object with nothing cut, but for a Secret's values.
func (s *Snapshot) Whole(id object.ID) bool {
	partial, wanted := s.partial[id]
	return wanted && !partial
}

// Cut reports whether an object without managedFields has, or may have, fields that the snapshot lacks.
func (s *Snapshot) Cut(id object.ID) bool { return s.cut[id] }
