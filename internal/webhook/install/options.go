package install

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

// Options describe one installation.
type Options struct {
	Namespace string
	Mode      review.Mode
	// Release chooses the default SCCs and grants.
	Release ocp.Release
	// WatchesRBAC is false if the server asks the API server about every use of an SCC.
	WatchesRBAC bool
	// Exempt lists namespaces that the webhooks skip, beside the server's own and the system's.
	Exempt []string
	// NoCRDs leaves the CRDs out, so that deleting the manifests does not take the user's own SCCs along.
	NoCRDs bool

	// URL, if set, is where a server outside the cluster listens, and there is no Deployment.
	URL      string
	Image    string
	Replicas int
	// ServeFlags are added to the Deployment's command line.
	ServeFlags []string

	// With neither of these, the server issues its own certificate.
	CertManager bool
	CABundle    []byte
}

func (o *Options) selfIssued() bool { return !o.CertManager && o.CABundle == nil }

func (o *Options) validate() error {
	for _, ns := range append([]string{o.Namespace}, o.Exempt...) {
		if faults := validation.IsDNS1123Label(ns); len(faults) > 0 {
			return fmt.Errorf("%q is not the name of a namespace: %s", ns, faults[0])
		}
	}
	switch {
	case o.Namespace == metav1.NamespaceDefault || strings.HasPrefix(o.Namespace, "kube-"):
		return fmt.Errorf("give vestige a namespace of its own, not %q: removing the installation deletes it", o.Namespace)
	case o.Replicas < 1:
		return errors.New("--replicas must be at least 1")
	case o.CertManager && o.CABundle != nil:
		return errors.New("--cert-manager and --ca-bundle both say where the certificate comes from; give one")
	case o.CertManager && o.URL != "":
		return errors.New("--cert-manager cannot deliver a certificate to a server outside the cluster; use --ca-bundle, or neither")
	}
	if _, err := name.ParseReference(o.Image); err != nil {
		return fmt.Errorf("--image: %w", err)
	}
	return errors.Join(o.Mode.Validate(), checkURL(o.URL), checkBundle(o.CABundle))
}

func checkURL(text string) error {
	if text == "" {
		return nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.TrimSuffix(text, "/") != "https://"+u.Host {
		return errors.New("--url must be https://HOST[:PORT] and no more, as in https://127.0.0.1:9443")
	}
	return nil
}

// checkBundle also keeps a private key out of the webhook configurations, which many can read.
func checkBundle(bundle []byte) error {
	if bundle == nil {
		return nil
	}
	block, rest := pem.Decode(bundle)
	if block == nil {
		return errors.New("--ca-bundle holds no PEM certificate")
	}
	for ; block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return fmt.Errorf("--ca-bundle must hold only certificates, but has a %q block that is not one", block.Type)
		}
	}
	return nil
}
