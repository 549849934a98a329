// Package metrics declares everything that the server exports to Prometheus.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics holds the server's collectors. docs/webhook.md lists them.
type Metrics struct {
	Requests    *prometheus.CounterVec // by webhook and result
	Duration    *prometheus.HistogramVec
	BadRequests *prometheus.CounterVec // by HTTP status
	Admitted    *prometheus.CounterVec // by SCC
	Bypassed    *prometheus.CounterVec // by namespace
	BrokenSCCs  *prometheus.GaugeVec   // by SCC

	Blocks       prometheus.Gauge
	FreeBlocks   prometheus.Gauge
	Reservations prometheus.Gauge
	Exhausted    prometheus.Counter
	Collected    prometheus.Counter
	Backfilled   prometheus.Counter

	CertificateExpiry prometheus.Gauge
}

// New creates the collectors and registers them with r.
func New(r prometheus.Registerer) *Metrics {
	with := promauto.With(r)
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string) prometheus.Gauge {
		return with.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	return &Metrics{
		Requests: counters("vestige_admission_requests_total", "Admission requests answered.", "webhook", "result"),
		Duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "vestige_admission_duration_seconds",
			Help:    "Time taken to answer an admission request.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 3, 11),
		}, []string{"webhook"}),
		BadRequests: counters("vestige_bad_requests_total", "HTTP requests that were not a usable AdmissionReview.", "code"),
		Admitted:    counters("vestige_pods_admitted_total", "New pods admitted under an SCC.", "scc"),
		Bypassed:    counters("vestige_pods_bypassed_total", "New pods that skipped SCC admission.", "namespace"),
		BrokenSCCs: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "vestige_scc_broken",
			Help: "1 for each SCC that can admit no pod.",
		}, []string{"scc"}),

		Blocks:       gauge("vestige_uid_blocks", "Blocks in the UID pool."),
		FreeBlocks:   gauge("vestige_uid_blocks_free", "Blocks that are neither held nor reserved."),
		Reservations: gauge("vestige_uid_reservations", "Ranges reserved for namespaces not yet seen stored."),
		Exhausted:    counter("vestige_uid_exhausted_total", "Allocations that found no free block."),
		Collected:    counter("vestige_uid_blocks_collected_total", "Blocks freed after a deletion or a failed create."),
		Backfilled:   counter("vestige_namespaces_backfilled_total", "Older namespaces that were given their annotations."),

		CertificateExpiry: gauge("vestige_certificate_expiry_timestamp_seconds", "When the serving certificate expires."),
	}
}
