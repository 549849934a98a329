package fetch

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vbauerster/mpb/v8"
)

func newClient(t *testing.T) *Client {
	c := New(Options{CacheDir: t.TempDir(), Backoff: time.Millisecond})
	t.Cleanup(c.Close)
	return c
}

func serve(t *testing.T, handler http.HandlerFunc) Request {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL + "/file?token=hidden")
	return Request{URL: address}
}

func TestASilentServerTimesOut(t *testing.T) {
	for name, started := range map[string]bool{"before the reply": false, "in the reply": true} {
		t.Run(name, func(t *testing.T) {
			c := newClient(t)
			c.Timeout = 20 * time.Millisecond
			_, err := c.Get(t.Context(), serve(t, func(w http.ResponseWriter, r *http.Request) {
				if started {
					w.(http.Flusher).Flush()
				}
				<-r.Context().Done()
			}))
			if err == nil || !strings.Contains(err.Error(), "--fetch-timeout") || strings.Contains(err.Error(), "hidden") {
				t.Errorf("error = %v", err)
			}
		})
	}
}

func TestOnlyPassingFaultsAreRetried(t *testing.T) {
	for status, want := range map[int]int32{http.StatusNotFound: 1, http.StatusUnauthorized: 1, http.StatusTooManyRequests: attempts, http.StatusBadGateway: attempts} {
		var requests atomic.Int32
		_, err := newClient(t).Get(t.Context(), serve(t, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.WriteHeader(status)
		}))
		if refusal, ok := errors.AsType[*StatusError](err); !ok || refusal.Code != status || requests.Load() != want {
			t.Errorf("%d: %d requests, %v", status, requests.Load(), err)
		}
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	for header, want := range map[string]time.Duration{"": time.Second, "soon": time.Second, "7": 7 * time.Second, "3600": 0} {
		response := &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {header}}}
		if wait, again := retryAfter(response, nil, time.Second); again != (want > 0) || again && wait != want {
			t.Errorf("Retry-After %q: %v, %v", header, wait, again)
		}
	}
}

func TestAnInterruptedDownloadLeavesNothing(t *testing.T) {
	c := newClient(t)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := c.Get(ctx, serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "half")
		w.(http.Flusher).Flush()
		cancel()
		<-r.Context().Done()
	}))
	if left, _ := filepath.Glob(filepath.Join(c.CacheDir, "*", "*", "*")); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("error %v, leaving %v", err, left)
	}
}

func TestWhatAKilledRunLeftIsClearedOnceOld(t *testing.T) {
	killed := newClient(t)
	dir, _ := killed.Partial()
	old, current := filepath.Join(dir, "old"), filepath.Join(dir, "current")
	longAgo := time.Now().Add(-2 * abandonedAfter)
	if err := errors.Join(os.WriteFile(old, nil, 0o600), os.WriteFile(current, nil, 0o600), os.Chtimes(old, longAgo, longAgo)); err != nil {
		t.Fatal(err)
	}
	data, err := New(killed.Options).Read(t.Context(), Item{Key: "key"}, func(w io.Writer) error {
		_, err := io.WriteString(w, "whole")
		return err
	})
	if left, _ := filepath.Glob(filepath.Join(dir, "*")); string(data) != "whole" || len(left) != 1 || left[0] != current {
		t.Errorf("read %q, %v, leaving %v", data, err, left)
	}
}

func TestProgressIsOnlyForTerminals(t *testing.T) {
	var out bytes.Buffer
	c := New(Options{Progress: &out})
	_, done := c.Track("file", 1, strings.NewReader("x"))
	done()
	if c.Close(); c.display.bars != nil || out.Len() > 0 {
		t.Errorf("progress = %q", &out)
	}
}

func TestProgressEndsWhateverTheDownloadsDid(t *testing.T) {
	c := New(Options{})
	c.display.once.Do(func() { c.display.bars = mpb.New(mpb.WithOutput(io.Discard), mpb.WithAutoRefresh()) })
	for _, size := range []int64{-1, 0, 2, 4, 100} {
		content, done := c.Track("file", size, strings.NewReader("text"))
		if text, err := io.ReadAll(content); string(text) != "text" {
			t.Errorf("size %d: read %q, %v", size, text, err)
		}
		done()
	}
	c.Close()
	if got := shorten("a\x1b[2Jb"); strings.Contains(got, "\x1b") {
		t.Errorf("label = %q", got)
	}
}

func TestALoginFollowsARedirectOnlyWithinItsServer(t *testing.T) {
	echoLogin := func(w http.ResponseWriter, r *http.Request) {
		user, _, _ := r.BasicAuth()
		_, _ = io.WriteString(w, user)
	}
	other := serve(t, echoLogin)
	for to, want := range map[string]string{"": "reader", other.URL.Host: ""} {
		request := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/file" {
				http.Redirect(w, r, "http://"+cmp.Or(to, r.Host)+"/moved", http.StatusFound)
			} else {
				echoLogin(w, r)
			}
		})
		request.URL.User = url.UserPassword("reader", "example")
		path, err := newClient(t).Get(t.Context(), request)
		if got, _ := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("after a redirect to %q the user is %q, %v", to, got, err)
		}
	}
}

func TestAnArchiveMarkedAsGzipEncodedStaysPacked(t *testing.T) {
	var packed bytes.Buffer
	gzip.NewWriter(&packed).Close()
	request := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(packed.Bytes())
	})
	request.URL.Path = "/app-1.0.0.tgz"
	path, err := newClient(t).Get(t.Context(), request)
	if got, _ := os.ReadFile(path); err != nil || !bytes.Equal(got, packed.Bytes()) {
		t.Errorf("got %q, %v", got, err)
	}
}
