// Package webhook is the server behind `vestige serve`: it joins pod admission, the allocator and
// the certificates to a cluster's caches, and runs them as one replica of any number.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	securityv1 "github.com/openshift/api/security/v1"
	internalv1 "github.com/openshift/api/securityinternal/v1"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/vestige-k8s/vestige/internal/webhook/access"
	"github.com/vestige-k8s/vestige/internal/webhook/certs"
	"github.com/vestige-k8s/vestige/internal/webhook/metrics"
	"github.com/vestige-k8s/vestige/internal/webhook/names"
	"github.com/vestige-k8s/vestige/internal/webhook/namespaces"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

// A replica that loses the lease exits, and nothing urgent waits for a leader, so the lease is long.
const (
	leaseDuration = 60 * time.Second
	renewDeadline = 45 * time.Second
	retryPeriod   = 5 * time.Second
)

// replica is one running server.
type replica struct {
	*Options
	log      logr.Logger
	mgr      manager.Manager
	live     client.Client
	registry *prometheus.Registry
	metrics  *metrics.Metrics

	// watches must all have synced before synced is closed and requests are answered.
	watches  []toolscache.InformerSynced
	synced   chan struct{}
	draining atomic.Bool
	stopped  <-chan struct{}
}

// Run serves until ctx ends, and then shuts down without dropping a request. Admission waits on
// calls to the cluster, so its config should have no client-side rate limit.
func Run(ctx context.Context, cluster *rest.Config, options Options, log logr.Logger) error {
	if err := options.Validate(); err != nil {
		return err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	r := &replica{Options: &options, log: log, registry: prometheus.NewRegistry(), synced: make(chan struct{}), stopped: running.Done()}
	r.metrics = metrics.New(r.registry)
	if err := r.connect(ctx, cluster); err != nil {
		return err
	}
	handlers, err := r.admission(ctx)
	if err != nil {
		return err
	}
	tlsConfig, err := r.tlsConfig(ctx)
	if err != nil {
		return err
	}
	if err := r.listen(ctx, handlers, tlsConfig); err != nil {
		return err
	}
	if err := r.mgr.Add(everyReplica(r.awaitCaches)); err != nil {
		return err
	}

	defer context.AfterFunc(ctx, func() {
		// It takes a moment for a Service to stop sending requests to a replica that is not ready.
		r.draining.Store(true)
		log.Info("shutting down", "delay", options.ShutdownDelay.String())
		time.AfterFunc(options.ShutdownDelay, stop)
	})()
	return r.mgr.Start(running)
}

func (r *replica) connect(ctx context.Context, cluster *rest.Config) error {
	api, err := discovery.NewDiscoveryClientForConfig(cluster)
	if err != nil {
		return err
	}
	if err := preflight(ctx, api.RESTClient(), r.IgnoreClusterVersion); err != nil {
		return err
	}
	kinds := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(kinds), securityv1.Install(kinds), internalv1.Install(kinds)); err != nil {
		return err
	}
	if r.mgr, err = manager.New(cluster, r.managerOptions(kinds)); err != nil {
		return fmt.Errorf("connecting to the cluster: %w", err)
	}
	r.live, err = client.New(cluster, client.Options{Scheme: kinds, HTTPClient: r.mgr.GetHTTPClient(), Mapper: r.mgr.GetRESTMapper()})
	return err
}

func (r *replica) managerOptions(kinds *runtime.Scheme) manager.Options {
	watched := certs.Watched(r.Namespace)
	maps.Copy(watched, access.Watched())
	watched[&corev1.Namespace{}] = cache.ByObject{Transform: namespaces.Trim, UnsafeDisableDeepCopy: new(true)}
	return manager.Options{
		Scheme:     kinds,
		Logger:     r.log,
		Cache:      cache.Options{ByObject: watched, DefaultTransform: cache.TransformStripManagedFields(), SyncPeriod: new(time.Duration(0))},
		NewCache:   r.newCache,
		Metrics:    metricsserver.Options{BindAddress: "0"}, // served in listen, with our own
		Controller: config.Controller{SkipNameValidation: new(true)},

		LeaderElection:                r.Mode == review.ModeEnforce,
		LeaderElectionID:              names.App,
		LeaderElectionNamespace:       r.Namespace,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 new(leaseDuration),
		RenewDeadline:                 new(renewDeadline),
		RetryPeriod:                   new(retryPeriod),
	}
}

// everyReplica is a manager's runnable that does not wait to be the leader.
type everyReplica func(context.Context) error

func (f everyReplica) Start(ctx context.Context) error { return f(ctx) }
func (everyReplica) NeedLeaderElection() bool          { return false }
