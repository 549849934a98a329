// Package guard changes a cluster so that nothing is lost. Every write is dry-run
// first, is refused if the object has changed since it was read, and is in an
// undo file before it is sent.
package guard

import (
	"errors"
	"fmt"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
)

// Action is what a change does.
type Action string

// The actions.
const (
	Remove Action = "remove"
	Adopt  Action = "adopt"
	Delete Action = "delete"
)

// Change is one write to one object, with what undoes it.
type Change struct {
	Action Action `json:"action"`
	kube.Target
	// UID tells the object from a later one of the same name.
	UID string `json:"uid"`
	// Reason says why an object is adopted or deleted.
	Reason string `json:"reason,omitempty"`
	// Needs lists the objects whose changes, if any, must have been made first.
	Needs []object.ID `json:"-"`
	// Fields are removed, each only while it has its value.
	Fields []Field `json:"fields,omitempty"`
	// Manager adopts the fields that Manifest holds; see ownership.Claim.
	Manager  string        `json:"manager,omitempty"`
	Manifest object.Object `json:"-"`

	// Entries and Saved are filled in by Rehearse. Entries are the owners before a removal
	// or deletion, or the new owner after an adoption; Saved is the object to be deleted.
	Entries []ownership.Entry `json:"entries,omitempty"`
	Saved   object.Object     `json:"saved,omitempty"`
	// Successor is the object that was created in the place of Saved, if any.
	Successor object.Object `json:"successor,omitempty"`
	// Run tells the changes of runs that share an undo file apart.
	Run string `json:"run,omitempty"`
}

// Field is a field and its value.
type Field struct {
	Path object.Path `json:"path"`
	// Value may be left nil for Rehearse to fill in, as snapshots hold no Secret's values.
	Value any `json:"value"`
	// Reason says why it is removed.
	Reason string `json:"reason,omitempty"`
	// Index is where in its list an item stood, since order can matter, as in env.
	Index int `json:"index,omitempty"`
	// Replacement is what took its place: a default, or a list without some of its items.
	Replacement any `json:"replacement,omitempty"`
}

// Removal describes a write that takes the fields from live.
func Removal(live object.Object, fields []Field) Change {
	change := Change{Action: Remove, Target: kube.TargetOf(live), UID: live.Text("metadata", "uid"), Fields: fields}
	change.noteFields(live)
	return change
}

// Deletion describes a write that deletes live.
func Deletion(live object.Object) Change {
	return Change{Action: Delete, Target: kube.TargetOf(live), UID: live.Text("metadata", "uid"), Saved: live, Entries: ownership.Entries(live)}
}

// noteFields fills in the fields' values, places and owners.
func (c *Change) noteFields(live object.Object) {
	c.Entries = ownership.Entries(live)
	for i := range c.Fields {
		field := &c.Fields[i]
		if field.Value == nil {
			field.Value, _ = live.At(field.Path)
		}
		parent, _ := live.At(field.Path[:len(field.Path)-1])
		if list, isList := parent.([]any); isList {
			field.Index = object.FindItem(list, field.Path.Last())
		}
	}
}

// Outcome is what became of a change.
type Outcome string

// The outcomes.
const (
	Planned   Outcome = "planned"    // the dry run passed
	Done      Outcome = "done"       // it was written
	NotNeeded Outcome = "not-needed" // the cluster is already so
	LeftAlone Outcome = "left-alone" // someone else has written since, or the server refuses
)

// Result is a change and what became of it.
type Result struct {
	Change
	Outcome Outcome
	// Why explains LeftAlone.
	Why string
}

// errNotNeeded and leftAlone end a change without ending the run.
var errNotNeeded = errors.New("not needed")

type leftAlone string

func (l leftAlone) Error() string { return string(l) }

func (c *Change) checkIdentity(live object.Object) error {
	if live.Text("metadata", "uid") != c.UID {
		return leftAlone("the object was deleted and created again")
	}
	return nil
}

// without returns live without the fields. It is all or nothing, as the fields were judged together.
func (c *Change) without(live object.Object) (object.Object, error) {
	edited := live
	for _, field := range c.Fields {
		value, present := live.At(field.Path)
		if present && !object.Equal(value, field.Value) {
			return nil, leftAlone(fmt.Sprintf("someone has changed %s", field.Path))
		}
		if present {
			edited = edited.WithAt(field.Path, nil)
		}
	}
	if object.Same(edited, live) {
		return nil, errNotNeeded
	}
	return edited, nil
}
