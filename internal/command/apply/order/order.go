// Package order puts a release's manifests into the stages and lanes in which they are applied.
package order

import (
	"cmp"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
)

// Item is one manifest.
type Item struct {
	object.ID
	File string
	// Needs are its Namespace and CRD.
	Needs []object.ID
}

// Lane is manifests that are applied one after another or, if Parallel, all at once.
type Lane struct {
	Name     string
	Parallel bool
	IDs      []object.ID
}

// Stage is lanes that run together. The next stage waits for them all.
type Stage []Lane

// Stages orders items, given in the release's order. Files named 0000_<level>_<component>_
// form lanes, level by level. Other files keep their place between the levels, and go
// by kind, except that their Namespaces and CRDs come before everything.
func Stages(items []Item) []Stage {
	first, rest := foundations(items)
	stages := parallel(nil, "namespaces and CRDs", first)
	for len(rest) > 0 {
		_, laned := cvo.LaneOf(rest[0].File)
		end := slices.IndexFunc(rest, func(item Item) bool {
			_, ok := cvo.LaneOf(item.File)
			return ok != laned
		})
		if end < 0 {
			end = len(rest)
		}
		if laned {
			stages = byLevel(stages, rest[:end])
		} else {
			stages = byKind(stages, rest[:end])
		}
		rest = rest[end:]
	}
	return stages
}

// foundations also takes a Namespace or CRD out of its lane if an earlier manifest would wait for it for ever.
func foundations(items []Item) (first, rest []Item) {
	needed := map[object.ID]bool{}
	for _, item := range items {
		if _, laned := cvo.LaneOf(item.File); (item.IsNamespace() || item.IsCRD()) && (!laned || needed[item.ID]) {
			first = append(first, item)
			continue
		}
		rest = append(rest, item)
		for _, id := range item.Needs {
			needed[id] = true
		}
	}
	return first, rest
}

func byLevel(stages []Stage, items []Item) []Stage {
	level := func(item Item) int {
		lane, _ := cvo.LaneOf(item.File)
		return lane.Level
	}
	items = slices.Clone(items)
	slices.SortStableFunc(items, func(a, b Item) int { return cmp.Compare(level(a), level(b)) })
	for i, item := range items {
		if i == 0 || isJob(item) || isJob(items[i-1]) || level(item) != level(items[i-1]) {
			stages = append(stages, nil)
		}
		stage := &stages[len(stages)-1]
		lane, _ := cvo.LaneOf(item.File)
		name := fmt.Sprintf("%02d %s", lane.Level, lane.Component)
		at := slices.IndexFunc(*stage, func(l Lane) bool { return l.Name == name })
		if at < 0 {
			at, *stage = len(*stage), append(*stage, Lane{Name: name})
		}
		(*stage)[at].IDs = append((*stage)[at].IDs, item.ID)
	}
	return stages
}

// byKind puts what pods and bindings refer to first, whatever the files are called,
// and last what would intercept requests before its server is up.
func byKind(stages []Stage, items []Item) []Stage {
	var supports, bindings, main, hooks []Item
	for _, item := range items {
		switch {
		case Intercepts(item.ID):
			hooks = append(hooks, item)
		case item.Is(rbacv1.GroupName, "RoleBinding") || item.Is(rbacv1.GroupName, "ClusterRoleBinding"):
			bindings = append(bindings, item)
		case isSupport(item.ID):
			supports = append(supports, item)
		default:
			main = append(main, item)
		}
	}
	stages = parallel(parallel(stages, "configuration", supports), "bindings", bindings)
	for {
		job := slices.IndexFunc(main, isJob)
		if job < 0 {
			return parallel(parallel(stages, "workloads and the rest", main), "webhooks and API services", hooks)
		}
		stages = parallel(parallel(stages, "workloads and the rest", main[:job]), "job "+main[job].Name, main[job:job+1])
		main = main[job+1:]
	}
}

func parallel(stages []Stage, name string, items []Item) []Stage {
	if len(items) == 0 {
		return stages
	}
	lane := Lane{Name: name, Parallel: true}
	for _, item := range items {
		lane.IDs = append(lane.IDs, item.ID)
	}
	return append(stages, Stage{lane})
}

func isJob(item Item) bool { return item.Is("batch", "Job") }

func isSupport(id object.ID) bool {
	switch id.Group {
	case "":
		return !workload.IsKind(id)
	case rbacv1.GroupName, "scheduling.k8s.io", "storage.k8s.io", "node.k8s.io", "security.openshift.io":
		return true
	}
	return id.Is("networking.k8s.io", "NetworkPolicy")
}

// Intercepts reports whether an object puts itself in the way of API requests.
func Intercepts(id object.ID) bool {
	return id.Group == "admissionregistration.k8s.io" || id.Group == "apiregistration.k8s.io"
}
