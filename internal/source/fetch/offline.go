package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/wait"
)

// ErrOffline reports something that is needed and has never been downloaded.
var ErrOffline = errors.New("not in the cache; run once without --offline")

// Download runs an operation that uses the network, by any protocol, and runs it again if a
// reply broke off. Every download passes here, so this alone enforces Options.Offline.
func (c *Client) Download(ctx context.Context, operation func() error) error {
	if c.Offline {
		return ErrOffline
	}
	var dropped error
	err := wait.ExponentialBackoffWithContext(ctx, wait.Backoff{Duration: c.Backoff, Factor: 2, Steps: attempts}, func(context.Context) (bool, error) {
		err := operation()
		if _, ok := errors.AsType[*droppedError](err); ok {
			dropped = err
			return false, nil
		}
		dropped = nil
		return true, err
	})
	if dropped != nil && ctx.Err() == nil {
		return fmt.Errorf("%w (tried %d times)", dropped, attempts)
	}
	return err
}

// defaultTransport takes the place of net/http's, by which a library could go around Download.
type defaultTransport struct {
	original http.RoundTripper
	get      atomic.Pointer[func(url string) ([]byte, error)]
}

var installed = sync.OnceValue(func() *defaultTransport {
	t := &defaultTransport{original: http.DefaultTransport}
	http.DefaultTransport = t
	return t
})

// Divert runs a library that takes no client, such as kustomize. Its requests are
// answered by get, and a git that it starts may use no protocol. Calls must not overlap,
// and a client that works meanwhile must have a transport of its own.
func Divert(get func(url string) ([]byte, error), run func()) {
	const gitProtocols = "GIT_ALLOW_PROTOCOL"
	if before, set := os.LookupEnv(gitProtocols); set {
		defer os.Setenv(gitProtocols, before)
	} else {
		defer os.Unsetenv(gitProtocols)
	}
	os.Setenv(gitProtocols, "none")
	installed().get.Store(&get)
	defer installed().get.Store(nil)
	run()
}

func (t *defaultTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	get := t.get.Load()
	if get == nil {
		return t.original.RoundTrip(request)
	}
	if request.Body != nil {
		request.Body.Close()
	}
	if request.Method != http.MethodGet {
		return nil, fmt.Errorf("refused a request to %s that would go around the download cache", request.URL.Host)
	}
	data, err := (*get)(request.URL.String())
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(data)), Request: request}, nil
}
