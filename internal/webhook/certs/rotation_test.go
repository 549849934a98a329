package certs

import (
	"bytes"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const day = 24 * time.Hour

func newRotation() rotation {
	return rotation{hosts: []string{"vestige.example.svc", "127.0.0.1"}, validity: 90 * day, now: time.Unix(2e9, 0), published: true}
}

// settle takes every step that is due.
func settle(t *testing.T, r rotation, data secretData) secretData {
	t.Helper()
	for range 5 {
		next, reason, err := r.step(data)
		if err != nil {
			t.Fatal(err)
		}
		if reason == "" {
			return data
		}
		data = next
	}
	t.Fatal("the Secret keeps changing")
	return nil
}

func trusted(r rotation, data secretData, bundle []byte) bool {
	return usable(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey], bundle, r.hosts, r.now) != nil
}

func TestOverAYearOldCertificatesAndOldBundlesAlwaysMatch(t *testing.T) {
	r := newRotation()
	data := settle(t, r, nil)
	served := map[string]bool{}
	for range 365 {
		before := data
		r.now = r.now.Add(day)
		data = settle(t, r, data)
		served[string(data[corev1.TLSCertKey])] = true
		if !trusted(r, data, before[keyBundle]) || !trusted(r, before, data[keyBundle]) {
			t.Fatalf("on %s a replica or an API server that lags by a step would fail", r.now)
		}
		if n := bytes.Count(data[keyBundle], []byte("BEGIN")); n > 3 {
			t.Fatalf("the bundle has grown to %d authorities", n)
		}
	}
	if len(served) != 9 {
		t.Errorf("%d certificates were served, want one per 45 days", len(served))
	}
}

func TestTheNextCertificateWaitsForItsAuthorityToBePublished(t *testing.T) {
	r := newRotation()
	first := settle(t, r, nil)
	r.published, r.now = false, r.now.Add(50*day)
	data := settle(t, r, first)
	r.now = r.now.Add(10 * day)
	data = settle(t, r, data)
	r.published = true
	data = settle(t, r, data)
	if !bytes.Equal(data[corev1.TLSCertKey], first[corev1.TLSCertKey]) {
		t.Error("the next certificate was served before API servers could have seen its authority")
	}
}

func TestAnUnusableCertificateIsReplacedAtOnce(t *testing.T) {
	for name, spoil := range map[string]func(*rotation, secretData){
		"expired":      func(r *rotation, _ secretData) { r.now = r.now.Add(91 * day) },
		"another host": func(r *rotation, _ secretData) { r.hosts = []string{"192.0.2.1"} },
		"garbled key":  func(_ *rotation, data secretData) { data[corev1.TLSPrivateKeyKey] = []byte("junk") },
		"no bundle":    func(_ *rotation, data secretData) { delete(data, keyBundle) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRotation()
			data := settle(t, r, nil)
			spoil(&r, data)
			data = settle(t, r, data)
			if !trusted(r, data, data[keyBundle]) {
				t.Error("the Secret has no usable certificate")
			}
		})
	}
}

func TestANewerFormatIsLeftAlone(t *testing.T) {
	if _, _, err := newRotation().step(secretData{keyVersion: []byte("2")}); err == nil || !strings.Contains(err.Error(), "format version") {
		t.Errorf("got %v", err)
	}
}

// The keys are spelled out, as clusters have stored them.
func TestAVersion1SecretGoesOnWithItsRotation(t *testing.T) {
	r := newRotation()
	current, errCurrent := issue(r.hosts, r.now, r.validity)
	next, errNext := issue(r.hosts, r.now, r.validity)
	if errCurrent != nil || errNext != nil {
		t.Fatal(errCurrent, errNext)
	}
	r.published = true
	got, reason, err := r.step(secretData{
		"version": []byte("1"), "ca.crt": append(current.authority, next.authority...),
		"tls.crt": current.cert, "tls.key": current.key, "next.crt": next.cert, "next.key": next.key,
		"next.trusted-at": []byte("2001-01-05T09:15:00Z"),
	})
	if err != nil || reason != "switched to the next certificate" || string(got["tls.crt"]) != string(next.cert) {
		t.Errorf("got %q, %v", reason, err)
	}
}
