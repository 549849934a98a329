package kube

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

const (
	firstDelay = 100 * time.Millisecond
	// A server that sheds load will recover; one that fails may stay dead.
	busyRetries   = 8
	brokenRetries = 2
)

// patiently repeats a read that the server may answer later. client-go does so
// itself only if the reply has a Retry-After header, which proxies leave out.
func patiently[T any](ctx context.Context, read func() (T, error)) (T, error) {
	for attempt := 0; ; attempt++ {
		result, err := read()
		if err == nil || attempt >= retriesFor(err) {
			return result, err
		}
		select {
		case <-ctx.Done():
			return result, ctx.Err()
		case <-time.After(firstDelay << attempt):
		}
	}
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
