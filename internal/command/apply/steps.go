package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/sys/parallel"
)

// planSteps decides on every object: CRDs first, as the plan for a custom resource depends on its CRD's.
func (r *Runner) planSteps(ctx context.Context) error {
	var crds, others []*Step
	add := func(id object.ID, m *manifest) {
		s := &Step{ID: id, want: m, live: r.live[id], pending: r.inventory[id].Pending}
		s.ran = r.inventory[id].Ran != "" && r.inventory[id].Ran == m.runDigest()
		r.steps[id], r.Plan.Steps = s, append(r.Plan.Steps, s)
		if id.IsCRD() {
			crds = append(crds, s)
		} else {
			others = append(others, s)
		}
	}
	for _, m := range r.target.manifests {
		if r.target.Format == history.Payload && !m.deletes && !cvo.IsGate(m.ID) {
			r.dropUnknownFields(m)
		}
		add(m.ID, m)
	}
	for _, id := range slices.SortedFunc(maps.Keys(r.target.hooks), object.ID.Compare) {
		if r.steps[id] == nil {
			add(id, nil)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(r.known()), object.ID.Compare) {
		if r.steps[id] == nil && exists(r.live[id]) {
			add(id, nil)
		}
	}
	if err := parallel.Each(ctx, kube.Parallelism, crds, r.planStep); err != nil {
		return err
	}
	for _, s := range others {
		s.deferred = s.want != nil && r.crdChanges(s.want)
	}
	return parallel.Each(ctx, kube.Parallelism, others, r.planStep)
}

// exists counts an object that is being deleted as gone.
func exists(o object.Object) bool { return o != nil && o.Get("metadata", "deletionTimestamp") == nil }

func (r *Runner) crdChanges(m *manifest) bool {
	crd := r.target.crd(m.ID)
	if crd == nil {
		return false
	}
	s := r.steps[crd.ID]
	return s.Action == Create || s.Action == Blocked || slices.ContainsFunc(s.Changes, func(c Change) bool { return c.Path.HasPrefix("spec") })
}

func (r *Runner) planStep(ctx context.Context, s *Step) error {
	switch m := s.want; {
	case r.options.Cluster.Unmanaged(s.ID):
		s.keep("an override leaves it unmanaged")
		_, s.listed = r.inventory[s.ID]
	case m == nil && r.target.hooks[s.ID]:
		r.setAside(s, "it is a hook, which apply never creates or changes; if the release needs it, remove its hook annotation")
	case m == nil:
		return r.planDropped(ctx, s)
	case cvo.IsGate(s.ID) && !m.deletes:
		s.Action = Await
	case r.operator.owns(s.live):
		s.block("the running cluster-version operator owns it and would undo any change; mark it unmanaged in ClusterVersion's spec.overrides to skip it, or stop the operator")
	case m.deletes && exists(s.live):
		return r.planDelete(ctx, s)
	case m.deletes:
		s.Action = Unchanged
	case !exists(s.live) && s.ran:
		s.keep("it has already run, and ttlSecondsAfterFinished removed it; change its manifest to run it again")
	case !exists(s.live):
		return r.planCreate(ctx, s)
	case m.createOnly:
		r.planCreateOnly(s)
	case r.isCurrent(s):
		s.Action, s.Kept, s.remaining = Unchanged, r.inventory[s.ID].Kept, r.inventory[s.ID].Residue
	default:
		return r.planUpdate(ctx, s)
	}
	return nil
}

// planDropped prunes only if the whole source was read, since an unread file may still ship the object.
func (r *Runner) planDropped(ctx context.Context, s *Step) error {
	err := r.planPrune(ctx, s)
	if len(r.target.Unread) > 0 && (s.Action == Delete || s.Action == Blocked) && !r.askedFor(s.ID) {
		r.setAside(s, "nothing is pruned while "+r.target.Unread[0].File+" is unread; fix that file, or delete this object with "+pruneFlag(s.ID))
	}
	return err
}

// setAside leaves an object alone. It stays in the inventory if it is there, and does not enter it.
func (r *Runner) setAside(s *Step, reason string) {
	s.keep(reason)
	item, listed := r.inventory[s.ID]
	s.listed = listed && exists(s.live) && (item.UID == "" || item.UID == s.live.Text("metadata", "uid"))
}

// checkUnread stops an update that drops fields, since a second manifest for the object may set them.
func (r *Runner) checkUnread(context.Context) error {
	if len(r.target.Unread) == 0 || r.options.AllowIncomplete {
		return nil
	}
	for _, s := range r.Plan.Steps {
		if i := slices.IndexFunc(s.Changes, func(c Change) bool { return c.Op == Remove }); i >= 0 && s.Action.Writes() {
			r.block(s.ID, fmt.Sprintf("it would lose %s, which the unread %s may set; fix that file, or pass --allow-incomplete", s.Changes[i].Path, r.target.Unread[0].File))
		}
	}
	return nil
}

func (r *Runner) planCreateOnly(s *Step) {
	s.Action = Unchanged
	past := r.pastOf(s.live)
	verdict := past.Judge(s.live, r.fresh(s.want))
	if len(verdict.Kept) > 0 || len(object.Diff(s.live.Content(), verdict.Target.Content(), past.Shape)) > 0 {
		s.keep("it differs from its manifest, which is create-only")
	}
}

func (r *Runner) planCreate(ctx context.Context, s *Step) error {
	s.Action, s.result = Create, s.want.object
	namespace := object.NamespaceID(s.Namespace)
	shipped := r.target.byID[namespace]
	switch missing := s.Namespace != "" && !exists(r.live[namespace]); {
	case missing && (shipped == nil || shipped.deletes):
		s.block("its namespace does not exist; create it, or add its manifest to the release")
	case s.deferred:
		r.checkDeferred(s)
	case !r.cluster.Client().Serves(s.want.Target):
		s.block("the cluster does not serve %s in %s; install its CRD first, or use a version that is served", s.Kind, s.want.APIVersion)
	case s.live != nil:
		s.Note = "the old one is still being deleted"
	case missing:
		return r.dryRunElsewhere(ctx, s)
	default:
		result, err := r.cluster.Client().ForceApply(ctx, s.want.object, r.dryRun())
		if err != nil {
			return r.refused(s, err)
		}
		s.result = result
	}
	return nil
}

func (r *Runner) dryRun() kube.Write { return kube.Write{Manager: r.manager, DryRun: true} }

func (r *Runner) checkDeferred(s *Step) {
	if err := checkAgainst(r.fresh(s.want), r.crdIn(r.target, s.want.Target)); err != nil {
		s.block("the release's own CRD would refuse it: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
}

// dryRunElsewhere validates an object whose namespace is yet to be made by a dry run in
// one that exists. Only faults of the object itself count, not that namespace's policies.
func (r *Runner) dryRunElsewhere(ctx context.Context, s *Step) error {
	moved := s.want.object.With("default", "metadata", "namespace")
	_, err := r.cluster.Client().ForceApply(ctx, moved, r.dryRun())
	if err == nil || !kube.IsAnswer(err) {
		return err
	}
	if !kube.IsMalformed(err) {
		s.unchecked = "its namespace does not exist yet"
		return nil
	}
	if namesake, _ := r.cluster.Client().Get(ctx, kube.Target{ID: moved.ID()}); namesake != nil {
		s.unchecked = "its namespace does not exist yet"
		return nil
	}
	return r.refused(s, err)
}

// refused turns the server's answer to a dry run into a blocker, unless the release itself may yet change that answer.
func (r *Runner) refused(s *Step, err error) error {
	switch {
	case !kube.IsAnswer(err):
		return err
	case kube.CannotDryRun(err):
		s.unchecked = "an admission webhook does not support dry runs"
	case r.awaitsRelease(err):
		s.unchecked = "it depends on another object of the release"
	default:
		s.block("the server refuses it: %s", kube.Describe(s.ID, err))
	}
	return nil
}

// awaitsRelease reports whether an error is about a role, ServiceAccount, class or webhook that the release brings.
func (r *Runner) awaitsRelease(err error) bool {
	text := err.Error()
	return slices.ContainsFunc(r.target.manifests, func(m *manifest) bool {
		if kube.IsWebhookDown(err) {
			return slices.ContainsFunc(m.object.Items("webhooks"), func(w object.Object) bool { return strings.Contains(text, `"`+w.Text("name")+`"`) })
		}
		return r.live[m.ID] == nil && (strings.Contains(text, `"`+m.Name+`" not found`) || strings.Contains(text, "with name "+m.Name+" was found"))
	})
}

// isCurrent reports whether manifest and object are as the last apply left them, which saves the dry run.
func (r *Runner) isCurrent(s *Step) bool {
	item := r.inventory[s.ID]
	shared := slices.ContainsFunc(ownership.Entries(s.live), func(e ownership.Entry) bool { return e.Manager() != r.manager && e.Subresource() == "" })
	mayDoMore := len(r.past) > 0 && shared || len(item.Kept) > 0 && (len(r.past) > 0 || r.options.Recreate)
	if item.Stamp == "" || s.deferred || mayDoMore || item.Stamp != r.stamp(s.want, s.live) {
		return false
	}
	if s.IsSecret() {
		for key, value := range s.want.object.Map("data") {
			if !object.Equal(value, s.live.Get("data", key)) {
				return false
			}
		}
		return s.want.object["stringData"] == nil
	}
	return true
}
