package argocd

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// Begin implements applier.Applier. An automated sync starts only if some object is out of sync.
func (a *Applier) Begin(record applier.Record, attempt applier.Attempt) (applier.Record, applier.Verb) {
	record.Idle = !a.Manual && !a.Deleted && attempt.Verb != applier.Install && record.Synced != nil && a.rendering() != nil && a.isIdleAfter(record.Synced)
	switch {
	case record.Idle:
	case attempt.Failed:
		record.Synced = nil
	default:
		record.Synced = a.rendering()
	}
	return record, attempt.Verb
}

func (a *Applier) isIdleAfter(synced *history.Rendering) bool {
	idle, known := a.sameAs.Load(synced)
	if !known {
		idle = !a.startsSync(a.compared(synced), a.compared(a.rendering()))
		a.sameAs.Store(synced, idle)
	}
	return idle.(bool)
}

// compared returns the manifests that Argo CD sets against the cluster: all but the hooks.
func (a *Applier) compared(r *history.Rendering) map[object.ID]history.Manifest {
	manifests := map[object.ID]history.Manifest{}
	if r == nil {
		return manifests
	}
	for _, m := range r.Manifests {
		if id := m.Object.ID(); hookOf(m.Object) == nil && a.Phase(m, applier.Upgrade) != applier.Never {
			manifests[id] = m
		} else {
			delete(manifests, id)
		}
	}
	return manifests
}

// startsSync is autoSync in appcontroller.go, with the manifests of the last sync standing for the cluster.
func (a *Applier) startsSync(before, now map[object.ID]history.Manifest) bool {
	for id, m := range now {
		if old := before[id].Object; old == nil || a.isDrawnAnew(m) || !object.Equal(old, a.withIgnored(id, m.Object, old)) {
			return true
		}
	}
	if !a.prunes || len(now) == 0 && !a.AllowEmpty {
		return false
	}
	for id := range before {
		if now[id].Object == nil && (!id.IsCRD() || id.Namespace != "") {
			return true
		}
	}
	return false
}

// isDrawnAnew reports whether each rendering differs in a field that is compared.
func (a *Applier) isDrawnAnew(m history.Manifest) bool {
	id := m.Object.ID()
	return slices.ContainsFunc(m.Random(), func(generated object.Path) bool {
		return !slices.ContainsFunc(a.ignored(id), func(ignored object.Path) bool {
			return slices.ContainsFunc(object.Spellings(id, ignored), func(p object.Path) bool { return generated.HasPrefix(p...) })
		})
	})
}

func (a *Applier) ignored(id object.ID) (paths []object.Path) {
	for _, f := range a.IgnoreDifferences {
		if (f.Group == "*" || f.Group == id.Group) && (f.Kind == "*" || f.Kind == id.Kind) && (f.Name == "" || f.Name == id.Name) &&
			(f.Namespace == "" || id.Namespace == "" || f.Namespace == id.Namespace) {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// withIgnored returns a manifest with another object's values in the ignored fields.
func (a *Applier) withIgnored(id object.ID, manifest, other object.Object) object.Object {
	for _, path := range a.ignored(id) {
		value, _ := other.At(path)
		manifest = manifest.WithAt(path, value)
	}
	return manifest
}
