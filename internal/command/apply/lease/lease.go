// Package lease keeps two applies of one release apart.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// DefaultDuration is how long a killed apply keeps the next one waiting.
const DefaultDuration = 15 * time.Second

// ErrLost ends work whose Lease could not be renewed, since another apply may have begun.
var ErrLost = errors.New("lost the release's Lease, as the API server was out of reach for too long; run apply again")

// Lease is one Lease object.
type Lease struct {
	Config          *rest.Config
	Namespace, Name string
	// Duration is a whole number of seconds.
	Duration time.Duration
	// Waiting is called once if another holds the Lease, while it is unclear whether that one is alive.
	Waiting func(holder string)
}

// Hold runs work under the Lease. It waits out a holder that has died, and fails
// as soon as it sees one renew. The context of work ends with ErrLost if need be.
func (l Lease) Hold(ctx context.Context, work func(context.Context) error) error {
	client, err := coordination.NewForConfig(l.Config)
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	host, _ := os.Hostname()
	acquired := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &watchfulLock{abort: abort, waiting: l.Waiting, Interface: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: l.Namespace, Name: l.Name},
			Client:     client,
			LockConfig: resourcelock.ResourceLockConfig{Identity: fmt.Sprintf("%s_%d_%s", host, os.Getpid(), rand.Text()[:6])},
		}},
		LeaseDuration: l.Duration, RenewDeadline: l.Duration * 3 / 4, RetryPeriod: l.Duration / 15,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) { acquired <- held },
			OnStoppedLeading: func() { abort(ErrLost) },
		},
	})
	if err != nil {
		return err
	}
	// The Lease outlives an interrupt, so that work can still record it.
	electing, release := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	released := make(chan struct{})
	go func() {
		defer close(released)
		elector.Run(electing)
	}()
	defer func() { release(); <-released }()

	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case held := <-acquired:
		defer context.AfterFunc(held, func() { abort(ErrLost) })()
		return work(ctx)
	}
}

// watchfulLock gives up where leader election would wait for ever.
type watchfulLock struct {
	resourcelock.Interface
	abort   context.CancelCauseFunc
	waiting func(holder string)
	first   *resourcelock.LeaderElectionRecord
}

func (w *watchfulLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	now, raw, err := w.Interface.Get(ctx)
	switch {
	case err != nil || now.HolderIdentity == "" || now.HolderIdentity == w.Identity():
	case w.first == nil:
		w.first = now
		w.waiting(now.HolderIdentity)
	case !now.RenewTime.Equal(&w.first.RenewTime):
		w.abort(fmt.Errorf("another apply of this release is running (%s holds the Lease %s); wait for it to end", now.HolderIdentity, w.Describe()))
	}
	return now, raw, w.unlessRefused(err)
}

func (w *watchfulLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return w.unlessRefused(w.Interface.Create(ctx, record))
}

func (w *watchfulLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return w.unlessRefused(w.Interface.Update(ctx, record))
}

func (w *watchfulLock) unlessRefused(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsInvalid(err) {
		w.abort(fmt.Errorf("cannot take the Lease %s: %w", w.Describe(), err))
	}
	return err
}
