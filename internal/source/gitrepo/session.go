package gitrepo

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"github.com/vestige-k8s/vestige/internal/source/fetch"
)

// session connects, with the user's credentials if the server asks for them.
func (r *remote) session(ctx context.Context, use func(transport.UploadPackSession, *packp.AdvRefs) error) error {
	if r.endpoint.Protocol == "ssh" && r.auth == nil {
		r.auth = sshKeys(r.endpoint.User)
	}
	err := r.connect(ctx, use)
	if !errors.Is(err, transport.ErrAuthenticationRequired) && !errors.Is(err, transport.ErrAuthorizationFailed) {
		return err
	}
	if r.auth == nil {
		r.auth = storedLogin(ctx, r.public)
		if r.auth != nil {
			return r.session(ctx, use)
		}
	}
	return errors.New("the server refused access; check the URL, and that 'git ls-remote' can read it without a prompt")
}

func (r *remote) connect(ctx context.Context, use func(transport.UploadPackSession, *packp.AdvRefs) error) error {
	connector, err := client.NewClient(r.endpoint)
	if err != nil {
		return err
	}
	// HTTP has the download client's time-outs. The other protocols have none, nor do they heed a context until they have connected.
	var silent <-chan time.Time
	if strings.HasPrefix(r.endpoint.Protocol, "http") {
		connector = githttp.NewClient(&http.Client{Transport: r.downloads.Transport(nil)})
	} else {
		silent = time.After(r.downloads.Timeout)
	}
	greeted := make(chan greeting, 1)
	go func() { greeted <- greet(ctx, connector, r.endpoint, r.auth) }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-silent:
		return fetch.ErrSilent
	case g := <-greeted:
		if g.err != nil {
			return redact(g.err)
		}
		defer g.session.Close()
		return redact(use(g.session, g.offer))
	}
}

// greeting is an open session with the refs that the server offers.
type greeting struct {
	session transport.UploadPackSession
	offer   *packp.AdvRefs
	err     error
}

func greet(ctx context.Context, connector transport.Transport, endpoint *transport.Endpoint, auth transport.AuthMethod) (g greeting) {
	if g.session, g.err = connector.NewUploadPackSession(endpoint, auth); g.err != nil {
		return g
	}
	if g.offer, g.err = g.session.AdvertisedReferencesContext(ctx); g.err != nil {
		g.session.Close()
	}
	return g
}

// redact unwraps go-git's errors, which hide their cause from errors.As and may quote the URL's credentials or a whole web page.
func redact(err error) error {
	if unexpected, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		err = unexpected.Err
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	if errors.Is(err, transport.ErrRepositoryNotFound) {
		return errors.New("the server has no such repository; check the URL, and your login if it is private")
	}
	if refusal, ok := errors.AsType[*githttp.Err](err); ok {
		return &fetch.StatusError{Code: refusal.StatusCode()}
	}
	return err
}
