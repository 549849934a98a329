package helmrepo

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/helmpath"
	repo "helm.sh/helm/v4/pkg/repo/v1"

	"github.com/vestige-k8s/vestige/internal/source/fetch"
)

// login is a repository that 'helm repo add' stored.
type login struct {
	*repo.Entry
	url *url.URL
	tls func() (*tls.Config, error)
}

func readLogins() ([]*login, error) {
	path := cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml"))
	file, err := repo.LoadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var logins []*login
	for _, entry := range file.Repositories {
		if entry == nil {
			continue
		}
		if at, err := url.Parse(strings.TrimSuffix(entry.URL, "/")); err == nil {
			logins = append(logins, &login{entry, at, sync.OnceValues(func() (*tls.Config, error) { return tlsConfig(entry) })})
		}
	}
	return logins, nil
}

func tlsConfig(entry *repo.Entry) (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: entry.InsecureSkipTLSVerify}
	if entry.CAFile != "" {
		authorities, err := os.ReadFile(entry.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(authorities)
	}
	if entry.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(entry.CertFile, entry.KeyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// Alias returns the URL of the repository that 'helm repo add' gave a name, or nil.
func (c *Client) Alias(name string) (*url.URL, error) {
	logins, err := c.known()
	for _, l := range logins {
		if l.Name == name {
			at := *l.url
			return &at, nil
		}
	}
	return nil, err
}

// get downloads a file of the repository at base. As in Helm, a password goes to no other host unless the user allowed that.
func (c *Client) get(ctx context.Context, base *url.URL, request fetch.Request) (string, error) {
	logins, err := c.known()
	if err != nil {
		return "", err
	}
	user, anywhere := base.User, false
	for _, l := range logins {
		if fetch.Public(l.url) != fetch.Public(base) {
			continue
		}
		if request.TLS, err = l.tls(); err != nil {
			return "", fmt.Errorf("repository %s: %w", l.Name, err)
		}
		if user == nil && l.Username != "" {
			user, anywhere = url.UserPassword(l.Username, l.Password), l.PassCredentialsAll
		}
	}
	if anywhere || request.URL.Scheme == base.Scheme && request.URL.Host == base.Host {
		request.URL.User = user
	}
	cached, err := c.downloads.Get(ctx, request)
	if refusal, ok := errors.AsType[*fetch.StatusError](err); ok && refusal.Code == http.StatusUnauthorized {
		err = fmt.Errorf("%w; store a login with 'helm repo add --username'", err)
	}
	return cached, err
}
