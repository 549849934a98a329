package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// otherWebhook admits everything, with the JSON patch that the function returns for the object.
func otherWebhook(patch func(object []byte) string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		body, err := io.ReadAll(r.Body)
		if err != nil || json.Unmarshal(body, &review) != nil || review.Request == nil {
			http.Error(w, "not an AdmissionReview", http.StatusBadRequest)
			return
		}
		answer := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if ops := patch(review.Request.Object.Raw); ops != "" {
			answer.Patch, answer.PatchType = []byte(ops), new(admissionv1.PatchTypeJSONPatch)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: answer})
	})
}

const fixedPatchPath = "/fixed-patch"

// serveNothing is the process behind the benchmark's do-nothing webhooks. Like ours, it speaks HTTP/1.1.
func serveNothing(certDir string) error {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	slog.New(slog.NewJSONHandler(os.Stderr, nil)).Info("starting server", "name", "webhooks", "addr", listener.Addr().String())
	hooks := http.NewServeMux()
	hooks.Handle("/", otherWebhook(func([]byte) string { return "" }))
	hooks.Handle(fixedPatchPath, otherWebhook(func([]byte) string { return fixedPatch }))
	server := &http.Server{Handler: hooks, ReadHeaderTimeout: time.Minute, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	return server.ServeTLS(listener, filepath.Join(certDir, "tls.crt"), filepath.Join(certDir, "tls.key"))
}

func podHook(namespace, url string, authority []byte) registrationv1.MutatingWebhook {
	return registrationv1.MutatingWebhook{
		Name:         "other.example.com",
		ClientConfig: registrationv1.WebhookClientConfig{URL: &url, CABundle: authority},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}},
		NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
		SideEffects:             new(registrationv1.SideEffectClassNone),
		AdmissionReviewVersions: []string{"v1"},
	}
}

// injectSidecars registers a webhook that runs after ours, as configurations go by name.
func injectSidecars(t *testing.T, c *cluster, namespace string) {
	server := httptest.NewTLSServer(otherWebhook(func(pod []byte) string {
		if bytes.Contains(pod, []byte(`"sidecar"`)) {
			return ""
		}
		return `[{"op": "add", "path": "/spec/containers/-", "value": {"name": "sidecar", "image": "sidecar:1"}}]`
	}))
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	config := &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: unique("zz-injector")},
		Webhooks:   []registrationv1.MutatingWebhook{podHook(namespace, server.URL, authority)},
	}
	check(t, c.objects.Create(t.Context(), config))
	t.Cleanup(func() { check(t, c.objects.Delete(context.WithoutCancel(t.Context()), config)) })
}
