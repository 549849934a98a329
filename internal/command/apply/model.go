package apply

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/validation"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
)

func (r *Runner) version(t kube.Target, written, crd object.Object) removal.Version {
	return removal.NewVersion(&r.model, t.ID, t.APIVersion, written, crd)
}

// crdIn returns the definition that a custom resource has in a release.
func (r *Runner) crdIn(s *preparedRelease, t kube.Target) object.Object {
	if crd := s.crd(t.ID); crd != nil {
		return r.version(crd.Target, crd.object, nil).Stored
	}
	return r.liveCRD(t)
}

func (r *Runner) fresh(m *manifest) removal.Version {
	return r.version(m.Target, m.object, r.crdIn(r.target, m.Target))
}

// pastOf gathers what the earlier releases shipped of a live object.
func (r *Runner) pastOf(live object.Object) *removal.Past {
	t := kube.TargetOf(live)
	past := &removal.Past{Manager: r.manager, Shape: schema.ShapeOf(live, r.crdIn(r.target, t)), IsApplier: r.evidence.isApplier}
	past.Remember(r.inventory[t.ID])
	bookkeeping := func(keys ...string) {
		for _, key := range keys {
			past.Obsolete = append(past.Obsolete, object.Path{"metadata", "annotations", key})
		}
	}
	for _, s := range r.past {
		m := s.byID[t.ID]
		if m == nil || m.deletes || r.evidence.offRoute[s] && !removal.WasLastApplied(live, m.object) {
			continue
		}
		past.Recorded = past.Recorded || r.evidence.recorded[s]
		if len(past.Versions) == 0 {
			bookkeeping(object.LastApplied, "operator.openshift.io/spec-hash")
		}
		if s.Format == history.Chart {
			bookkeeping(object.HelmReleaseName, object.HelmReleaseNamespace)
		}
		sent := m.object
		if s.Format == history.Payload {
			sent = s.rules.Reconciled(sent)
		}
		past.Versions = append(past.Versions, removal.Version{Written: m.object, Stored: r.version(t, sent, r.crdIn(s, t)).Stored})
	}
	if m := r.target.byID[t.ID]; m != nil {
		past.Versions, past.Obsolete = append(past.Versions, r.fresh(m)), append(past.Obsolete, m.markers...)
	}
	if applied := removal.Applied(live, r.manager); applied != nil {
		past.Applied = r.version(t, applied, r.liveCRD(t)).Stored
	}
	return past
}

// unknownFields lists what a custom resource's definition would prune from its manifest.
func unknownFields(v removal.Version, crd object.Object) []object.Path {
	var paths []object.Path
	for _, d := range object.Diff(v.Written, v.Stored, schema.ShapeOf(v.Written, crd)) {
		if d.Right == nil && !d.Path.HasPrefix("metadata") {
			paths = append(paths, d.Path)
		}
	}
	return paths
}

// dropUnknownFields drops a payload's unknown fields, which the CVO ignores and server-side apply rejects.
func (r *Runner) dropUnknownFields(m *manifest) {
	if kind := builtin.Lookup(m.object.GVK()); kind != nil {
		if declared, err := kind.Declared(m.object); err == nil {
			m.object = declared
		}
		return
	}
	for _, path := range unknownFields(r.fresh(m), r.crdIn(r.target, m.Target)) {
		m.object = m.object.WithAt(path, nil)
	}
}

// checkAgainst validates a custom resource by a CRD that the server does not have yet. Validation rules in CEL are not run.
func checkAgainst(v removal.Version, crd object.Object) error {
	name := v.Written.GVK().Version
	if !slices.ContainsFunc(crd.Items("spec", "versions"), func(v object.Object) bool { return v["name"] == name && v["served"] == true }) {
		return fmt.Errorf("it does not serve version %s", name)
	}
	if unknown := unknownFields(v, crd); len(unknown) > 0 {
		return fmt.Errorf("%s is not in its schema", unknown[0])
	}
	written, _ := schema.VersionSchema(crd, name)
	return validation.NewSchema(written).CheckValues(v.Stored)
}
