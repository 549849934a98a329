package verify

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
)

// prelude is what somebody other than the tool does before a route's last hop.
type prelude string

const (
	injectsCA     prelude = "after a CA is injected"
	appliesByHand prelude = "after crds/ is applied"
)

// preludeOf returns what a refusal needs to have happened, or "".
func preludeOf(f *finding.Finding) prelude {
	switch {
	case f.Type != finding.UpgradeBlocked:
	case f.IsCRD() && f.Path.HasPrefix("spec", "conversion"):
		return injectsCA
	case strings.Contains(f.Error, "current release manifest"):
		return appliesByHand
	}
	return ""
}

func (r *run) playPrelude(ctx context.Context) error {
	for _, f := range r.trial.findings {
		var err error
		switch r.trial.prelude {
		case injectsCA:
			err = r.injectCA(f.ID)
		case appliesByHand:
			crd, _ := r.scopes.CRD(f.ID)
			err = r.applyByHand(ctx, history.Last(r.engine.Shipped(r.operations.Last())[crd]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// injectCA gives the CRD the server's own CA, since a server takes only a real certificate.
func (r *run) injectCA(id object.ID) error {
	crd, err := r.cluster.get(id, "")
	if err == nil && apiserver.AwaitsCA(crd) {
		_, err = r.cluster.api.Do(apiserver.InjectCA(id, base64.StdEncoding.EncodeToString(r.cluster.config.CAData)))
	}
	return err
}

func (r *run) applyByHand(ctx context.Context, crd history.Manifest) error {
	if crd.Role != history.ChartCRD {
		return nil
	}
	_, err := r.cluster.api.Do(apiserver.Request{
		Verb: apiserver.Patch, PatchType: types.ApplyPatchType, ID: crd.Object.ID(), APIVersion: crd.Object.APIVersion(), Body: crd.Object, Manager: "kubectl", Force: true,
	})
	if err != nil {
		return err
	}
	return r.cluster.awaitUnserved(ctx, crd.Object.ID())
}

// awaitUnserved waits until the server has withdrawn the versions that the CRDs among the objects no longer serve.
func (c *cluster) awaitUnserved(ctx context.Context, ids ...object.ID) error {
	var crds []object.Object
	for _, id := range ids {
		if id.IsCRD() {
			crd, err := c.get(id, "")
			if err != nil {
				return err
			}
			crds = append(crds, crd)
		}
	}
	if len(crds) == 0 {
		return nil
	}
	err := wait.PollUntilContextTimeout(ctx, pollInterval, settleTimeout, true, func(ctx context.Context) (bool, error) {
		client, err := kube.Connect(ctx, c.config)
		return err == nil && !slices.ContainsFunc(crds, func(crd object.Object) bool {
			offered := client.Kinds[schema.GroupKind{Group: crd.Text("spec", "group"), Kind: crd.Text("spec", "names", "kind")}]
			return slices.ContainsFunc(offered, func(r kube.Resource) bool { return !apiserver.Serves(crd, r.Version) })
		}), err
	})
	if err != nil {
		return fmt.Errorf("waiting for a CRD's old versions to go: %w", err)
	}
	return nil
}
