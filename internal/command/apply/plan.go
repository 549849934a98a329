package apply

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
)

// Plan is an apply as data. It holds no Secret's values.
type Plan struct {
	SchemaVersion int    `json:"schemaVersion"`
	Release       string `json:"release"`
	Namespace     string `json:"namespace"`
	// From is "" at the first apply.
	From string `json:"from,omitempty"`
	To   string `json:"to"`
	// TakesOver marks a first apply that finds objects there, and Resumes one that follows an unfinished apply.
	TakesOver bool    `json:"takesOver,omitempty"`
	Resumes   bool    `json:"resumes,omitempty"`
	Steps     []*Step `json:"steps"`
	// Blockers stop the apply before its first write.
	Blockers []Blocker `json:"blockers"`
	// Notes say what the preflight could not check, and what --force overrode.
	Notes []string `json:"notes,omitempty"`
	// Unread lists the input that could not be read. While a file of the source is among it, nothing is pruned.
	Unread []finding.Unread `json:"unread,omitempty"`
	// UndoFile holds what Run removed; "" if that was nothing.
	UndoFile string `json:"undoFile,omitempty"`
	// Completed is set once Run has ended well.
	Completed bool `json:"completed"`
}

// Action is what happens to an object.
type Action string

// The actions.
const (
	Create    Action = "create"
	Update    Action = "update"
	Recreate  Action = "recreate"
	Delete    Action = "delete"
	Unchanged Action = "unchanged"
	// Keep is for an object that differs from a fresh install and is not to be touched.
	Keep Action = "keep"
	// Await is for a ClusterOperator, which is only waited for.
	Await   Action = "await"
	Blocked Action = "blocked"
)

// Writes reports whether the action changes the cluster.
func (a Action) Writes() bool { return a == Create || a == Update || a == Recreate || a == Delete }

// Step is the plan for one object.
type Step struct {
	object.ID
	Action  Action   `json:"action"`
	Changes []Change `json:"changes,omitempty"`
	// Kept is where the object will still differ from a fresh install.
	Kept []record.Kept `json:"kept,omitempty"`
	Note string        `json:"note,omitempty"`
	// Done is set once the step has been carried out.
	Done bool `json:"done,omitempty"`

	// want is nil for an object that the release has dropped.
	want *manifest
	// shipped is want as the release has it, if want has been given others' items, and theirs holds those.
	shipped *manifest
	theirs  []removal.Field
	// live is the object before the step, and after it once Done; result is what a dry run made of it.
	live, result object.Object
	// repair, if set, is an update to send first, for what an apply alone would leave or be refused for.
	repair  object.Object
	past    *removal.Past
	pending *record.Pending
	// residue are the fields to remove, and remaining those of them that will resist.
	residue, remaining []object.Path
	// deferred means that the object's CRD changes first, so the server cannot judge it yet.
	deferred  bool
	blocker   string
	unchecked string
	// listed keeps a dropped object in the inventory, so that a later apply may prune it.
	listed bool
	// ran means that an apply of this very manifest got past its gate, and has not been seen to fail since.
	ran bool
}

// Op is what a change does to its field.
type Op string

// The ops.
const (
	Add     Op = "add"
	Remove  Op = "remove"
	Replace Op = "replace"
)

// Change is one field of an object that is updated or recreated.
type Change struct {
	Op       Op          `json:"op"`
	Path     object.Path `json:"path"`
	From     any         `json:"from"`
	To       any         `json:"to"`
	Redacted bool        `json:"redacted,omitempty"`
	// Overrides names other writers of a field that the release sets or drops.
	Overrides []string `json:"overrides,omitempty"`
}

// Blocker is a reason not to begin.
type Blocker struct {
	// ID is empty if it concerns the whole release.
	object.ID
	Location *object.Position `json:"location,omitempty"`
	Reason   string           `json:"reason"`
}

// Count returns the number of steps with that action.
func (p *Plan) Count(action Action) int {
	n := 0
	for _, step := range p.Steps {
		if step.Action == action {
			n++
		}
	}
	return n
}

// Writes reports whether the plan changes any object.
func (p *Plan) Writes() bool {
	return slices.ContainsFunc(p.Steps, func(s *Step) bool { return s.Action.Writes() })
}

func (s *Step) block(format string, args ...any) {
	s.Action, s.blocker = Blocked, fmt.Sprintf(format, args...)
}

func (s *Step) keep(reason string) { s.Action, s.Kept = Keep, []record.Kept{{Reason: reason}} }
