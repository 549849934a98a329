package apply

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
)

// planPrune decides on an object that the release no longer ships.
func (r *Runner) planPrune(ctx context.Context, s *Step) error {
	if r.operator.owns(s.live) {
		s.keep("dropped, but the running cluster-version operator owns it")
		return nil
	}
	if r.askedFor(s.ID) {
		return r.planDelete(ctx, s)
	}
	orphan, past := removal.Orphan{Live: s.live, Listed: r.lists(s.live), Helm: r.evidence.helm, OtherHelm: r.evidence.otherHelm(s.ID)}, r.pastOf(s.live)
	why := past.WhyKeepObject(orphan)
	if why == "" {
		// Only now is it worth listing every kind.
		dependents, err := r.dependents(ctx, s.ID)
		if err != nil {
			return err
		}
		why = dependents.WhyKeep(s.live)
	}
	if why == "" {
		return r.planDelete(ctx, s)
	}
	s.keep("dropped, but " + why + "; delete it with " + pruneFlag(s.ID))
	// To list someone else's object would make it the release's at the next apply.
	s.listed = orphan.Listed || past.Applied != nil || why == removal.WhyKeepAnywhere(s.live, false)
	return nil
}

// lists reports whether the inventory has this very object.
func (r *Runner) lists(live object.Object) bool {
	item, listed := r.inventory[live.ID()]
	// An object with nothing to own has no managedFields, and a killed apply may not have noted its UID.
	return listed && (item.UID == live.Text("metadata", "uid") || item.UID == "" && !ownership.Tracked(live))
}

func pruneFlag(id object.ID) string { return finding.Command("--prune", Reference(id)) }

// Reference names an object as --prune takes it.
func Reference(id object.ID) string {
	return id.Kind + "/" + strings.TrimPrefix(id.Namespace+"/"+id.Name, "/")
}

func (r *Runner) askedFor(id object.ID) bool {
	return slices.ContainsFunc(r.options.Prune, func(asked object.ID) bool { return matches(asked, id) })
}

func matches(asked, id object.ID) bool {
	if asked.Group == "" {
		asked.Group = id.Group
	}
	return asked == id
}

func (r *Runner) planDelete(ctx context.Context, s *Step) error {
	s.Action = Delete
	if s.ID == object.NamespaceID(r.options.Namespace) {
		s.block("deleting it would delete the release's own record")
		return nil
	}
	for _, m := range r.target.manifests {
		if (s.IsNamespace() || s.IsCRD()) && !m.deletes && slices.Contains(r.needs(m.Target), s.ID) {
			s.block("deleting it would delete %s, which the release still ships", m.ID)
			return nil
		}
	}
	// An object that has changed or gone since it was read is seen to when its turn comes.
	if err := r.cluster.Client().Delete(ctx, s.live, r.dryRun()); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return r.refused(s, err)
	}
	return nil
}
