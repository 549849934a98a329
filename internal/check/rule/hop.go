package rule

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// Hop is one operation on a whole cluster. It must not change.
type Hop struct {
	Before, After Side
	Tool          applier.Applier
	Verb          applier.Verb
	// Release stands for the installed release as a whole.
	Release object.ID
	// KubeMinor is the cluster's minor version; 0 if it is not known.
	KubeMinor int
	// Fresh is what the operation would apply to an empty cluster.
	Fresh map[object.ID][]history.Manifest

	// Requests returns the writes that the tool sent for an object, in order. A refused one is the last.
	Requests func(object.ID) []apiserver.Request
	// Refused reports whether the hop is refused for an object.
	Refused func(object.ID) bool
	// Install returns an object as a fresh install stores it, or the server's refusal.
	Install func(object.ID) (object.Object, error)
	// IfPatched returns what the hop leaves of an object if a controller has sent a merge patch first, or the refusal.
	IfPatched func(id object.ID, manager string, patch object.Object) (object.Object, error)
}

// Side is the cluster at one end of a hop.
type Side struct {
	Release *history.Release
	// Shipped is the release's manifests, with their namespaces filled in.
	Shipped map[object.ID][]history.Manifest
	// Objects is what the cluster holds. One whose upgrade was refused is as if created again.
	Objects object.Set
}

// Field is a place in an object.
type Field struct {
	ID   object.ID
	Path object.Path
}

// RunHop checks a hop against rules, and returns the hits in order.
func RunHop(h *Hop, rules ...Rule) []Hit {
	return collect(rules, func(r Rule) []Hit { return r.CheckHop(h) })
}

// version is the one that the release declares.
func (s Side) version() string { return cmp.Or(s.Release.ChartVersion, s.Release.Name) }

// withoutVersions makes a text the same in each release that writes its own version into it.
func (s Side) withoutVersions(text string) string {
	versions := []string{strings.ReplaceAll(s.version(), "+", "_"), s.Release.AppVersion}
	slices.SortFunc(versions, func(a, b string) int { return len(b) - len(a) })
	for _, version := range versions {
		if strings.Contains(version, ".") {
			text = strings.ReplaceAll(text, strings.TrimPrefix(version, "v"), "VERSION")
		}
	}
	return text
}

// manifest returns the one that has the last word on an object; the zero value if the release has none.
func (s Side) manifest(id object.ID) history.Manifest { return history.Last(s.Shipped[id]) }

// has reports whether the release ships an object and the cluster holds it.
func (s Side) has(id object.ID) bool { return len(s.Shipped[id]) > 0 && s.Objects[id] != nil }

// ids lists, in order, the objects that the side has and that pass the test.
func (s Side) ids(test func(object.ID) bool) []object.ID {
	var ids []object.ID
	for id := range s.Shipped {
		if test(id) && s.has(id) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, object.ID.Compare)
	return ids
}

// ofKind lists, in order, the objects of one core kind that the side has.
func (s Side) ofKind(kind string) []object.ID {
	return s.ids(func(id object.ID) bool { return id.Is("", kind) })
}

// phase says when the hop writes an object that its release ships.
func (h *Hop) phase(id object.ID) applier.Phase { return h.Tool.Phase(h.After.manifest(id), h.Verb) }

// recreates reports whether the hop deletes an object and creates it again.
func (h *Hop) recreates(id object.ID) bool {
	return h.Before.Objects[id] != nil && h.After.has(id) &&
		slices.ContainsFunc(h.Requests(id), func(r apiserver.Request) bool { return r.Verb == apiserver.Delete })
}

// redrawn lists the fields of an object that get a new value in this hop, though their stand-ins stay the same.
func (h *Hop) redrawn(id object.ID) []object.Path {
	m := h.After.manifest(id)
	// An upgrade that does not render is left with an install's manifests, whose lookups found nothing.
	if len(m.Generated) == 0 || h.Verb == applier.Rollback || h.phase(id) == applier.Never || h.Refused(h.Release) {
		return nil
	}
	return m.Generated
}

// redraws reports whether the hop gives a new value to any field under the path.
func (h *Hop) redraws(id object.ID, path ...string) bool {
	return slices.ContainsFunc(h.redrawn(id), func(p object.Path) bool { return p.HasPrefix(path...) })
}

// keepRandom says how a chart keeps a random value under the hop's tool.
func (h *Hop) keepRandom() string {
	if h.Tool.Traits().RendersOnCluster {
		return "Keep it with lookup, or take it from values."
	}
	return "Take it from values, or from a Secret that is made once outside the chart: " + h.Tool.Traits().Name +
		" renders without the cluster, so each sync generates it again."
}

func setField(path object.Path, value any) *finding.Edit {
	return &finding.Edit{Op: finding.SetField, Path: path, Value: value}
}

// restoreField returns the edit that gives a field its earlier value, which may be none.
func restoreField(path object.Path, value any) *finding.Edit {
	if value == nil {
		return &finding.Edit{Op: finding.RemoveField, Path: path}
	}
	return setField(path, value)
}

func namePath() object.Path { return object.Path{"metadata", "name"} }
