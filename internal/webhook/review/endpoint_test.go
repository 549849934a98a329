package review

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	securityv1 "github.com/openshift/api/security/v1"
	"github.com/prometheus/client_golang/prometheus"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/randfill"

	"github.com/vestige-k8s/vestige/internal/webhook/metrics"
)

const goodRequest = `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "7"}}`

func send(h admission.HandlerFunc, method, contentType string, body io.Reader) *httptest.ResponseRecorder {
	req := httptest.NewRequestWithContext(context.Background(), method, "/", body)
	req.Header.Set("Content-Type", contentType)
	w := httptest.NewRecorder()
	NewEndpoint("test", h, metrics.New(prometheus.NewRegistry()), logr.Discard()).ServeHTTP(w, req)
	return w
}

func allow(context.Context, admission.Request) admission.Response { return Allow() }

// endless is a body of unknown length that never ends.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) { e.read += len(p); return len(p), nil }

func TestBadRequestsGetAnHTTPError(t *testing.T) {
	const post, jsonType = http.MethodPost, "application/json"
	for name, tc := range map[string]struct {
		method, contentType, body string
		want                      int
	}{
		"a charset is fine": {post, jsonType + "; charset=utf-8", goodRequest, http.StatusOK},
		"at the limit":      {post, jsonType, goodRequest + strings.Repeat(" ", MaxRequestBytes-len(goodRequest)), http.StatusOK},
		"over the limit":    {post, jsonType, strings.Repeat(" ", MaxRequestBytes+1), http.StatusRequestEntityTooLarge},
		"GET":               {http.MethodGet, jsonType, "", http.StatusMethodNotAllowed},
		"YAML":              {post, "application/yaml", goodRequest, http.StatusUnsupportedMediaType},
		"empty":             {post, jsonType, "", http.StatusBadRequest},
		"truncated":         {post, jsonType, goodRequest[:40], http.StatusBadRequest},
		"another version":   {post, jsonType, strings.Replace(goodRequest, "/v1", "/v1beta1", 1), http.StatusBadRequest},
		"no request":        {post, jsonType, strings.Replace(goodRequest, `"request"`, `"other"`, 1), http.StatusBadRequest},
		"nested deep":       {post, jsonType, `{"request": {"object": ` + strings.Repeat("[", 1<<20), http.StatusBadRequest},
	} {
		t.Run(name, func(t *testing.T) {
			if w := send(allow, tc.method, tc.contentType, strings.NewReader(tc.body)); w.Code != tc.want {
				t.Errorf("status %d (%s), want %d", w.Code, w.Body, tc.want)
			}
		})
	}
	t.Run("an endless body is read no further than the limit", func(t *testing.T) {
		body := &endless{}
		if w := send(allow, post, jsonType, body); w.Code != http.StatusRequestEntityTooLarge || body.read > MaxRequestBytes+1 {
			t.Errorf("status %d after %d bytes", w.Code, body.read)
		}
	})
}

func TestFailuresAreRefusalsWithTheRightCode(t *testing.T) {
	for name, tc := range map[string]struct {
		answer func(admission.Request) admission.Response
		want   int32
	}{
		"a verdict":                 {func(admission.Request) admission.Response { return Fail(Forbidden("no")) }, 403},
		"a refused call of our own": {func(admission.Request) admission.Response { return Fail(apierrors.NewUnauthorized("no")) }, 500},
		"a panic":                   {func(admission.Request) admission.Response { panic("fault") }, 500},
		"no object": {func(req admission.Request) admission.Response {
			_, err := Decode[struct{}](req.Object)
			return Fail(err)
		}, 400},
	} {
		t.Run(name, func(t *testing.T) {
			h := func(_ context.Context, req admission.Request) admission.Response { return tc.answer(req) }
			var got admissionv1.AdmissionReview
			if err := json.Unmarshal(send(h, http.MethodPost, "application/json", strings.NewReader(goodRequest)).Body.Bytes(), &got); err != nil {
				t.Fatal(err)
			}
			if r := got.Response; r.Allowed || r.UID != "7" || r.Result.Code != tc.want {
				t.Errorf("got %v, want a refusal with %d", r, tc.want)
			}
		})
	}
}

func TestWarnOnlyReportsAndDoesNothing(t *testing.T) {
	patched := Allow()
	patched.Patches = PatchAnnotations(map[string]string{"old": "1"}, map[string]string{"a/b~c": "2"})
	for want, verdict := range map[string]admission.Response{
		`vestige: would set metadata.annotations.a/b~c to "2"; remove metadata.annotations.old`: patched,
		"vestige: would refuse: two lines": Fail(errors.New("two\nlines")),
	} {
		resp := WarnOnly(admission.HandlerFunc(func(_ context.Context, req admission.Request) admission.Response {
			if !DryRun(req) {
				t.Error("the handler was allowed side effects")
			}
			return verdict
		})).Handle(t.Context(), admission.Request{})
		if !resp.Allowed || resp.Patches != nil || !slices.Equal(resp.Warnings, []string{want}) || len(resp.AuditAnnotations) != 1 {
			t.Errorf("got %v, want only the warning %q and an audit annotation", resp, want)
		}
	}
}

func TestEveryFieldIsDecodedAsKubernetesDecodesIt(t *testing.T) {
	t.Run("Pod", decodesAsKubernetes[corev1.Pod])
	t.Run("SecurityContextConstraints", decodesAsKubernetes[securityv1.SecurityContextConstraints])
}

func decodesAsKubernetes[T any](t *testing.T) {
	var filled, want T
	randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(
		func(fields *metav1.FieldsV1, _ randfill.Continue) { _ = fields.UnmarshalJSON([]byte("{}")) },
	).Fill(&filled)
	text, err := json.Marshal(&filled)
	if err := errors.Join(err, utiljson.Unmarshal(text, &want)); err != nil {
		t.Fatal(err)
	}
	if got, err := Decode[T](runtime.RawExtension{Raw: text}); err != nil || !reflect.DeepEqual(got, &want) {
		t.Errorf("got %v, %v\nwant %v", got, err, &want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(goodRequest))
	f.Add([]byte(`{"request": null}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if req, err := parse(body); err == nil && req.UID == "" {
			t.Error("a request without a uid was accepted")
		}
	})
}
