package certs

import (
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The keys of the Secret, beside tls.crt and tls.key.
const (
	keyVersion   = "version"
	keyBundle    = "ca.crt"
	keyNextCert  = "next.crt"
	keyNextKey   = "next.key"
	keyTrustedAt = "next.trusted-at"

	secretVersion = "1"
)

// maxSettle bounds the time that API servers are given to notice a new authority.
const maxSettle = 10 * time.Minute

// secretData is the content of the Secret that the replicas share.
type secretData map[string][]byte

// rotation decides what becomes of the Secret. A certificate is replaced in three steps, so that
// the API server never meets one that it does not trust yet:
//
//  1. At half its life a successor is staged, and its authority joins the bundle.
//  2. Once the webhook configurations hold that bundle, the time is noted.
//  3. After a pause for the API servers' caches, the successor is served.
//
// An authority leaves the bundle only when it has expired.
type rotation struct {
	hosts    []string
	validity time.Duration
	now      time.Time
	// published is whether every webhook configuration holds the Secret's present bundle.
	published bool
}

// step returns the Secret's next content and what changed, or an empty reason if nothing is due.
func (r rotation) step(data secretData) (next secretData, reason string, err error) {
	if v := string(data[keyVersion]); v != "" && v != secretVersion {
		return nil, "", fmt.Errorf("it has format version %q, and this vestige reads only %s", v, secretVersion)
	}
	bundle := data[keyBundle]
	current := usable(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey], bundle, r.hosts, r.now)
	staged := usable(data[keyNextCert], data[keyNextKey], bundle, r.hosts, r.now)
	trustedAt, _ := time.Parse(time.RFC3339Nano, string(data[keyTrustedAt])) // zero if absent
	switch {
	case current == nil && staged == nil:
		next, err = r.stage(data)
		return promote(next), "issued a certificate", err
	case current == nil:
		return promote(data), "switched to the next certificate early, as the last is unusable", nil
	case staged == nil && current.Leaf.NotAfter.Sub(r.now) <= r.validity/2:
		next, err = r.stage(data)
		return next, "staged the next certificate", err
	case staged == nil || !r.published:
		return data, "", nil
	case trustedAt.IsZero():
		next = maps.Clone(data)
		next[keyTrustedAt] = []byte(r.now.UTC().Format(time.RFC3339Nano))
		return next, "published the next authority", nil
	case r.now.Sub(trustedAt) >= min(r.validity/6, maxSettle):
		return promote(data), "switched to the next certificate", nil
	}
	return data, "", nil
}

func (r rotation) stage(data secretData) (secretData, error) {
	pair, err := issue(r.hosts, r.now, r.validity)
	if err != nil {
		return nil, err
	}
	return secretData{
		keyVersion:              []byte(secretVersion),
		keyBundle:               append(unexpired(data[keyBundle], r.now), pair.authority...),
		corev1.TLSCertKey:       data[corev1.TLSCertKey],
		corev1.TLSPrivateKeyKey: data[corev1.TLSPrivateKeyKey],
		keyNextCert:             pair.cert,
		keyNextKey:              pair.key,
	}, nil
}

func promote(data secretData) secretData {
	return secretData{
		keyVersion:              []byte(secretVersion),
		keyBundle:               data[keyBundle],
		corev1.TLSCertKey:       data[keyNextCert],
		corev1.TLSPrivateKeyKey: data[keyNextKey],
	}
}
