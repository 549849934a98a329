package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/vestige-k8s/vestige/internal/webhook/certs"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

const (
	// requestTimeout is the longest that an API server can be told to wait for a webhook.
	requestTimeout = 30 * time.Second
	headerTimeout  = 10 * time.Second
	// idleTimeout outlasts the API server's, so that it is never we who close a connection it is about to use.
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
)

// tlsConfig has a certificate by the time it returns. It offers only HTTP/1.1, whose connections a
// Service spreads over the replicas.
func (r *replica) tlsConfig(ctx context.Context) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}
	if r.ClientCAFile != "" {
		clients, err := certutil.NewPool(r.ClientCAFile)
		if err != nil {
			return nil, fmt.Errorf("--client-ca-file: %w", err)
		}
		config.ClientCAs, config.ClientAuth = clients, tls.RequireAndVerifyClientCert
	}
	if r.CertDir != "" {
		watcher, err := certs.FromDirectory(r.CertDir, r.metrics.CertificateExpiry)
		if err != nil {
			return nil, err
		}
		config.GetCertificate = watcher.GetCertificate
		return config, r.mgr.Add(watcher)
	}
	rotator := &certs.Rotator{Client: r.live, Namespace: r.Namespace, Validity: r.CertValidity, Expiry: r.metrics.CertificateExpiry, Log: r.log}
	if err := rotator.Sync(ctx); err != nil {
		return nil, err
	}
	config.GetCertificate = rotator.GetCertificate
	return config, rotator.AddTo(r.mgr)
}

// listen opens the ports. The manager stops their servers last, once the open requests are answered.
func (r *replica) listen(ctx context.Context, webhooks handlers, tlsConfig *tls.Config) error {
	admission := http.NewServeMux()
	for path, handler := range webhooks {
		name := strings.ReplaceAll(path[1:], "/", "-")
		admission.Handle(path, r.gate(review.NewEndpoint(name, handler, r.metrics, r.log)))
	}
	metrics := http.NewServeMux()
	metrics.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{r.registry, ctrlmetrics.Registry}, promhttp.HandlerOpts{}))
	health := http.NewServeMux()
	health.Handle("GET /healthz", healthz.CheckHandler{Checker: healthz.Ping})
	health.Handle("GET /readyz", healthz.CheckHandler{Checker: r.ready})

	return errors.Join(
		r.serve(ctx, "webhooks", r.Listen, admission, tlsConfig),
		r.serve(ctx, "metrics", r.MetricsListen, metrics, nil),
		r.serve(ctx, "health", r.HealthListen, health, nil),
	)
}

func (r *replica) serve(ctx context.Context, name, address string, handler http.Handler, tlsConfig *tls.Config) error {
	if address == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("cannot serve %s: %w; choose another address", name, err)
	}
	if tlsConfig != nil {
		listener = tls.NewListener(listener, tlsConfig)
	}
	return r.mgr.Add(&manager.Server{Name: name, Listener: listener, ShutdownTimeout: new(requestTimeout), Server: &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      requestTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(logr.ToSlogHandler(r.log), slog.LevelInfo),
	}})
}

func (r *replica) ready(*http.Request) error {
	if r.draining.Load() {
		return errors.New("shutting down")
	}
	select {
	case <-r.synced:
		return nil
	default:
		return errors.New("the caches have not synced")
	}
}

// gate holds a request until the caches have synced, and moves callers off a replica that is draining.
func (r *replica) gate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		ctx, cancel := context.WithTimeout(req.Context(), requestTimeout)
		defer cancel()
		if !r.waitUntilSynced(ctx) {
			http.Error(w, "the caches have not synced", http.StatusServiceUnavailable)
			return
		}
		if r.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, req.WithContext(ctx))
	})
}
