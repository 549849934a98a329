package certs

import (
	"crypto/tls"
	"fmt"
	"path/filepath"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
)

// FromDirectory serves the tls.crt and tls.key in dir and, once started, follows their changes.
func FromDirectory(dir string, expiry prometheus.Gauge) (*certwatcher.CertWatcher, error) {
	watcher, err := certwatcher.New(filepath.Join(dir, corev1.TLSCertKey), filepath.Join(dir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return nil, fmt.Errorf("reading %s and %s in %s: %w", corev1.TLSCertKey, corev1.TLSPrivateKeyKey, dir, err)
	}
	watcher.RegisterCallback(func(cert tls.Certificate) { expiry.Set(float64(cert.Leaf.NotAfter.Unix())) })
	return watcher, nil
}
