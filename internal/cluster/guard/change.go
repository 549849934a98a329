// Package guard changes a cluster so that nothing is lost. Every write is dry-run
// first, is refused if the object has changed since it was read, and is in an
// undo file before it is sent.
package guard

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
)

// Action is what a change does.
type Action string

// The actions.
const (
	Remove Action = "remove"
	Set    Action = "set"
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
	// Fields are removed, or in a Set given their replacements, each only while it has its value.
	Fields []Field `json:"fields,omitempty"`
	// Manager adopts the fields that Manifest holds; see ownership.Claim. In a Set, it is the writer.
	Manager  string        `json:"manager,omitempty"`
	Manifest object.Object `json:"-"`

	// Entries and Saved are filled in by Rehearse. Entries are the owners before a removal
	// or deletion, or the new owner after an adoption; Saved is the object to be deleted.
	Entries []ownership.Entry `json:"entries,omitempty"`
	Saved   object.Object     `json:"saved,omitempty"`
	// Former is the earlier adoption that this one corrects, if any.
	Former ownership.Entry `json:"former,omitempty"`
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
	// Reason says why it is changed.
	Reason string `json:"reason,omitempty"`
	// Index is where in its list an item stood, since order can matter, as in env.
	Index int `json:"index,omitempty"`
	// Replacement is what took its place: a default, a release's value, or a list without some of its items.
	Replacement any `json:"replacement,omitempty"`
	// NewParents counts the enclosing fields that were missing too.
	NewParents int `json:"newParents,omitempty"`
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
		if c.Action == Set && field.Replacement != nil {
			field.NewParents = 0
			for end := len(field.Path) - 1; end > 0 && !live.Has(field.Path[:end]); end-- {
				field.NewParents++
			}
			continue
		}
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

// Edit returns o with the fields removed or replaced, whatever values they have.
func (c *Change) Edit(o object.Object) object.Object {
	var fields []Field
	for _, field := range c.Fields {
		if value, _ := o.At(field.Path); !object.Equal(value, field.Replacement) {
			fields = append(fields, Field{Path: field.Path, Value: field.Replacement, Index: field.Index})
		}
	}
	return withFields(o, fields)
}

// checkFields is all or nothing, as the fields were judged together.
func (c *Change) checkFields(live object.Object) error {
	verdict := errNotNeeded
	for _, field := range c.Fields {
		switch value, _ := live.At(field.Path); {
		case object.Equal(value, field.Replacement):
		case !object.Equal(value, field.Value) || itemIsGone(live, field.Path):
			return leftAlone(fmt.Sprintf("someone has changed %s", field.Path))
		default:
			verdict = nil
		}
	}
	return verdict
}

// earlierAdoption returns the entry that an adoption left, or nil. The server dates an entry
// whenever its manager changes the object, so one without a time has never written what it owns.
func earlierAdoption(live object.Object) ownership.Entry {
	entries := ownership.Entries(live)
	for _, entry := range entries {
		shared := slices.ContainsFunc(entries, func(other ownership.Entry) bool { return !other.Same(entry) && entry.Shares(other) })
		if entry.Operation() == ownership.Apply && entry.Subresource() == "" && entry.Writer().Time == "" && !shared &&
			!strings.HasPrefix(entry.Manager(), removal.ManagerPrefix) {
			return entry
		}
	}
	return nil
}
