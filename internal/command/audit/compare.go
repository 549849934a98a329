package audit

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
)

// comparer sets live objects against manifests. It is safe for concurrent use.
type comparer struct {
	snapshot *snapshot.Snapshot
	model    apiserver.Server
	scopes   schema.Scopes
	// scaled holds the workloads that an autoscaler targets.
	scaled map[object.ID]bool
}

func newComparer(s *snapshot.Snapshot) *comparer {
	c := &comparer{snapshot: s, scaled: map[object.ID]bool{}}
	for id, o := range s.Objects {
		c.scopes.Learn(o)
		if id.Is("autoscaling", "HorizontalPodAutoscaler") {
			c.scaled[snapshot.Referent(o.Map("spec", "scaleTargetRef"), id.Namespace)] = true
		}
	}
	return c
}

// writer is who gave a field its value.
type writer int

const (
	// byNobody is a field that is missing, or one of an object without managedFields.
	byNobody writer = iota
	// byTool is the install's own tool, or the one that it took over from.
	byTool
	byOther
)

// difference is a field in which a live object, on the left, is not as a fresh install has it.
type difference struct {
	object.Difference
	live object.Object
	by   writer
	// held means that the tool's managedFields name this very field.
	held bool
}

// crdOf returns a custom resource's definition, if that was read with its schema.
func (c *comparer) crdOf(id object.ID) object.Object {
	if crd, ok := c.scopes.CRD(id); ok && c.snapshot.Whole(crd) {
		return c.snapshot.Objects[crd]
	}
	return nil
}

// knowsSchema reports whether the model can tell an object's defaults, and the fields that a server drops.
func (c *comparer) knowsSchema(live object.Object) bool {
	return builtin.Lookup(live.GVK()) != nil || c.crdOf(live.ID()) != nil
}

func (c *comparer) version(live, written object.Object) removal.Version {
	return removal.NewVersion(&c.model, live.ID(), live.APIVersion(), written, c.crdOf(live.ID()))
}

// differences leaves out what the server, admission and controllers would add to a fresh install too. The tool writes as one of managers.
func (c *comparer) differences(live object.Object, want removal.Version, managers []string) (found []difference) {
	content := func(o object.Object) object.Object {
		return o.Content().WithoutJobUID().Without("apiVersion").Without("metadata", "finalizers").Without("metadata", "ownerReferences").Without("metadata", "namespace")
	}
	have := apiserver.WithoutAllocated(c.snapshot.WithSecretValues(live, want.Stored), want.Stored)
	var owners []ownership.Owner
	for i, d := range object.Diff(content(have), content(want.Stored), schema.ShapeOf(want.Stored, c.crdOf(live.ID()))) {
		if i == 0 {
			owners = slices.DeleteFunc(ownership.Owners(live), func(o ownership.Owner) bool { return o.Subresource() == "status" })
		}
		if next, counts := c.attribute(difference{Difference: d, live: live}, want, ownership.Of(owners, d.Path), managers); counts {
			found = append(found, next)
		}
	}
	return found
}

// attribute says who wrote a difference, and whether it counts.
func (c *comparer) attribute(d difference, want removal.Version, owners []ownership.Owner, managers []string) (difference, bool) {
	isTool := func(o ownership.Owner) bool { return slices.Contains(managers, o.Manager()) }
	written, _ := want.Written.At(d.Path)
	// A list that the API replaces whole gets defaults and injected fields inside its items.
	onlyAdds := written != nil && object.Covers(d.Left, written) || d.Right != nil && object.Covers(d.Left, d.Right)
	isAddedKey := d.Right == nil && (slices.Contains(d.Path, "metadata") || d.Path.HasPrefix("data"))
	switch {
	case isChore(d.Path), slices.Equal(d.Path, object.Path{"spec", "replicas"}) && c.scaled[d.live.ID()]:
		return d, false
	case d.Left == nil:
		replaced := slices.ContainsFunc(owners, func(o ownership.Owner) bool { return !isTool(o) && ownership.IsController(o.Manager()) })
		_, isItem := d.Right.(map[string]any)
		return d, !replaced && (isItem || want.Written.HasSpelling(d.Path)) && (c.knowsSchema(d.live) || !isZero(d.Right))
	case slices.ContainsFunc(owners, func(o ownership.Owner) bool { return !isTool(o) && ownership.IsPerson(o.Manager()) }):
		d.by = byOther
		return d, true
	case onlyAdds:
		return d, false
	case slices.ContainsFunc(owners, isTool):
		d.by = byTool
		d.held = slices.ContainsFunc(owners, func(o ownership.Owner) bool {
			return isTool(o) && slices.ContainsFunc(o.Fields, func(p object.Path) bool { return p.HasPrefix(d.Path...) })
		})
		return d, true
	case !ownership.Tracked(d.live):
		return d, true
	case len(owners) == 0:
		// Admission leaves no name on what it adds. Nor does the server on a default that an earlier revision brought.
		d.by = byTool
		return d, !d.live.ID().HoldsData() && !d.Path.HasPrefix("metadata")
	}
	d.by = byOther
	// Programs keep their state in keys of their own.
	return d, !isAddedKey && slices.ContainsFunc(owners, func(o ownership.Owner) bool {
		return o.Manager() != ownership.BeforeFirstApply && !ownership.IsController(o.Manager()) && o.Subresource() == ""
	})
}

// isChore reports a field that everyday commands and injectors write, and that no manifest is about.
func isChore(path object.Path) bool {
	switch key := path.Last(); key {
	case "caBundle", "kubectl.kubernetes.io/restartedAt", "kubernetes.io/change-cause", "app.kubernetes.io/managed-by":
		return true
	default:
		return strings.HasPrefix(key, "helm.toolkit.fluxcd.io/") || strings.HasPrefix(key, "reconcile.fluxcd.io/")
	}
}

func isZero(value any) bool { return value == false || value == "" || value == int64(0) }

// in reports whether a fresh install of another revision is as the live object in this field.
func (c *comparer) in(d difference, v removal.Version) bool {
	stored, _ := v.Stored.At(d.Path)
	if text, isText := stored.(string); isText && d.Left != nil && object.IsSecretValue(d.live.ID(), d.Path) {
		return !c.snapshot.SecretDiffers(d.live.ID(), d.Path.Last(), text)
	}
	if stored == nil || d.Left == nil {
		return object.Prune(stored) == nil && d.Left == nil
	}
	return object.Covers(d.Left, stored)
}
