// Package review is the HTTP side of an admission webhook: limits, decoding, metrics and warn mode.
package review

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/vestige-k8s/vestige/internal/webhook/metrics"
)

// MaxRequestBytes is the largest AdmissionReview that is read.
const MaxRequestBytes = 3 << 20

const (
	reviewAPIVersion = "admission.k8s.io/v1"
	reviewKind       = "AdmissionReview"
)

// Endpoint serves one webhook. It stands in for the ServeHTTP of admission.Webhook, which reads
// 7 MiB before it looks at a header and answers every bad request with HTTP 200.
type Endpoint struct {
	name    string
	hook    *admission.Webhook
	metrics *metrics.Metrics
	log     logr.Logger
}

// NewEndpoint serves h, which logs and metrics call name.
func NewEndpoint(name string, h admission.Handler, m *metrics.Metrics, log logr.Logger) *Endpoint {
	log = log.WithValues("webhook", name)
	// The default constructor renders the request's identity whether or not anything is logged.
	hook := &admission.Webhook{Handler: h, LogConstructor: func(logr.Logger, *admission.Request) logr.Logger { return log }}
	return &Endpoint{name: name, hook: hook, metrics: m, log: log}
}

// ServeHTTP answers an AdmissionReview, and anything else with an HTTP error.
func (e *Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	req, code, err := read(w, r)
	if err != nil {
		e.metrics.BadRequests.WithLabelValues(strconv.Itoa(code)).Inc()
		e.log.V(1).Info("bad request", "from", r.RemoteAddr, "code", code, "reason", err.Error())
		w.Header().Set("Connection", "close") // or net/http would read on to the end of the body
		http.Error(w, err.Error(), code)
		return
	}
	resp := e.hook.Handle(r.Context(), req)
	e.record(req, resp, time.Since(start))

	w.Header().Set("Content-Type", "application/json")
	answer := admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: reviewAPIVersion, Kind: reviewKind},
		Response: &resp.AdmissionResponse,
	}
	if err := json.NewEncoder(w).Encode(&answer); err != nil {
		e.log.Error(err, "cannot send the answer", identity(req)...)
	}
}

func (e *Endpoint) record(req admission.Request, resp admission.Response, took time.Duration) {
	result := resultOf(resp)
	e.metrics.Requests.WithLabelValues(e.name, result).Inc()
	e.metrics.Duration.WithLabelValues(e.name).Observe(took.Seconds())
	switch {
	case result == resultError:
		e.log.Error(errors.New(resp.Result.Message), "request failed", identity(req)...)
	case result == resultRefused:
		e.log.Info(result, append(identity(req), "reason", resp.Result.Message)...)
	case len(resp.Warnings) > 0:
		e.log.Info(result, append(identity(req), "warnings", resp.Warnings)...)
	case e.log.V(1).Enabled():
		e.log.V(1).Info(result, identity(req)...)
	}
}

func identity(req admission.Request) []any {
	return []any{
		"operation", string(req.Operation), "namespace", req.Namespace, "name", req.Name,
		"subresource", req.SubResource, "user", req.UserInfo.Username,
	}
}

// read returns the request in r, or the HTTP status to refuse it with and why.
func read(w http.ResponseWriter, r *http.Request) (admission.Request, int, error) {
	var none admission.Request
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return none, http.StatusMethodNotAllowed, errors.New("send an AdmissionReview with POST")
	}
	if media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); media != "application/json" {
		return none, http.StatusUnsupportedMediaType, errors.New("the Content-Type must be application/json")
	}
	if r.ContentLength > MaxRequestBytes {
		return none, http.StatusRequestEntityTooLarge, errTooLarge()
	}
	// A declared length is only a claim, so it sizes the buffer only up to that of a usual pod.
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 64<<10)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, MaxRequestBytes)); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return none, http.StatusRequestEntityTooLarge, errTooLarge()
		}
		return none, http.StatusBadRequest, fmt.Errorf("reading the request: %w", err)
	}
	req, err := parse(body.Bytes())
	if err != nil {
		return none, http.StatusBadRequest, err
	}
	return req, http.StatusOK, nil
}

func errTooLarge() error {
	return fmt.Errorf("the request is larger than the limit of %d MiB", MaxRequestBytes>>20)
}

func parse(body []byte) (admission.Request, error) {
	var review admissionv1.AdmissionReview
	if err := unmarshal(body, &review); err != nil {
		return admission.Request{}, fmt.Errorf("the request is not an AdmissionReview: %w", err)
	}
	if review.APIVersion != reviewAPIVersion || review.Kind != reviewKind {
		return admission.Request{}, fmt.Errorf("the request is not an %s of %s", reviewKind, reviewAPIVersion)
	}
	if review.Request == nil || review.Request.UID == "" {
		return admission.Request{}, errors.New("the AdmissionReview has no request with a uid")
	}
	return admission.Request{AdmissionRequest: *review.Request}, nil
}
