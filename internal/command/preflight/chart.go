package preflight

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	helmcli "helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/downloader"
	"helm.sh/helm/v4/pkg/getter"
	"helm.sh/helm/v4/pkg/registry"
	repo "helm.sh/helm/v4/pkg/repo/v1"
	"k8s.io/client-go/transport"

	"github.com/vestige-k8s/vestige/internal/source/fetch"
)

// Chart is the CHART of helm upgrade, with the flags that say where to find it.
type Chart struct {
	Name, Version, Repo       string
	Devel                     bool
	Username, Password        string
	CertFile, KeyFile, CAFile string
	Insecure, PassCredentials bool
	// Helm has the places of Helm's repositories, indexes and logins.
	Helm *helmcli.EnvSettings
}

// String leaves out the password that a URL may hold.
func (c Chart) String() string { return fetch.Shown(c.Name) }

// Helm's errors quote URLs whole.
var loginInURL = regexp.MustCompile(`://[^/\s]*@`)

func (c Chart) isLocal() bool {
	_, err := os.Stat(c.Name)
	return c.Repo == "" && (err == nil || filepath.IsAbs(c.Name) || strings.HasPrefix(c.Name, "."))
}

// download returns the path of the archive in dir. Helm's client takes no context.
func (c Chart) download(ctx context.Context, dir string, plainHTTP bool) (string, error) {
	var path string
	done := make(chan error, 1)
	go func() {
		var err error
		path, err = c.locate(dir, plainHTTP)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		if err != nil {
			err = fmt.Errorf("the chart %s: %s", c, loginInURL.ReplaceAllString(err.Error(), "://"))
		}
		return path, err
	}
}

// locate is LocateChart in Helm's action/install.go. With Helm's own downloader, a version comes from the index
// of the last helm repo update, and so is the one that the real command would take.
func (c Chart) locate(dir string, plainHTTP bool) (string, error) {
	client, err := c.registryClient(plainHTTP)
	if err != nil {
		return "", err
	}
	name, getters, login := c.Name, getter.All(c.Helm), getter.WithBasicAuth(c.Username, c.Password)
	if c.Devel {
		c.Version = cmp.Or(c.Version, ">0.0.0-0")
	}
	if c.Repo != "" {
		name, err = repo.FindChartInRepoURL(c.Repo, name, getters, repo.WithChartVersion(c.Version), repo.WithClientTLS(c.CertFile, c.KeyFile, c.CAFile),
			repo.WithUsernamePassword(c.Username, c.Password), repo.WithInsecureSkipTLSVerify(c.Insecure), repo.WithPassCredentialsAll(c.PassCredentials))
		if err != nil {
			return "", err
		}
		if !c.PassCredentials && !sameServer(c.Repo, name) {
			login = getter.WithBasicAuth("", "")
		}
	}
	d := downloader.ChartDownloader{
		Out: io.Discard, Getters: getters, RegistryClient: client,
		RepositoryConfig: c.Helm.RepositoryConfig, RepositoryCache: c.Helm.RepositoryCache, ContentCache: c.Helm.ContentCache,
		Options: []getter.Option{
			login, getter.WithPassCredentialsAll(c.PassCredentials), getter.WithTLSClientConfig(c.CertFile, c.KeyFile, c.CAFile),
			getter.WithInsecureSkipVerifyTLS(c.Insecure), getter.WithPlainHTTP(plainHTTP), getter.WithRegistryClient(client),
		},
	}
	path, _, err := d.DownloadTo(name, c.Version, dir)
	if err != nil {
		return "", err
	}
	// The name is the server's to choose, and need not be that of an archive.
	archive := filepath.Join(dir, "chart.tgz")
	return archive, os.Rename(path, archive)
}

func sameServer(a, b string) bool {
	x, errX := url.Parse(a)
	y, errY := url.Parse(b)
	return errX == nil && errY == nil && x.Scheme == y.Scheme && x.Host == y.Host
}

func (c Chart) registryClient(plainHTTP bool) (*registry.Client, error) {
	tls, err := transport.TLSConfigFor(&transport.Config{TLS: transport.TLSConfig{CAFile: c.CAFile, CertFile: c.CertFile, KeyFile: c.KeyFile, Insecure: c.Insecure}})
	if err != nil {
		return nil, err
	}
	options := []registry.ClientOption{
		registry.ClientOptEnableCache(true), registry.ClientOptCredentialsFile(c.Helm.RegistryConfig), registry.ClientOptBasicAuth(c.Username, c.Password),
		registry.ClientOptHTTPClient(&http.Client{Transport: &http.Transport{TLSClientConfig: tls, Proxy: http.ProxyFromEnvironment}}),
	}
	if plainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	return registry.NewClient(options...)
}
