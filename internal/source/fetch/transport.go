package fetch

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"oras.land/oras-go/v2/registry/remote/retry"
)

const (
	attempts = 4
	// maxRetryAfter is the longest wait that a server may ask for.
	maxRetryAfter = time.Minute
)

// droppedError is a reply that broke off. Only the caller can ask for it again, with Download.
type droppedError struct{ cause error }

func (e *droppedError) Error() string { return "the connection dropped: " + e.cause.Error() }

// systemTransport is net/http's default transport, before Divert replaces it.
var systemTransport = http.DefaultTransport.(*http.Transport)

// Transport is for use inside Download. It gives up on a silent server, and repeats a
// request that met a transient fault. A nil config means the system's defaults.
func (c *Client) Transport(config *tls.Config) http.RoundTripper {
	base := systemTransport.Clone()
	base.MaxIdleConnsPerHost = 8
	if config != nil {
		base.TLSClientConfig = config.Clone()
	}
	shared, _ := c.transports.LoadOrStore(config, &transport{c, base})
	return shared.(*transport)
}

type transport struct {
	client *Client
	base   *http.Transport
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	// The library replaces the body of the request that it is given.
	return (&retry.Transport{Base: roundTripFunc(t.once), Policy: func() retry.Policy { return t }}).RoundTrip(request.WithContext(request.Context()))
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// Retry is the policy: how long to wait after an attempt, counted from 0, or -1 to give up.
func (t *transport) Retry(attempt int, response *http.Response, err error) (time.Duration, error) {
	if wait, transient := retryAfter(response, err, t.client.Backoff<<attempt); transient && attempt+1 < attempts {
		return wait, nil
	}
	return -1, nil
}

// ErrSilent reports a server that ran out of time.
var ErrSilent = errors.New("the server stayed silent for longer than --fetch-timeout")

func (t *transport) once(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(t.client.Timeout, func() { cancel(ErrSilent) })
	response, err := t.base.RoundTrip(request.WithContext(ctx))
	timer.Stop()
	if err != nil {
		if cause := context.Cause(ctx); cause != nil {
			err = cause
		}
		cancel(nil)
		return nil, err
	}
	response.Body = &watchedBody{response.Body, timer, t.client.Timeout, cancel, request.Context().Err}
	return response, nil
}

// retryAfter reports whether an outcome may pass, and how long to wait for that.
func retryAfter(response *http.Response, err error, backoff time.Duration) (time.Duration, bool) {
	if err != nil {
		op, isOp := errors.AsType[*net.OpError](err)
		broken := isOp && (op.Op == "read" || op.Op == "write" || op.Timeout())
		return backoff, broken || errors.Is(err, ErrSilent) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	}
	switch response.StatusCode {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
	default:
		return 0, false
	}
	asked := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(asked, 10, 32); err == nil {
		backoff = max(backoff, time.Duration(seconds)*time.Second)
	} else if when, err := http.ParseTime(asked); err == nil {
		backoff = max(backoff, time.Until(when))
	}
	return backoff, backoff <= maxRetryAfter
}

// watchedBody ends a read that stalls, and marks its failures as worth another try.
type watchedBody struct {
	io.ReadCloser
	timer       *time.Timer
	timeout     time.Duration
	cancel      context.CancelCauseFunc
	interrupted func() error
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.timeout)
	n, err := b.ReadCloser.Read(p)
	inTime := b.timer.Stop()
	switch {
	case err == nil || err == io.EOF:
		return n, err
	case b.interrupted() != nil:
		return n, b.interrupted()
	case !inTime:
		err = ErrSilent
	}
	return n, &droppedError{err}
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
