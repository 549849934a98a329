package rollout

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/ownership"
	"github.com/vestige-k8s/vestige/internal/rollout/converge"
)

// planPrune decides on an object that the release no longer ships.
func (r *Rollout) planPrune(ctx context.Context, s *Step) error {
	if r.operator.owns(s.live) {
		s.keep("dropped, but the running cluster-version operator owns it")
		return nil
	}
	if !r.askedFor(s.ID) {
		if why := r.whyNotOurs(s.live); why != "" {
			s.keep("dropped, but " + why)
			return nil
		}
		if why := whyPrecious(s.live); why != "" {
			s.keep("dropped, but " + why + "; delete it with " + pruneFlag(s.ID))
			s.listed = true
			return nil
		}
	}
	return r.planDelete(ctx, s)
}

func pruneFlag(id object.ID) string { return finding.Command("--prune", Reference(id)) }

// Reference names an object as --prune takes it.
func Reference(id object.ID) string {
	return id.Kind + "/" + strings.TrimPrefix(id.Namespace+"/"+id.Name, "/")
}

func (r *Rollout) askedFor(id object.ID) bool {
	return slices.ContainsFunc(r.options.Prune, func(asked object.ID) bool { return matches(asked, id) })
}

func matches(asked, id object.ID) bool {
	if asked.Group == "" {
		asked.Group = id.Group
	}
	return asked == id
}

func (r *Rollout) whyNotOurs(live object.Object) string {
	for _, entry := range ownership.Entries(live) {
		if other, ok := strings.CutPrefix(entry.Manager(), converge.ManagerPrefix); ok && entry.Manager() != r.manager {
			return "the release " + other + " applies it too"
		}
	}
	for _, owner := range live.Items("metadata", "ownerReferences") {
		if owner["controller"] == true && !isClusterVersion(owner) && !r.shipsOwner(live.ID(), owner) {
			return owner.Kind() + " " + owner.Text("name") + " controls it"
		}
	}
	item, listed := r.inventory[live.ID()]
	switch {
	case r.ownFields(live) != nil, listed && item.UID == live.Text("metadata", "uid"):
	// An object with nothing to own has no managedFields, and a killed apply may not have noted its UID.
	case listed && item.UID == "" && !ownership.Tracked(live):
	case !r.pastOf(live).Resembles(live):
		return "this one is not the object that a release shipped"
	}
	return ""
}

// shipsOwner reports whether a manifest named this owner itself.
func (r *Rollout) shipsOwner(id object.ID, owner object.Object) bool {
	return slices.ContainsFunc(r.past, func(s *shipment) bool {
		return s.byID[id] != nil && converge.Has(s.byID[id].object, object.Path{"metadata", "ownerReferences", "uid=" + owner.Text("uid")})
	})
}

func whyPrecious(live object.Object) string {
	switch {
	case live.HoldsData():
		return "it holds data"
	case cvo.CreateOnly(live):
		return "it is create-only"
	case live.Annotation("helm.sh/resource-policy") == "keep":
		return "its resource policy is keep"
	}
	return ""
}

func (r *Rollout) planDelete(ctx context.Context, s *Step) error {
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
	if err := r.cluster.api().Delete(ctx, s.live, r.dryRun()); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return r.refused(s, err)
	}
	return nil
}
