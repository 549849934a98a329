// Package fetch downloads into a content-addressed cache, with retries,
// time-outs and progress. Offline, it answers from the cache alone.
package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/vestige-k8s/vestige/internal/sys/archive"
)

// Defaults of Options.
const (
	DefaultTimeout = 60 * time.Second
	defaultBackoff = 500 * time.Millisecond
)

// maxDownload bounds one file over HTTP; the largest public chart indexes are a tenth of it.
const maxDownload = 512 << 20

// Options configure downloads. The zero value is ready for use.
type Options struct {
	// CacheDir defaults to $VESTIGE_CACHE_DIR, else to vestige in the user's cache folder.
	CacheDir string
	Offline  bool
	// Timeout is how long a server may stay silent.
	Timeout time.Duration
	// Backoff is the wait before the first retry; it doubles each time.
	Backoff time.Duration
	// Progress, if it is a terminal, shows downloads.
	Progress io.Writer
}

// Client is safe for concurrent use. Close it to clear the progress display.
type Client struct {
	Options
	flights    singleflight.Group
	swept      sync.Once
	transports sync.Map
	display    display
}

// New returns a client. It touches neither disk nor network until it is used.
func New(options Options) *Client {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	options.Backoff = cmp.Or(options.Backoff, defaultBackoff)
	return &Client{Options: options}
}

// Item says how a download is cached. It needs a Digest or a Key.
type Item struct {
	// Digest is the content's SHA-256, if known beforehand.
	Digest string
	// Key names content whose digest is not known, such as a tag's. It is
	// downloaded afresh on each run that is not offline, unless it is Immutable.
	Key       string
	Immutable bool
}

// Cached returns the path of an item in the cache. If need be it calls download
// for the content, again if the connection drops.
func (c *Client) Cached(ctx context.Context, item Item, download func(io.Writer) error) (string, error) {
	path, err, _ := c.flights.Do(item.Digest+" "+item.Key, func() (any, error) {
		path := c.blob(item.Digest)
		if item.Digest == "" && (item.Immutable || c.Offline) {
			path = c.recall(item.Key)
		}
		if path != "" {
			return path, nil
		}
		err := c.Download(ctx, func() (err error) {
			path, err = c.store(item.Digest, download)
			return err
		})
		if err == nil && item.Digest == "" {
			err = c.remember(item.Key, path)
		}
		return path, err
	})
	return path.(string), err
}

// Content reads the file that a download returned, unless that failed.
func Content(path string, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// Read is Cached for content that is wanted in memory.
func (c *Client) Read(ctx context.Context, item Item, download func(io.Writer) error) ([]byte, error) {
	return Content(c.Cached(ctx, item, download))
}

// Request is a file to get over HTTP.
type Request struct {
	// URL may hold a user name and password, which are kept out of errors and the cache.
	URL *url.URL
	// Digest is the file's published SHA-256, if any.
	Digest string
	Accept string
	// TLS is nil for the system's defaults.
	TLS *tls.Config
}

// StatusError is a server's refusal.
type StatusError struct {
	Code int
	// Body is the start of the reply.
	Body []byte
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", e.Code, http.StatusText(e.Code))
}

// Get downloads a file and returns its path in the cache.
func (c *Client) Get(ctx context.Context, r Request) (string, error) {
	shown := Public(r.URL)
	anonymous := *r.URL
	anonymous.User = nil
	path, err := c.Cached(ctx, Item{Digest: r.Digest, Key: anonymous.String()}, func(w io.Writer) error { return c.download(ctx, r, w) })
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", shown, err)
	}
	return path, nil
}

func (c *Client) download(ctx context.Context, r Request, w io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", cmp.Or(r.Accept, "*/*"))
	request.Header.Set("User-Agent", "vestige")
	// As a header, a login follows a redirect within its host. In the URL it would be lost.
	if password, _ := r.URL.User.Password(); r.URL.User != nil {
		request.SetBasicAuth(r.URL.User.Username(), password)
	}
	// Object stores mark an archive as gzip-encoded, and unpacking it would spoil its digest.
	if r.Digest != "" || archive.HasExtension(r.URL.Path) {
		request.Header.Set("Accept-Encoding", "identity")
	}
	response, err := (&http.Client{Transport: c.Transport(r.TLS), CheckRedirect: keepLoginToItsServer}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
		return &StatusError{response.StatusCode, body}
	}
	body, done := c.Track(Public(r.URL), response.ContentLength, response.Body)
	defer done()
	n, err := io.Copy(w, io.LimitReader(body, maxDownload+1))
	if n > maxDownload {
		return fmt.Errorf("larger than the limit of %d MiB per download", maxDownload>>20)
	}
	return err
}

// keepLoginToItsServer is stricter than net/http, which passes a login on to other ports and to subdomains, and from TLS to plain HTTP.
func keepLoginToItsServer(next *http.Request, via []*http.Request) error {
	const maxRedirects = 10
	first := via[0].URL
	upgraded := first.Scheme == "http" && next.URL.Scheme == "https"
	if next.URL.Host != first.Host || next.URL.Scheme != first.Scheme && !upgraded {
		next.Header.Del("Authorization")
	}
	if len(via) >= maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	return nil
}

// Public returns a URL fit for messages, without the parts that may hold credentials.
func Public(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// Shown returns an argument without the credentials that a URL may hold.
func Shown(arg string) string {
	if address, err := url.Parse(arg); err == nil && address.Host != "" {
		return Public(address)
	}
	return arg
}
