package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/kube"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/podsecurity"
	"github.com/vestige-k8s/vestige/internal/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/rollout/order"
	"github.com/vestige-k8s/vestige/internal/rule"
)

const rbacGroup = "rbac.authorization.k8s.io"

// checkPods objects to a plan after which pods cannot start: those of a workload that
// it writes, or of any in its namespaces that could start before.
func (r *Rollout) checkPods(ctx context.Context) error {
	_, notOpenShift := r.cluster.api().Resource(kube.Target{ID: object.ID{Group: "security.openshift.io", Kind: "SecurityContextConstraints"}})
	options := podsecurity.Options{NoSCC: notOpenShift != nil, ImageUsers: r.options.ImageUsers, Decoder: new(object.Decoder)}
	// Without a ClusterVersion, the default release is as good a guess as any.
	options.Release, _ = ocp.Parse(r.operator.version)
	before, err := r.surroundings(ctx, !options.NoSCC)
	if apierrors.IsForbidden(err) {
		r.note("whether pods can start is unknown: %v", err)
		return nil
	} else if err != nil {
		return fmt.Errorf("reading what admits pods: %w", err)
	}
	after := maps.Clone(before)
	for _, s := range r.Plan.Steps {
		if s.Action == Delete {
			delete(after, s.ID)
		} else if s.Action.Writes() {
			after[s.ID] = s.result
		}
	}
	rules := slices.DeleteFunc(rule.All(), func(r rule.Rule) bool {
		return r.ID != rule.PodRefused && r.ID != rule.PodWillNotStart && r.ID != "reference-gone"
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

// surroundings returns the live objects, with the other workloads that the plan may upset and what admits pods.
func (r *Rollout) surroundings(ctx context.Context, withSCC bool) (object.Set, error) {
	var kinds []object.ID
	upset, writesPods := map[string]bool{}, false
	for _, s := range r.Plan.Steps {
		writesPods = writesPods || s.Action.Writes() && order.MakesPods(s.ID)
		switch {
		case s.IsNamespace() && len(s.Changes) > 0:
			upset[s.Name] = true
		case s.Namespace != "" && (s.Action == Delete || s.Group == rbacGroup && len(s.Changes) > 0):
			upset[s.Namespace] = true
		}
	}
	for namespace := range upset {
		for _, kind := range [...]string{"Deployment", "DaemonSet", "StatefulSet"} {
			kinds = append(kinds, object.ID{Group: "apps", Kind: kind, Namespace: namespace})
		}
		kinds = append(kinds, object.ID{Group: "batch", Kind: "CronJob", Namespace: namespace})
	}
	if withSCC && (writesPods || len(upset) > 0) {
		kinds = append(kinds, object.ID{Group: "security.openshift.io", Kind: "SecurityContextConstraints"})
		for _, kind := range [...]string{"Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"} {
			kinds = append(kinds, object.ID{Group: rbacGroup, Kind: kind})
		}
	}
	set, err := r.cluster.list(ctx, kinds)
	maps.Copy(set, r.live)
	return set, err
}
