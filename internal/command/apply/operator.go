package apply

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/source/payload"
)

// versionOperator is OpenShift's cluster-version operator, which would undo whatever apply does to its objects.
type versionOperator struct {
	running bool
	// version is what its ClusterVersion last applied; "" if there is none.
	version string
}

// readOperator also takes over ClusterVersion's overrides.
func (r *Runner) readOperator(ctx context.Context) error {
	version, err := r.cluster.Client().Get(ctx, kube.Target{ID: object.ID{Group: "config.openshift.io", Kind: "ClusterVersion", Name: "version"}})
	hidden := apierrors.IsForbidden(err)
	if err != nil && !hidden {
		return fmt.Errorf("reading the ClusterVersion: %w", err)
	}
	if entries := version.Items("status", "history"); len(entries) > 0 {
		r.operator.version = entries[0].Text("version")
	}
	overrides := slices.Clone(r.options.Cluster.Overrides)
	for _, o := range version.Items("spec", "overrides") {
		id := object.ID{Group: o.Text("group"), Kind: o.Text("kind"), Namespace: o.Text("namespace"), Name: o.Text("name")}
		overrides = append(overrides, payload.Override{ID: id, Unmanaged: o["unmanaged"] == true})
	}
	r.options.Cluster.Overrides = overrides

	deployment, err := r.cluster.Client().Get(ctx, kube.Target{ID: object.ID{
		Group: "apps", Kind: "Deployment", Namespace: "openshift-cluster-version", Name: "cluster-version-operator",
	}})
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("looking for a cluster-version operator: %w", err)
	}
	// With a ClusterVersion and no Deployment in sight, the operator runs elsewhere, as for a hosted cluster.
	ready, _ := deployment.Get("status", "readyReplicas").(int64)
	r.operator.running = ready > 0 || (version != nil || hidden) && deployment.Get("spec", "replicas") != int64(0)
	return nil
}

func (v versionOperator) owns(live object.Object) bool {
	return v.running && (slices.ContainsFunc(live.Items("metadata", "ownerReferences"), isClusterVersion) || ownership.HasManager(live, cvo.Manager))
}

func isClusterVersion(owner object.Object) bool { return owner.Kind() == "ClusterVersion" }
