package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/vestige-k8s/vestige/internal/webhook/names"
)

// MinValidity is the shortest life that leaves time for the steps of a rotation.
const MinValidity = 30 * time.Second

// Rotator keeps a certificate in a Secret and its authority in the webhook configurations. Every
// replica runs one; resource versions decide whose write counts.
type Rotator struct {
	Client    client.Client // must not read from a cache
	Namespace string
	Validity  time.Duration
	Expiry    prometheus.Gauge
	Log       logr.Logger

	serving atomic.Pointer[tls.Certificate]
}

// Watched returns the cache settings that confine a Rotator's watches to the objects that it may read.
func Watched(namespace string) map[client.Object]cache.ByObject {
	named := func(name string) fields.Selector { return fields.OneTermEqualSelector("metadata.name", name) }
	watched := map[client.Object]cache.ByObject{
		&corev1.Secret{}: {Namespaces: map[string]cache.Config{namespace: {}}, Field: named(names.Secret)},
	}
	for _, kind := range configurationKinds() {
		watched[kind] = cache.ByObject{Field: named(names.App)}
	}
	return watched
}

// AddTo runs the Rotator under a manager whose cache has the settings of Watched.
func (r *Rotator) AddTo(mgr manager.Manager) error {
	same := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: r.secretKey()}}
	})
	b := builder.ControllerManagedBy(mgr).Named("certificates").WithOptions(controller.Options{
		NeedLeaderElection: new(false),
		RateLimiter:        workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, r.interval()),
	})
	for _, kind := range append(configurationKinds(), &corev1.Secret{}) {
		b = b.Watches(kind, same)
	}
	return b.Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		if err := r.Sync(ctx); err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{RequeueAfter: r.interval()}, nil
	}))
}

// GetCertificate is for tls.Config.
func (r *Rotator) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if cert := r.serving.Load(); cert != nil {
		return cert, nil
	}
	return nil, errors.New("no certificate has been issued yet")
}

// Sync takes whatever steps are due and serves the Secret's certificate.
func (r *Rotator) Sync(ctx context.Context) error {
	for {
		again, err := r.advance(ctx)
		if !apierrors.IsConflict(err) && (err != nil || !again) {
			return err
		}
	}
}

func (r *Rotator) advance(ctx context.Context) (again bool, err error) {
	// The configurations are read first: should another replica publish a newer bundle than the
	// one read below, our own write then conflicts instead of undoing it.
	configs, err := readConfigurations(ctx, r.Client)
	if err != nil {
		return false, err
	}
	var secret corev1.Secret
	if err := r.Client.Get(ctx, r.secretKey(), &secret); err != nil {
		return false, fmt.Errorf("reading Secret %s, which `vestige install` creates: %w", r.secretKey(), err)
	}
	bundle := secret.Data[keyBundle]
	plan := rotation{hosts: configs.hosts(r.Namespace), validity: r.Validity, now: time.Now(), published: configs.trust(bundle)}
	next, reason, err := plan.step(secret.Data)
	if err != nil {
		return false, fmt.Errorf("renewing Secret %s: %w", r.secretKey(), err)
	}
	if reason != "" {
		secret.Data = next
		if err := r.Client.Update(ctx, &secret); err != nil {
			return false, fmt.Errorf("writing Secret %s: %w", r.secretKey(), err)
		}
		r.Log.Info(reason, "hosts", plan.hosts)
		return true, nil
	}
	if err := configs.publish(ctx, r.Client, bundle); err != nil {
		return false, err
	}
	cert := usable(next[corev1.TLSCertKey], next[corev1.TLSPrivateKeyKey], bundle, plan.hosts, plan.now)
	r.serving.Store(cert)
	r.Expiry.Set(float64(cert.Leaf.NotAfter.Unix()))
	return !plan.published, nil
}

func (r *Rotator) secretKey() client.ObjectKey {
	return client.ObjectKey{Namespace: r.Namespace, Name: names.Secret}
}

// interval is how often the clock is consulted; changes to the objects arrive by watch.
func (r *Rotator) interval() time.Duration { return min(r.Validity/30, time.Minute) }
