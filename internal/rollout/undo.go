package rollout

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/repair/guard"
	"github.com/vestige-k8s/vestige/internal/rollout/converge"
)

// undoLog is what a run has in its undo file. The whole plan is saved at the start,
// so the file is written again only for a step that turns out otherwise.
type undoLog struct {
	mu      sync.Mutex
	journal *guard.Journal
	entries []*undoEntry
	latest  map[object.ID]*undoEntry
}

type undoEntry struct {
	change guard.Change
	// sent means that the write may have reached the server.
	sent bool
}

func (l *undoLog) add(change guard.Change) *undoEntry {
	entry := &undoEntry{change: change}
	l.entries, l.latest[change.ID] = append(l.entries, entry), entry
	return entry
}

// savePlannedRemovals goes in the order of the writes, which an undo reverses: a Namespace comes back before its objects.
func (r *run) savePlannedRemovals() error {
	r.undo.latest = map[object.ID]*undoEntry{}
	for _, lane := range slices.Concat(r.stages()...) {
		for _, id := range lane.IDs {
			if change, removes := r.steps[id].removal(); removes {
				r.undo.add(change)
			}
		}
	}
	if len(r.undo.entries) == 0 {
		return nil
	}
	return r.writeUndo()
}

// saveRemoval returns once the undo file holds what the step is about to remove.
func (r *run) saveRemoval(s *Step) error {
	change, removes := s.removal()
	if !removes {
		return nil
	}
	r.undo.mu.Lock()
	defer r.undo.mu.Unlock()
	entry := r.undo.latest[s.ID]
	if entry == nil || !removesTheSame(entry.change, change) {
		// An earlier attempt may have removed fields that this one no longer sees.
		if entry == nil || entry.sent && entry.change.Action == guard.Remove {
			entry = r.undo.add(change)
		}
		entry.change = change
		if err := r.writeUndo(); err != nil {
			return finalError(err.Error())
		}
	}
	entry.sent = true
	return nil
}

func removesTheSame(a, b guard.Change) bool {
	return a.UID == b.UID && reflect.DeepEqual(a.Fields, b.Fields) && object.Equal(a.Saved.Content(), b.Saved.Content())
}

// closeUndo drops what was never sent, since others may yet remove that themselves, and notes what replaced the recreated objects.
func (r *run) closeUndo() error {
	if r.Plan.UndoFile == "" {
		return nil
	}
	r.undo.entries = slices.DeleteFunc(r.undo.entries, func(e *undoEntry) bool { return !e.sent })
	for _, entry := range r.undo.entries {
		if s := r.steps[entry.change.ID]; s.Action == Recreate && s.Done && entry.change.Action == guard.Delete {
			entry.change.Successor = s.live
		}
	}
	err := r.writeUndo()
	if len(r.undo.entries) == 0 {
		r.Plan.UndoFile = ""
	}
	return err
}

func (r *run) writeUndo() error {
	changes := make([]guard.Change, len(r.undo.entries))
	for i, entry := range r.undo.entries {
		changes[i] = entry.change
	}
	if r.undo.journal != nil {
		return r.undo.journal.Save(changes)
	}
	path := r.options.UndoFile
	if path == "" {
		folder, err := guard.UndoFolder()
		if err != nil {
			return fmt.Errorf("there is no folder for the undo file: %w; name a file with --undo-file, or set XDG_STATE_HOME", err)
		}
		path = filepath.Join(folder, guard.NewUndoName())
	}
	journal := guard.NewJournal(path, r.cluster.api().Host)
	if err := journal.Save(changes); err != nil {
		return err
	}
	r.undo.journal, r.Plan.UndoFile = journal, path
	r.tell(Progress{UndoFile: path})
	return nil
}

// removal describes what the step takes from the cluster, if anything.
func (s *Step) removal() (change guard.Change, removes bool) {
	switch s.Action {
	case Delete, Recreate:
		return guard.Deletion(s.live), true
	case Update:
		var fields []guard.Field
		for _, d := range object.Diff(withBookkeeping(s.live), withBookkeeping(s.result), s.past.Shape) {
			if s.loses(d) {
				fields = append(fields, guard.Field{Path: d.Path, Value: d.Left, Replacement: d.Right})
			}
		}
		return guard.Removal(s.live, fields), len(fields) > 0
	}
	return guard.Change{}, false
}

// withBookkeeping is an object's content with the annotations by which kubectl and Helm know it as theirs.
func withBookkeeping(o object.Object) object.Object {
	return o.Content().With(o.Get("metadata", "annotations"), "metadata", "annotations")
}

// loses tells a removal from the release's change to a value of its own: the field
// goes or falls back to a default, a list loses an item, or another writer's value is overwritten.
func (s *Step) loses(d object.Difference) bool {
	if d.Left == nil {
		return false
	}
	if d.Right == nil || !converge.Has(s.want.object, d.Path) {
		return true
	}
	if before, isList := d.Left.([]any); isList {
		after, _ := d.Right.([]any)
		return slices.ContainsFunc(before, func(item any) bool {
			return !slices.ContainsFunc(after, func(kept any) bool { return object.Equal(item, kept) })
		})
	}
	return slices.ContainsFunc(s.Changes, func(c Change) bool { return len(c.Overrides) > 0 && slices.Equal(c.Path, d.Path) })
}
