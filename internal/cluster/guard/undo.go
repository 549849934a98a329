package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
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
	// containers are the Namespaces and CRDs that a dry run would have brought back.
	var containers []object.Object
	for _, change := range slices.Backward(file.Changes) {
		result, err := w.attempt(ctx, &change, success, func(live object.Object) error {
			if change.Action == Delete && slices.ContainsFunc(containers, func(c object.Object) bool { return contains(c, change.ID) }) {
				return nil
			}
			return w.reverse(ctx, &change, live, dryRun)
		})
		switch {
		case change.Action != Delete:
		case result.Outcome == Planned && (change.IsNamespace() || change.IsCRD()):
			containers = append(containers, change.Saved)
		case result.Outcome == Done && change.IsCRD():
			cluster := kube.NewCluster(w.Client)
			err = cluster.AwaitCRD(ctx, change.Saved, nil)
			w.Client = cluster.Client()
		}
		if err == nil && change.Action != Adopt && !dryRun {
			_, err = w.attempt(ctx, &change, Done, func(live object.Object) error { return w.restoreOwners(ctx, &change, live) })
		}
		if err != nil {
			return results, fmt.Errorf("%w; run the command again to finish", err)
		}
		result.Fields = forDisplay(result.Fields)
		results = append(results, result)
	}
	return results, nil
}

// contains reports whether an object cannot exist without that Namespace or CRD.
func contains(container object.Object, id object.ID) bool {
	if container.ID().IsNamespace() {
		return id.Namespace == container.Name()
	}
	kind := kube.KindOf(container)
	return id.Is(kind.Group, kind.Kind)
}

// forDisplay leaves out replacements, and kubectl's copy of the whole manifest, as both may hold secrets.
func forDisplay(fields []Field) []Field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Replacement = nil
		if fields[i].Path.Last() == object.LastApplied {
			fields[i].Value = nil
		}
	}
	return fields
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

// restore puts back each field that is still as the change left it.
func (w Writer) restore(ctx context.Context, change *Change, live object.Object, dryRun bool) error {
	var missing []Field
	verdict := errNotNeeded
	for _, field := range change.Fields {
		switch value, present := live.At(field.Path); {
		case object.Equal(value, field.Value):
		case present && !object.Equal(value, field.Replacement) && !ownedOnlyBy(live, field.Path, fixManager):
			verdict = leftAlone(fmt.Sprintf("someone has since set %s", field.Path))
		case !present && itemIsGone(live, field.Path):
			verdict = leftAlone(fmt.Sprintf("someone has since removed the item that held %s", field.Path))
		default:
			missing = append(missing, field)
		}
	}
	if len(missing) == 0 {
		return verdict
	}
	err := w.patch(ctx, live, withFields(live, missing), undoManager, dryRun, nil)
	if apierrors.IsInvalid(err) {
		// One field that clashes with a newer one must not keep the others out.
		if accepted, refused := w.sift(ctx, live, missing); len(accepted) > 0 && len(refused) > 0 {
			verdict = leftAlone(fmt.Sprintf("the server refuses %s: %s", refused[0].Path, kube.Describe(change.ID, err)))
			err = w.patch(ctx, live, withFields(live, accepted), undoManager, dryRun, nil)
		}
	}
	if err != nil || errors.Is(verdict, errNotNeeded) {
		return err
	}
	return leftAlone(verdict.Error() + "; the other fields are restored")
}

// sift finds by dry runs the fields that can come back. It goes round again after
// a success, since one field may need another, as a mount needs its volume.
func (w Writer) sift(ctx context.Context, live object.Object, fields []Field) (accepted, refused []Field) {
	refused = slices.Clone(fields)
	for before := -1; len(accepted) > before; {
		before = len(accepted)
		refused = slices.DeleteFunc(refused, func(field Field) bool {
			next := append(slices.Clip(accepted), field)
			if w.patch(ctx, live, withFields(live, next), undoManager, true, nil) != nil {
				return false
			}
			accepted = next
			return true
		})
	}
	return accepted, refused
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

func withFields(o object.Object, fields []Field) object.Object {
	for _, field := range slices.SortedStableFunc(slices.Values(fields), func(a, b Field) int { return a.Index - b.Index }) {
		o = withField(o, field)
	}
	return o
}

func withField(o object.Object, field Field) object.Object {
	if field.Value == nil {
		return withoutField(o, field)
	}
	parent := field.Path[:len(field.Path)-1]
	holder, _ := o.At(parent)
	if list, isList := holder.([]any); isList && object.FindItem(list, field.Path.Last()) < 0 {
		return o.WithAt(parent, slices.Insert(slices.Clone(list), min(max(field.Index, 0), len(list)), field.Value))
	}
	return o.WithAt(field.Path, field.Value)
}

// withoutField also takes out the parents that came with the field, unless they now hold another.
func withoutField(o object.Object, field Field) object.Object {
	o = o.WithAt(field.Path, nil)
	for end := len(field.Path) - 1; end >= max(1, len(field.Path)-field.NewParents); end-- {
		if parent, _ := o.At(field.Path[:end]); object.Prune(parent) == nil {
			o = o.WithAt(field.Path[:end], nil)
		}
	}
	return o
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
	if change.Former != nil {
		others = append(others, change.Former)
	}
	return w.patch(ctx, live, ownership.WithEntries(live, others...), undoManager, dryRun, nil)
}

func (w Writer) recreate(ctx context.Context, change *Change, live object.Object, dryRun bool) error {
	switch {
	case live != nil && live.Get("metadata", "deletionTimestamp") != nil:
		return leftAlone("it is still being deleted; undo again once it is gone")
	case live != nil && (change.checkIdentity(live) == nil || object.Equal(live.Content(), change.Saved.Content())):
		return errNotNeeded
	case live != nil && live.Text("metadata", "uid") != change.Successor.Text("metadata", "uid"):
		return leftAlone("another object has taken its name")
	case live != nil && (live.HoldsData() || !object.Equal(live.Content(), change.Successor.Content())):
		return leftAlone("the object that replaced it has changed since, or holds data; delete that, and undo again")
	}
	if _, err := w.Client.Resource(change.Target); err != nil {
		return leftAlone(err.Error())
	}
	saved := change.Saved.Without("status").WithoutJobUID()
	for _, field := range [...]string{"uid", "resourceVersion", "creationTimestamp", "generation"} {
		saved = saved.Without("metadata", field)
	}
	return twice(dryRun, func(dry bool) error {
		if live != nil {
			if err := w.Client.Delete(ctx, live, kube.Write{DryRun: dry}); err != nil {
				return err
			}
		}
		_, err := w.Client.Create(ctx, saved, kube.Write{Manager: undoManager, DryRun: dry})
		// The server validates before it looks for the name, so this dry run has passed.
		if dry && live != nil && (apierrors.IsAlreadyExists(err) || kube.IsHeldByOld(err)) {
			return nil
		}
		return err
	})
}
