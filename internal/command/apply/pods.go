package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/cluster/live"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

// checkPods objects to a plan after which pods cannot start: those of a workload that
// it writes, or of any in its namespaces that could start before.
func (r *Runner) checkPods(ctx context.Context) error {
	_, notOpenShift := r.cluster.Client().Resource(kube.Target{ID: object.ID{Group: "security.openshift.io", Kind: "SecurityContextConstraints"}})
	options := podsecurity.Options{NoSCC: notOpenShift != nil, ImageUsers: r.options.ImageUsers, Decoder: new(object.Decoder)}
	// Without a ClusterVersion, the default release is as good a guess as any.
	options.Release, _ = ocp.Parse(r.operator.version)
	around, err := r.surroundings(ctx, !options.NoSCC)
	if err != nil {
		return fmt.Errorf("reading what admits pods: %w", err)
	}
	for _, u := range around.Unknown {
		around.Unread = append(around.Unread, finding.Unread(u))
	}
	if missing := finding.SortUnread(around.Unread); len(missing) > 0 {
		r.note("whether pods can start is unknown: %s cannot be read: %s", missing[0].What, missing[0].Why)
		return nil
	}
	before := around.Objects
	maps.Copy(before, r.live)
	after := maps.Clone(before)
	for _, s := range r.Plan.Steps {
		if s.Action == Delete {
			delete(after, s.ID)
		} else if s.Action.Writes() {
			after[s.ID] = s.result
		}
	}
	rules := slices.DeleteFunc(rule.All(), func(r rule.Rule) bool {
		return r.ID != rule.PodRefused && r.ID != rule.PodWillNotStart && r.ID != rule.ReferenceGone
	})
	deleted := func(id object.ID) bool { return r.steps[id] != nil && r.steps[id].Action == Delete }
	hits := rule.Run(&rule.Cluster{Objects: after, Pods: options, Gone: deleted}, rules...)
	if len(hits) == 0 {
		return nil
	}
	old := map[rule.Key]bool{}
	for _, hit := range rule.Run(&rule.Cluster{Objects: before, Pods: options}, rules...) {
		old[hit.Key()] = true
	}
	for _, hit := range hits {
		s := r.steps[hit.Subject]
		switch rollsOut := s != nil && len(s.Changes) > 0; {
		case old[hit.Key()] && !rollsOut:
		case hit.Certain:
			r.blockUnlessForced(hit.Subject, "its pods would not start: "+hit.Message)
		case !options.NoSCC:
			r.note("the pods of %s may not start: %s", hit.Subject, hit.Message)
		}
	}
	return nil
}

// surroundings reads the other workloads that the plan may upset, and what admits pods.
func (r *Runner) surroundings(ctx context.Context, withSCC bool) (*snapshot.Snapshot, error) {
	upset, namespaces := false, map[string]bool{}
	for _, s := range r.Plan.Steps {
		switch {
		case s.IsNamespace() && len(s.Changes) > 0:
			upset, namespaces[s.Name] = true, true
		case s.Namespace != "" && (s.Action == Delete || s.Group == rbacv1.GroupName && len(s.Changes) > 0):
			upset, namespaces[s.Namespace] = true, true
		case withSCC && s.Action.Writes() && workload.IsKind(s.ID):
			namespaces[s.Namespace] = true
		}
	}
	var kinds []schema.GroupKind
	for _, kind := range snapshot.Kinds() {
		id := object.ID{Group: kind.Group, Kind: kind.Kind}
		lasting := slices.Contains([]string{"Deployment", "DaemonSet", "StatefulSet", "DeploymentConfig", "CronJob"}, kind.Kind)
		admits := podsecurity.IsSCC(id) || podsecurity.IsRole(id) || podsecurity.IsBinding(id)
		if upset && lasting || withSCC && admits && len(namespaces) > 0 {
			kinds = append(kinds, kind.GroupKind)
		}
	}
	return live.ReadKinds(ctx, r.cluster.Client(), kinds, slices.Collect(maps.Keys(namespaces)))
}
