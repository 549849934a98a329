package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/kube"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/ownership"
)

// undoManager holds restored fields until they are given back to their owners.
const undoManager = "vestige-undo"

// Undo reverses the file's changes, last first. It leaves whatever others have
// written since, and may be run again, as after a kill.
func (w Writer) Undo(ctx context.Context, file *UndoFile, dryRun bool) ([]Result, error) {
	success := Done
	if dryRun {
		success = Planned
	}
	var results []Result
	for _, change := range slices.Backward(file.Changes) {
		result, err := w.attempt(ctx, &change, success, func(live object.Object) error { return w.reverse(ctx, &change, live, dryRun) })
		if err == nil && change.Action != Adopt && !dryRun {
			_, err = w.attempt(ctx, &change, Done, func(live object.Object) error { return w.restoreOwners(ctx, &change, live) })
		}
		if err != nil {
			return results, fmt.Errorf("%w; run the command again to finish", err)
		}
		results = append(results, result)
	}
	return results, nil
}

func (w Writer) reverse(ctx context.Context, change *Change, live object.Object, dryRun bool) error {
	if change.Action == Delete {
		return w.recreate(ctx, change, live, dryRun)
	}
	if live == nil {
		return leftAlone("the object is gone")
	}
	if err := change.checkIdentity(live); err != nil {
		return err
	}
	if change.Action == Adopt {
		return w.disown(ctx, change, live, dryRun)
	}
	return w.restore(ctx, change, live, dryRun)
}

// restore puts back each field that is still absent.
func (w Writer) restore(ctx context.Context, change *Change, live object.Object, dryRun bool) error {
	edited, verdict := live, errNotNeeded
	for _, field := range slices.SortedStableFunc(slices.Values(change.Fields), func(a, b Field) int { return a.Index - b.Index }) {
		value, present := live.At(field.Path)
		switch {
		case present && !object.Equal(value, field.Value) && !ownedOnlyBy(live, field.Path, fixManager):
			verdict = leftAlone(fmt.Sprintf("someone has since set %s", field.Path))
		case !present && itemIsGone(live, field.Path):
			verdict = leftAlone(fmt.Sprintf("someone has since removed the item that held %s", field.Path))
		case !object.Equal(value, field.Value):
			edited = withField(edited, field)
		}
	}
	if object.Same(edited, live) {
		return verdict
	}
	if err := w.patch(ctx, live, edited, undoManager, dryRun, nil); err != nil || errors.Is(verdict, errNotNeeded) {
		return err
	}
	return leftAlone(verdict.Error() + "; the other fields are restored")
}

// ownedOnlyBy tells a default that the server filled in on removal from another writer's value.
func ownedOnlyBy(live object.Object, path object.Path, manager string) bool {
	writers := ownership.Writers(live, path)
	return len(writers) == 1 && writers[0].Manager == manager
}

func itemIsGone(live object.Object, path object.Path) bool {
	for i, segment := range path[:len(path)-1] {
		if _, present := live.At(path[:i+1]); !present && strings.Contains(segment, "=") {
			return true
		}
	}
	return false
}

func withField(o object.Object, field Field) object.Object {
	parent := field.Path[:len(field.Path)-1]
	holder, _ := o.At(parent)
	if list, isList := holder.([]any); isList && object.FindItem(list, field.Path.Last()) < 0 {
		return o.WithAt(parent, slices.Insert(slices.Clone(list), min(max(field.Index, 0), len(list)), field.Value))
	}
	return o.WithAt(field.Path, field.Value)
}

// restoreOwners is a write of its own because the server gives a changed field to whoever changed it.
func (w Writer) restoreOwners(ctx context.Context, change *Change, live object.Object) error {
	if !ownership.HasManager(live, undoManager) {
		return errNotNeeded
	}
	edited, err := ownership.GiveBack(live, undoManager, change.Entries)
	if err != nil {
		return err
	}
	return w.patch(ctx, live, edited, undoManager, false, nil)
}

func (w Writer) disown(ctx context.Context, change *Change, live object.Object, dryRun bool) error {
	entry := ownership.Applied(live, change.Manager)
	if entry == nil {
		return errNotNeeded
	}
	if entry.Writer() != change.Entries[0].Writer() || !slices.EqualFunc(entry.Paths(), change.Entries[0].Paths(), slices.Equal) {
		return leftAlone(change.Manager + " has since applied the object")
	}
	others := slices.DeleteFunc(ownership.Entries(live), entry.Same)
	return w.patch(ctx, live, ownership.WithEntries(live, others...), undoManager, dryRun, nil)
}

func (w Writer) recreate(ctx context.Context, change *Change, live object.Object, dryRun bool) error {
	switch {
	case live != nil && live.Get("metadata", "deletionTimestamp") != nil:
		return leftAlone("it is still being deleted; undo again once it is gone")
	case live != nil && (change.checkIdentity(live) == nil || object.Equal(live.Content(), change.Saved.Content())):
		return errNotNeeded
	case live != nil:
		return leftAlone("another object has taken its name")
	}
	saved := change.Saved.Without("status").WithoutJobUID()
	for _, field := range [...]string{"uid", "resourceVersion", "creationTimestamp", "generation"} {
		saved = saved.Without("metadata", field)
	}
	return twice(dryRun, func(dry bool) error {
		_, err := w.Client.Create(ctx, saved, kube.Write{Manager: undoManager, DryRun: dry})
		return err
	})
}
