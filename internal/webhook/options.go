package webhook

import (
	"errors"
	"fmt"
	"time"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/webhook/certs"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

// Authorizer says how the use of an SCC is decided.
type Authorizer string

// The authorizers.
const (
	// AuthorizerRBAC reads watched roles and bindings, and makes no call per pod.
	AuthorizerRBAC Authorizer = "rbac"
	// AuthorizerSAR sends SubjectAccessReviews.
	AuthorizerSAR Authorizer = "sar"
)

// Policy is the settings on which all replicas must agree.
type Policy struct {
	Mode       review.Mode
	Authorizer Authorizer
	Release    ocp.Release
	Pool       uidrange.Pool
	// IgnoreClusterVersion is for a cluster that has a ClusterVersion only to imitate OpenShift.
	IgnoreClusterVersion bool
}

// Validate refuses an unknown mode or authorizer.
func (p Policy) Validate() error {
	if p.Authorizer != AuthorizerRBAC && p.Authorizer != AuthorizerSAR {
		return fmt.Errorf("unknown authorizer %q: use %s or %s", string(p.Authorizer), AuthorizerRBAC, AuthorizerSAR)
	}
	return p.Mode.Validate()
}

// Options configure one replica.
type Options struct {
	Policy
	// Namespace holds the certificate's Secret and the leader's Lease.
	Namespace string

	// Listen is the webhooks' address. The other two may be empty, for none.
	Listen, MetricsListen, HealthListen string

	// CertDir, if set, holds a certificate that something else renews.
	CertDir      string
	CertValidity time.Duration
	// ClientCAFile, if set, holds the authorities of the only clients that are answered.
	ClientCAFile string

	ReservationTTL time.Duration
	// ShutdownDelay is how long the replica keeps answering after it has stopped being ready.
	ShutdownDelay time.Duration
}

// Validate refuses settings that cannot work.
func (o *Options) Validate() error {
	switch {
	case o.Listen == "":
		return errors.New("--listen needs an address, such as 127.0.0.1:9443")
	case o.CertValidity < certs.MinValidity:
		return fmt.Errorf("--cert-validity must be at least %s", certs.MinValidity)
	case o.ReservationTTL < time.Second:
		return errors.New("--reservation-ttl must be at least 1s, and should exceed the API server's request timeout")
	case o.ShutdownDelay < 0:
		return errors.New("--shutdown-delay must not be negative")
	}
	return o.Policy.Validate()
}
