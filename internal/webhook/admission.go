package webhook

import (
	"context"
	"errors"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/webhook/access"
	"github.com/vestige-k8s/vestige/internal/webhook/allocator"
	"github.com/vestige-k8s/vestige/internal/webhook/constraints"
	"github.com/vestige-k8s/vestige/internal/webhook/names"
	"github.com/vestige-k8s/vestige/internal/webhook/namespaces"
	"github.com/vestige-k8s/vestige/internal/webhook/pods"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

// handlers are the webhooks by path.
type handlers map[string]admission.HandlerFunc

// admission builds the webhooks, and adds the watches and loops behind them to the manager.
func (r *replica) admission(ctx context.Context) (handlers, error) {
	blocks := allocator.New(r.live, r.Pool, r.ReservationTTL, r.metrics)
	if err := blocks.Check(ctx); err != nil {
		return nil, err
	}
	store := &namespaces.Store{Cache: r.mgr.GetCache(), Live: r.live, Allocator: blocks, Backfilled: r.metrics.Backfilled, Log: r.log}
	sccs := constraints.NewStore(r.Release, r.metrics.BrokenSCCs, r.log)
	server := access.NewServer(r.live)
	canUse, err := r.authorizer(ctx, server)
	if err := errors.Join(err,
		r.watch(ctx, &corev1.Namespace{}, blocks.EventHandler()),
		r.watch(ctx, &securityv1.SecurityContextConstraints{}, sccs),
	); err != nil {
		return nil, err
	}

	pod := &pods.Admission{SCCs: sccs.Current, Namespaces: store, Authorizer: canUse, Pods: r.live, Metrics: r.metrics}
	namespace := &namespaces.Admission{Allocator: blocks, Authorizer: server}
	all := handlers{
		names.MutatePods:         pod.Mutate,
		names.ValidatePods:       pod.Validate,
		names.ValidateExec:       pod.Connect,
		names.ValidatePodStamp:   pods.GuardStamp,
		names.MutateNamespaces:   namespace.Mutate,
		names.ValidateNamespaces: namespace.Validate,
		names.MutateSCCs:         constraints.Mutate,
		names.ValidateSCCs:       constraints.Validate,
	}
	if r.Mode == review.ModeWarn {
		return all.warnOnly(pod), nil
	}
	sweep := everyReplica(func(ctx context.Context) error {
		if r.waitUntilSynced(ctx) {
			blocks.KeepSweeping(ctx, r.log)
		}
		return nil
	})
	return all, errors.Join(r.mgr.Add(sweep), store.BackfillAsLeader(r.mgr, r.waitUntilSynced))
}

func (r *replica) authorizer(ctx context.Context, server *access.Server) (scc.Authorizer, error) {
	if r.Authorizer == AuthorizerSAR {
		return server, nil
	}
	rbac := access.NewRBAC()
	for _, kind := range access.Kinds() {
		if err := r.watch(ctx, kind, rbac); err != nil {
			return nil, err
		}
	}
	return rbac, nil
}

func (h handlers) warnOnly(pod *pods.Admission) handlers {
	// A pod is reported on once, as other webhooks have left it.
	h[names.MutatePods] = func(context.Context, admission.Request) admission.Response { return review.Allow() }
	h[names.ValidatePods] = pod.Preview
	for path, handler := range h {
		h[path] = review.WarnOnly(handler).Handle
	}
	return h
}
