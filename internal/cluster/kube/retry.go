package kube

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	firstDelay = 100 * time.Millisecond
	// A server that sheds load will recover; one that fails may stay dead.
	busyRetries   = 8
	brokenRetries = 2
)

// retryRead repeats a read that the server may answer later. client-go does so
// itself only if the reply has a Retry-After header, which proxies leave out.
func retryRead[T any](ctx context.Context, read func() (T, error)) (result T, err error) {
	attempts, backoff := 0, wait.Backoff{Duration: firstDelay, Factor: 2, Steps: busyRetries}
	cancelled := backoff.DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) {
		result, err = read()
		attempts++
		return attempts > retriesFor(err), nil
	})
	return result, cmp.Or(cancelled, err)
}

func retriesFor(err error) int {
	switch {
	case apierrors.IsTooManyRequests(err):
		return busyRetries
	case apierrors.IsServiceUnavailable(err), apierrors.IsInternalError(err), utilnet.IsConnectionReset(err), utilnet.IsProbableEOF(err):
		return brokenRetries
	}
	return 0
}
