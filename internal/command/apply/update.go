package apply

import (
	"cmp"
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
)

// maxRereads bounds how often a plan is made anew because its object keeps changing.
const maxRereads = 10

// planUpdate finds the mildest way to converge an object that exists: a server-side
// apply, else an update before that apply, else deleting and creating it.
func (r *Runner) planUpdate(ctx context.Context, s *Step) error {
	if s.past == nil {
		s.past = r.pastOf(s.live)
	}
	for attempt := 0; ; attempt++ {
		s.Action, s.repair, s.Note = Update, nil, ""
		clashes := r.spareItems(s)
		if len(clashes) > 0 {
			s.block("%s %s, and vestige cannot tell them from the release's own; put them in the manifest, or replace the list with %s",
				clashes[0].Path, clashes[0].Reason, pruneFlag(s.ID))
			return nil
		}
		u := update{r, r.cluster.Client(), s, s.past.Judge(s.live, r.fresh(s.want))}
		err := u.plan(ctx)
		if err == nil {
			u.checkTaken()
		}
		if !apierrors.IsConflict(err) || attempt == maxRereads {
			return err
		}
		if s.live, err = r.cluster.Client().Get(ctx, s.want.Target); err != nil {
			return err
		} else if !exists(s.live) {
			return r.planCreate(ctx, s)
		}
	}
}

// spareItems gives the step's manifest the items that others added to its lists, and returns the lists in which that cannot be done.
func (r *Runner) spareItems(s *Step) (clashes []removal.Field) {
	s.want, s.theirs = cmp.Or(s.shipped, s.want), nil
	if r.askedFor(s.ID) {
		return nil
	}
	merged := s.past.Merge(s.live, r.fresh(s.want))
	if len(merged.Kept) > 0 {
		spared := *s.want
		spared.object = merged.Manifest
		s.shipped, s.want, s.theirs = s.want, &spared, merged.Kept
	}
	return merged.Clashes
}

// checkTaken blocks a step that drops a field, such as a container, within which someone else has written.
func (u update) checkTaken() {
	s := u.step
	if !s.Action.Writes() || u.runner.askedFor(s.ID) {
		return
	}
	for _, change := range s.Changes {
		if others := s.past.Takes(u.verdict, change.Path); change.Op == Remove && len(others) > 0 {
			s.block("dropping %s would also remove what %s wrote; move that, or allow it with %s", change.Path, strings.Join(others, " and "), pruneFlag(s.ID))
			return
		}
	}
}

// update plans the step of one object that exists.
type update struct {
	runner  *Runner
	client  *kube.Client
	step    *Step
	verdict removal.Verdict
}

func (u update) plan(ctx context.Context) error {
	s := u.step
	if s.deferred {
		err := u.conclude(u.verdict.Target, "")
		u.runner.checkDeferred(s)
		return err
	}
	if !u.client.Serves(s.want.Target) {
		s.block("the cluster does not serve %s in %s; use a version that is served", s.Kind, s.want.APIVersion)
		return nil
	}
	applied, applyErr := u.client.ForceApply(ctx, s.want.object, u.runner.dryRun())
	switch {
	case applyErr == nil && len(u.surviving(applied)) == 0:
		return u.conclude(applied, "")
	case applyErr != nil && !apierrors.IsInvalid(applyErr):
		return u.refuse(applyErr)
	}
	repaired, repairErr := u.client.Update(ctx, u.verdict.Target, u.runner.dryRun())
	switch {
	case repairErr == nil && u.staysHeadless(repaired):
		return u.planImmutable(ctx, applied, "a headless Service cannot get an address")
	case repairErr == nil && applyErr == nil && len(u.surviving(repaired)) == len(u.surviving(applied)):
		return u.conclude(applied, putBack)
	case repairErr == nil:
		s.repair = u.verdict.Target
		return u.conclude(repaired, putBack)
	case kube.IsImmutable(repairErr):
		return u.planImmutable(ctx, applied, kube.DescribeImmutable(s.ID, repairErr))
	case applyErr == nil && kube.IsAnswer(repairErr):
		return u.planPartly(ctx, applied, "the server refuses to remove it: "+kube.Describe(s.ID, repairErr))
	}
	return u.refuse(repairErr)
}

const putBack = "the server puts it back when it is removed"

func (u update) refuse(err error) error {
	if err = u.runner.refused(u.step, err); err != nil {
		return err
	}
	if u.step.Action != Blocked {
		// No dry run is to be had, so take the way that works in every case.
		if len(u.verdict.Resets) > 0 {
			u.step.repair = u.verdict.Target
		}
		return u.conclude(u.verdict.Target, "")
	}
	if len(u.verdict.Kept) > 0 && len(u.runner.past) == 0 {
		u.step.blocker += "; if it clashes with what an earlier tool left, pass --history"
	}
	return nil
}

// surviving returns the fields that were to go and that a result still has.
func (u update) surviving(result object.Object) []removal.Field {
	return slices.DeleteFunc(slices.Clone(u.verdict.Resets), func(f removal.Field) bool { return !f.In(result) })
}

func (u update) staysHeadless(result object.Object) bool {
	return u.step.Is("", "Service") && slices.ContainsFunc(u.surviving(result), func(f removal.Field) bool { return f.Value == "None" })
}

// planImmutable decides on a change that an update cannot make. Applied is nil if the manifest itself needs it.
func (u update) planImmutable(ctx context.Context, applied object.Object, why string) error {
	s := u.step
	obstacle := "pass --recreate to delete and create it"
	if data := u.dataIn(); data != "" {
		obstacle = "it is never recreated, as " + data
	} else if u.runner.options.Recreate {
		dependents, err := u.runner.dependents(ctx, s.ID)
		if err != nil {
			return err
		}
		taken := dependents.WhyKeep(s.live)
		if taken == "" || u.runner.askedFor(s.ID) {
			return u.planRecreate(ctx, why)
		}
		obstacle = taken + "; allow that with " + pruneFlag(s.ID)
	}
	if applied != nil {
		return u.planPartly(ctx, applied, "it cannot change in place; "+obstacle)
	}
	s.block("it cannot change in place (%s); %s", why, obstacle)
	return nil
}

// planPartly tries the leftovers one by one, so that one that cannot go does not keep the others.
func (u update) planPartly(ctx context.Context, applied object.Object, stuck string) error {
	result := applied
	target := applied.With(u.step.live.Get("metadata", "managedFields"), "metadata", "managedFields")
	for _, field := range u.surviving(applied) {
		next := u.verdict.Reset(target, field.Path)
		switch repaired, err := u.client.Update(ctx, next, u.runner.dryRun()); {
		case err == nil && !field.In(repaired):
			target, result, u.step.repair = next, repaired, next
		case err != nil && !kube.IsAnswer(err):
			return err
		}
	}
	return u.conclude(result, stuck)
}

// dataIn says what deleting the object could destroy; "" if nothing.
func (u update) dataIn() string {
	s := u.step
	_, custom := u.runner.crdID(s.want.Target)
	switch {
	case s.live.HoldsData():
		return "it holds data"
	case custom && !s.Is("apiregistration.k8s.io", "APIService"):
		return "its controller may keep data for it"
	case s.IsSecret() && slices.ContainsFunc(u.verdict.Kept, func(f removal.Field) bool { return object.IsSecretValue(s.ID, f.Path) }):
		return "it holds values that others wrote"
	}
	return ""
}

func (u update) planRecreate(ctx context.Context, why string) error {
	s := u.step
	s.pending = &record.Pending{}
	for _, field := range u.verdict.Kept {
		s.pending.Carried = append(s.pending.Carried, record.Field{Path: field.Path, Value: field.Value})
	}
	for _, entry := range ownership.Entries(s.live) {
		if len(s.pending.Carried) > 0 && entry.Manager() != u.runner.manager && entry.Subresource() != "status" {
			s.pending.Owners = append(s.pending.Owners, entry)
		}
	}
	// The server validates before it looks for the name, so this proves that the object can come back.
	_, err := u.client.Create(ctx, s.successor(), u.runner.dryRun())
	if err != nil && !apierrors.IsAlreadyExists(err) && !kube.IsHeldByOld(err) {
		if !kube.IsAnswer(err) {
			return err
		}
		s.block("it cannot change in place, and the server would refuse to create it again: %s", kube.Describe(s.ID, err))
		return nil
	}
	if err := u.client.Delete(ctx, s.live, u.runner.dryRun()); err != nil {
		return u.refuse(err)
	}
	err = u.conclude(u.verdict.Target, "")
	s.Action, s.Note = Recreate, why
	return err
}

// successor is the manifest with what others wrote on the object that it replaces.
func (s *Step) successor() object.Object {
	o := s.want.object
	for _, field := range s.pending.Carried {
		o = removal.Put(o, field.Path, field.Value)
	}
	return o
}

// conclude fills in the step from the object that it will leave. Stuck is the reason for any field that fails to go.
func (u update) conclude(result object.Object, stuck string) error {
	s := u.step
	s.result, s.Changes, s.Kept, s.residue, s.remaining = result, u.changes(result), nil, nil, nil
	for _, field := range u.verdict.Resets {
		s.residue = append(s.residue, field.Path)
	}
	for _, field := range s.theirs {
		s.Kept = append(s.Kept, record.Kept{Path: field.Path, Reason: field.Reason})
	}
	for _, field := range u.verdict.Kept {
		if field.In(result) {
			s.Kept = append(s.Kept, record.Kept{Path: field.Path, Reason: field.Reason})
		}
	}
	for _, field := range u.surviving(result) {
		if object.Prune(field.Value) != nil && stuck != "" {
			s.Kept, s.remaining = append(s.Kept, record.Kept{Path: field.Path, Reason: stuck}), append(s.remaining, field.Path)
		}
	}
	if !object.Equal(s.live.Content(), result.Content()) {
		return nil
	}
	taken, err := s.past.TakeOver(result)
	if s.repair != nil || !object.Same(taken, result) || s.isHandingBack(result) || !object.Equal(u.runner.ownFields(s.live), u.runner.ownFields(result)) {
		s.Note = "only the owners of its fields change"
	} else {
		s.Action = Unchanged
	}
	return err
}

func (r *Runner) ownFields(o object.Object) any { return ownership.Applied(o, r.manager)["fieldsV1"] }

func (u update) changes(result object.Object) []Change {
	s := u.step
	var changes []Change
	for _, d := range object.Diff(s.live.Content(), result.Content(), s.past.Shape) {
		change := Change{Op: Add, Path: d.Path, From: d.Left, To: d.Right}
		if d.Left != nil {
			change.Op, change.Overrides = Replace, u.verdict.UnrelatedManagers(d.Path)
		}
		if d.Right == nil {
			change.Op = Remove
		}
		if object.IsSecretValue(s.ID, d.Path) {
			change.From, change.To, change.Redacted = nil, nil, true
		}
		changes = append(changes, change)
	}
	return changes
}
