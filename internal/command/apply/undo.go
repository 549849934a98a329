package apply

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/cluster/guard"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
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
			if change, removes := r.runner.steps[id].removal(); removes {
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

// saveContents adds the objects that go with a Namespace or CRD, so that an undo brings them back after it.
func (r *run) saveContents(ctx context.Context, s *Step) error {
	if !s.IsNamespace() && !s.IsCRD() {
		return nil
	}
	contents, err := r.contentsOf(ctx, s.live)
	if err != nil {
		return err
	}
	r.undo.mu.Lock()
	defer r.undo.mu.Unlock()
	var added []*undoEntry
	for _, id := range contents.IDs() {
		if entry := r.undo.latest[id]; entry != nil && entry.change.Action == guard.Delete {
			entry.change, entry.sent = guard.Deletion(contents[id]), true
			continue
		}
		r.undo.latest[id] = &undoEntry{guard.Deletion(contents[id]), true}
		added = append(added, r.undo.latest[id])
	}
	// An object may be in both a Namespace and a CRD that go, so it goes before the first of them.
	first := slices.IndexFunc(r.undo.entries, func(e *undoEntry) bool {
		return e.change.Action == guard.Delete && (e.change.IsNamespace() || e.change.IsCRD())
	})
	r.undo.entries = slices.Insert(r.undo.entries, max(first, 0), added...)
	if err := r.writeUndo(); err != nil {
		return finalError(err.Error())
	}
	return nil
}

// contentsOf leaves out what comes back by itself: events, and a Namespace's objects that have a controller.
func (r *run) contentsOf(ctx context.Context, container object.Object) (object.Set, error) {
	contents, api, isCRD := object.Set{}, r.runner.cluster.Client(), container.ID().IsCRD()
	for _, versions := range api.Kinds {
		query := kube.Query{Resource: versions[0]}
		switch kind := query.Resource; {
		case isCRD && kind.String() == container.Name():
		case !isCRD && kind.Namespaced && kind.Listable && kind.Resource != "events":
			query.Namespace = container.Name()
		default:
			continue
		}
		err := api.List(ctx, query, func(o object.Object) {
			controlled := slices.ContainsFunc(o.Items("metadata", "ownerReferences"), func(owner object.Object) bool { return owner["controller"] == true })
			if exists(o) && o.Text("metadata", "uid") != "" && (isCRD || !controlled) {
				contents[o.ID()] = o
			}
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("reading its %s for the undo file: %w", query.Resource, err)
		}
	}
	return contents, nil
}

func removesTheSame(a, b guard.Change) bool {
	return a.UID == b.UID && reflect.DeepEqual(a.Fields, b.Fields) && object.Equal(a.Saved.Content(), b.Saved.Content())
}

// closeUndo drops what was never sent, since others may yet remove that themselves, and notes what replaced the recreated objects.
func (r *run) closeUndo() error {
	if r.runner.Plan.UndoFile == "" {
		return nil
	}
	r.undo.entries = slices.DeleteFunc(r.undo.entries, func(e *undoEntry) bool { return !e.sent })
	for _, entry := range r.undo.entries {
		if s := r.runner.steps[entry.change.ID]; s != nil && s.Action == Recreate && s.Done && entry.change.Action == guard.Delete {
			entry.change.Successor = s.live
		}
	}
	err := r.writeUndo()
	if len(r.undo.entries) == 0 {
		r.runner.Plan.UndoFile = ""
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
	path := r.runner.options.UndoFile
	if path == "" {
		folder, err := guard.UndoFolder()
		if err != nil {
			return fmt.Errorf("there is no folder for the undo file: %w; name a file with --undo-file, or set XDG_STATE_HOME", err)
		}
		path = filepath.Join(folder, guard.NewUndoName())
	}
	journal := guard.NewJournal(path, r.runner.cluster.Client().Host)
	if err := journal.Save(changes); err != nil {
		return err
	}
	r.undo.journal, r.runner.Plan.UndoFile = journal, path
	r.progress.tell(Progress{UndoFile: path})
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
	if d.Right == nil || !removal.Has(s.want.object, d.Path) {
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
