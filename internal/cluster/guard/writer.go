package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
)

const (
	fixManager = "vestige-fix"
	// maxConflicts bounds how often a write starts again because the object changed under it.
	maxConflicts = 20
)

// Writer makes and undoes changes in one cluster.
type Writer struct {
	Client *kube.Client
}

// Rehearse dry-runs each change against the object as it is now, and records what would undo it.
func (w Writer) Rehearse(ctx context.Context, changes []Change) ([]Result, error) {
	results := make([]Result, 0, len(changes))
	for _, change := range changes {
		change.Fields = slices.Clone(change.Fields)
		result, err := w.attempt(ctx, &change, Planned, func(live object.Object) error {
			if err := w.record(ctx, &change, live); err != nil {
				return err
			}
			return w.make(ctx, &change, live, true)
		})
		if err != nil {
			return results, err
		}
		results = append(results, result)
	}
	return results, nil
}

// Apply makes the changes that Rehearse planned, after adding them to the undo
// file. If it fails, it still returns what it had done.
func (w Writer) Apply(ctx context.Context, rehearsed []Result, undoPath string) ([]Result, error) {
	results := slices.Clone(rehearsed)
	if len(changesWith(results, Planned)) == 0 {
		return results, nil
	}
	journal := NewJournal(undoPath, w.Client.Host)
	if err := journal.Save(changesWith(results, Planned)); err != nil {
		return results, err
	}
	missed := map[object.ID]bool{}
	for i := range results {
		change := results[i].Change
		if results[i].Outcome != Planned {
			continue
		}
		result, err := w.attempt(ctx, &change, Done, func(live object.Object) error {
			if j := slices.IndexFunc(change.Needs, func(id object.ID) bool { return missed[id] }); j >= 0 {
				return leftAlone(fmt.Sprintf("the change to %s, which it needs, was not made", change.Needs[j]))
			}
			return w.make(ctx, &change, live, false)
		})
		if err != nil {
			return results, fmt.Errorf("%w; run the command again to finish", err)
		}
		results[i], missed[change.ID] = result, missed[change.ID] || result.Outcome == LeftAlone
	}
	// What others did meanwhile is not ours to undo.
	return results, journal.Save(changesWith(results, Done))
}

func changesWith(results []Result, outcome Outcome) []Change {
	var changes []Change
	for _, result := range results {
		if result.Outcome == outcome {
			changes = append(changes, result.Change)
		}
	}
	return changes
}

// attempt runs write on the object as it is now, nil if it is gone, and again after each conflict.
func (w Writer) attempt(ctx context.Context, change *Change, success Outcome, write func(live object.Object) error) (Result, error) {
	for range maxConflicts {
		live, err := w.Client.Get(ctx, change.Target)
		if err == nil {
			err = write(live)
		}
		reason, isLeft := errors.AsType[leftAlone](err)
		switch {
		case err == nil:
			return Result{Change: *change, Outcome: success}, nil
		case errors.Is(err, errNotNeeded):
			return Result{Change: *change, Outcome: NotNeeded}, nil
		case isLeft:
			return Result{*change, LeftAlone, string(reason)}, nil
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err) && live != nil:
		case apierrors.IsInvalid(err), apierrors.IsForbidden(err), apierrors.IsBadRequest(err), kube.IsUndecodable(err), apierrors.IsNotFound(err):
			return Result{*change, LeftAlone, "the server refuses it: " + kube.Describe(change.ID, err)}, nil
		default:
			return Result{}, fmt.Errorf("%s: %w", change.ID, err)
		}
	}
	return Result{*change, LeftAlone, "others keep changing the object; try again later"}, nil
}

// record fills in what an undo will need.
func (w Writer) record(ctx context.Context, change *Change, live object.Object) error {
	if live == nil {
		return errNotNeeded
	}
	if change.UID == "" {
		change.UID = live.Text("metadata", "uid")
	}
	switch change.Action {
	case Remove, Set:
		change.noteFields(live)
	case Delete:
		change.Saved, change.Entries = live, ownership.Entries(live)
	case Adopt:
		return w.recordAdoption(ctx, change, live)
	}
	return nil
}

func (w Writer) recordAdoption(ctx context.Context, change *Change, live object.Object) error {
	if ownership.Tracked(live) {
		change.Former = earlierAdoption(live)
		if change.Former != nil {
			change.Entries = []ownership.Entry{ownership.Entry(object.Object(change.Former).With(change.Manager, "manager"))}
		}
		return nil
	}
	applied, err := w.Client.ForceApply(ctx, ownership.Claim(live, change.Manifest), kube.Write{Manager: change.Manager, DryRun: true})
	if err != nil {
		return err
	}
	entry := ownership.Applied(applied, change.Manager)
	if entry == nil {
		return leftAlone("it has no field to own")
	}
	change.Entries = []ownership.Entry{ownership.Entry(object.Object(entry).Without("time"))}
	return nil
}

func (w Writer) make(ctx context.Context, change *Change, live object.Object, dryRun bool) error {
	if live == nil {
		return errNotNeeded
	}
	if err := change.checkIdentity(live); err != nil {
		return err
	}
	switch change.Action {
	case Remove, Set:
		return w.edit(ctx, change, live, dryRun)
	case Adopt:
		return w.adopt(ctx, change, live, dryRun)
	}
	return w.delete(ctx, change, live, dryRun)
}

func (w Writer) edit(ctx context.Context, change *Change, live object.Object, dryRun bool) error {
	if err := change.checkFields(live); err != nil {
		return err
	}
	return w.patch(ctx, live, change.Edit(live), cmp.Or(change.Manager, fixManager), dryRun, func(reply object.Object) error {
		for i, field := range change.Fields {
			value, present := reply.At(field.Path)
			switch {
			case field.Replacement != nil && (!present || object.Equal(value, field.Value)):
				return leftAlone(fmt.Sprintf("the server or a webhook does not keep the new %s", field.Path))
			case field.Replacement != nil:
				// An undo must know the value as it is stored, with its defaults.
				change.Fields[i].Replacement = value
			case present && object.Equal(value, field.Value):
				return leftAlone(fmt.Sprintf("the server or a webhook puts %s back", field.Path))
			}
		}
		return nil
	})
}

func (w Writer) adopt(ctx context.Context, change *Change, live object.Object, dryRun bool) error {
	if ownership.Applied(live, change.Manager) != nil {
		return errNotNeeded
	}
	if ownership.Tracked(live) && (change.Former == nil || !object.Equal(map[string]any(earlierAdoption(live)), map[string]any(change.Former))) {
		return leftAlone("it already has field managers")
	}
	entries := append(slices.DeleteFunc(ownership.Entries(live), change.Former.Same), change.Entries...)
	return w.patch(ctx, live, ownership.WithEntries(live, entries...), fixManager, dryRun, func(reply object.Object) error {
		// A server answers 200 to managedFields that it ignores.
		if ownership.Applied(reply, change.Manager) == nil {
			return leftAlone("the server ignores the new managedFields")
		}
		return nil
	})
}

func (w Writer) delete(ctx context.Context, change *Change, live object.Object, dryRun bool) error {
	switch {
	case live.HoldsData():
		return leftAlone("deleting it would destroy data")
	case live.Get("metadata", "deletionTimestamp") != nil:
		return errNotNeeded
	case !object.Equal(live.Content(), change.Saved.Content()):
		return leftAlone("someone has changed it, so it is in use")
	}
	return twice(dryRun, func(dry bool) error { return w.Client.Delete(ctx, live, kube.Write{DryRun: dry}) })
}

// twice sends a write as a dry run and then, unless that is all that is wanted, for real.
func twice(dryRunOnly bool, write func(dryRun bool) error) error {
	if err := write(true); err != nil || dryRunOnly {
		return err
	}
	return write(false)
}

// patch turns live into edited, if the stored object is still live.
func (w Writer) patch(ctx context.Context, live, edited object.Object, manager string, dryRun bool, check func(reply object.Object) error) error {
	return twice(dryRun, func(dry bool) error {
		reply, err := w.Client.Edit(ctx, live, edited, kube.Write{Manager: manager, DryRun: dry})
		if err != nil || check == nil || !dry {
			return err
		}
		return check(reply)
	})
}
