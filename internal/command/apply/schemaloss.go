package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

// checkSchemas objects to a CRD whose new schema would prune what others wrote in its resources.
func (r *Runner) checkSchemas(ctx context.Context) error {
	for _, s := range r.Plan.Steps {
		if !s.IsCRD() || s.Action != Update || !slices.ContainsFunc(s.Changes, func(c Change) bool { return c.Path.HasPrefix("spec") }) {
			continue
		}
		switch lost, err := r.lostUnder(ctx, s); {
		case err != nil && ctx.Err() != nil:
			return err
		case err != nil:
			r.note("whether the new schema of %s loses data is unknown: %v", s.ID, err)
		case len(lost) > 0:
			slices.Sort(lost)
			r.blockUnlessForced(s.ID, "its new schema would drop "+words.List(lost, 1)+", which the release did not write")
		}
	}
	return nil
}

// lostUnder reads a CRD's resources as they are stored, and names others' fields that its next schema lacks.
func (r *Runner) lostUnder(ctx context.Context, crd *Step) (lost []string, err error) {
	kind := kube.Target{ID: kube.KindOf(crd.live)}
	for _, version := range crd.live.Items("spec", "versions") {
		if version["storage"] == true {
			kind.APIVersion = kind.Group + "/" + version.Text("name")
		}
	}
	err = r.cluster.Client().ListKind(ctx, kind, kube.Query{}, func(o object.Object) {
		next := r.version(kube.TargetOf(o), o.Content(), crd.result)
		for _, path := range unknownFields(next, crd.result) {
			if r.othersWrote(o, crd.live, path) {
				lost = append(lost, fmt.Sprintf("%s of %s", path, o.ID()))
			}
		}
	})
	return lost, err
}

func (r *Runner) othersWrote(o, crd object.Object, path object.Path) bool {
	if s := r.steps[o.ID()]; s != nil && (s.want != nil || s.Action == Delete) {
		return slices.ContainsFunc(s.Kept, func(kept record.Kept) bool {
			return len(kept.Path) > 0 && (path.HasPrefix(kept.Path...) || kept.Path.HasPrefix(path...))
		})
	}
	// The old schema's default is nobody's data, though managedFields give it to whoever created the object.
	value, _ := o.At(path)
	filled, _ := r.version(kube.TargetOf(o), o.Content().WithAt(path, nil), crd).Stored.At(path)
	return !object.Equal(value, filled)
}
