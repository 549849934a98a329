package removal

import (
	"slices"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
)

// ManagerPrefix starts the field manager of every release.
const ManagerPrefix = "vestige:"

// Manager names a release's field manager.
func Manager(namespace, release string) string { return ManagerPrefix + namespace + "/" + release }

// role is what a field manager is to the release.
type role int

const (
	// unrelatedManager wrote independently of any release.
	unrelatedManager role = iota
	// previousApplier applied an earlier release.
	previousApplier
	// self is the release's own manager.
	self
)

type owner struct {
	ownership.Owner
	role role
}

// owners are an object's managedFields, judged.
type owners []owner

func (p *Past) ownersOf(live object.Object) owners {
	var all owners
	for _, o := range ownership.Owners(live) {
		if o.Subresource() != "status" {
			all = append(all, owner{o, p.roleOf(o, live)})
		}
	}
	return all
}

// roleOf takes nobody for a previous applier just because they wrote values that a release shipped too.
func (p *Past) roleOf(o ownership.Owner, live object.Object) role {
	manager, updates := o.Manager(), o.Operation() == ownership.Update
	explained := func(path object.Path) bool { return p.explains(live, path) }
	switch {
	case p.Manager != "" && manager == p.Manager:
		return self
	case !mayApply(o):
		return unrelatedManager
	case appliesManifests(o), updates && (manager == "kubectl-create" || manager == "kubectl-replace"), p.holdsManifest(o, live):
		return previousApplier
	// An update owns only what it changed, and also the defaults and extras that came with it.
	case updates && slices.ContainsFunc(o.Fields, explained), !slices.ContainsFunc(o.Fields, func(path object.Path) bool { return !explained(path) }):
		if p.isApplier(manager) {
			return previousApplier
		}
	}
	return unrelatedManager
}

func (p *Past) isApplier(manager string) bool { return p.IsApplier != nil && p.IsApplier(manager) }

func mayApply(o ownership.Owner) bool {
	return o.Subresource() == "" && !editsByHand(o.Manager()) && !strings.HasPrefix(o.Manager(), ManagerPrefix)
}

// holdsManifest reports whether a manager owns all of some release's manifest, or all that no release has changed.
func (p *Past) holdsManifest(o ownership.Owner, live object.Object) bool {
	ownsAll := func(paths []object.Path) bool {
		return len(paths) > 0 && !slices.ContainsFunc(paths, func(path object.Path) bool {
			return !slices.ContainsFunc(o.Fields, func(owned object.Path) bool { return overlaps(owned, path) })
		})
	}
	return ownsAll(p.stable(live)) || slices.ContainsFunc(p.Versions, func(v Version) bool {
		paths, _ := p.matches(live, v)
		return ownsAll(paths)
	})
}

// Appliers returns a function for Past.IsApplier, given the live objects that the release still ships.
// It looks at them only once it is asked.
func Appliers(shipped []object.Object, pastOf func(live object.Object) *Past) func(manager string) bool {
	appliers := sync.OnceValue(func() map[string]bool {
		found := map[string]bool{}
		for _, live := range shipped {
			past := sync.OnceValue(func() *Past { return pastOf(live) })
			for _, o := range ownership.Owners(live) {
				if !found[o.Manager()] && mayApply(o) && past().holdsManifest(o, live) {
					found[o.Manager()] = true
				}
			}
		}
		return found
	})
	return func(manager string) bool { return appliers()[manager] }
}

// explains reports whether an owned field is the releases' doing, or no longer there.
func (p *Past) explains(live object.Object, path object.Path) bool {
	value, ok := valueAt(live, path)
	return !ok || isEmpty(value) || p.shipped(path, value) || slices.ContainsFunc(p.Obsolete, func(o object.Path) bool { return slices.Equal(o, path) })
}

// editsByHand names the commands with which people change single fields.
func editsByHand(manager string) bool {
	switch strings.TrimPrefix(manager, "kubectl-") {
	case "label", "annotate", "edit", "patch", "set", "scale", "rollout":
		return true
	}
	return false
}

// isControlPlane leaves out an autoscaler, which writes under the same name to a subresource.
func (o owner) isControlPlane() bool {
	switch o.Manager() {
	case "kube-controller-manager", "kube-scheduler", "clusterrole-aggregation-controller", "pod-security-admission-label-synchronization-controller":
		return o.Subresource() == ""
	}
	return false
}

// appliesManifests reports a tool that writes nothing but whole manifests.
func appliesManifests(o ownership.Owner) bool {
	switch o.Manager() {
	case ownership.ClientSideApply, ownership.BeforeFirstApply, "helm", "cluster-version-operator", "cluster-bootstrap":
		return true
	}
	return o.Operation() == ownership.Update && slices.ContainsFunc(o.Fields, func(path object.Path) bool {
		return path.HasPrefix("metadata", "annotations", object.LastApplied)
	})
}

func (all owners) of(path object.Path) owners { return ownership.Of(all, path) }

func (all owners) are(roles ...role) bool {
	return !slices.ContainsFunc(all, func(o owner) bool { return !slices.Contains(roles, o.role) })
}

// named lists the managers that have any of the roles.
func (all owners) named(roles ...role) []string {
	var names []string
	for _, o := range all {
		if slices.Contains(roles, o.role) {
			names = append(names, o.Manager())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// isSet reports whether the members of a list have owners of their own.
func (all owners) isSet(path object.Path) bool {
	return slices.Equal(path, object.Path{"metadata", "finalizers"}) || slices.ContainsFunc(all, func(o owner) bool {
		return slices.ContainsFunc(o.Fields, func(p object.Path) bool {
			return len(p) == len(path)+1 && p.HasPrefix(path...) && strings.HasPrefix(p.Last(), "=")
		})
	})
}

// TakeOver returns the object with the previous appliers' hold on the release's fields
// ended, or live itself if they have none. While they share a field, no later apply
// can remove it. What they hold beyond the releases stays theirs.
func (p *Past) TakeOver(live object.Object) (object.Object, error) {
	all := p.ownersOf(live)
	return ownership.Release(live, func(entry ownership.Entry, path object.Path) bool {
		return slices.ContainsFunc(all, func(o owner) bool {
			return o.Same(entry) && (o.role == previousApplier && p.explains(live, path) || o.role == self && o.Operation() == ownership.Update)
		})
	})
}

// Applied returns the fields of an object that a manager applied, as a manifest; nil if there are none.
func Applied(live object.Object, manager string) object.Object {
	entry := ownership.Applied(live, manager)
	if entry == nil {
		return nil
	}
	applied := object.Object{"apiVersion": live.APIVersion(), "kind": live.Kind(), "metadata": map[string]any{"name": live.Name()}}
	for _, path := range entry.Paths() {
		if value, ok := valueAt(live, path); ok {
			applied = Put(applied, path, value)
		}
	}
	return applied
}
