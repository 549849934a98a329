package pods

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/webhook/metrics"
)

// firstBlock gives every namespace the pool's first block, and the one named "core" a run level.
type firstBlock struct{}

func (firstBlock) Get(_ context.Context, name string) (*corev1.Namespace, error) {
	ns := &corev1.Namespace{}
	ns.Name = name
	ns.Annotations, _ = uidrange.DefaultAllocator().Annotations(0)
	if name == "core" {
		ns.Labels = map[string]string{runlevel.Label: "0"}
	}
	return ns, nil
}

func (firstBlock) WithRange(_ context.Context, ns *corev1.Namespace, _ bool) (*corev1.Namespace, error) {
	return ns, nil
}

func newAdmission() *Admission {
	set := scc.NewSet(scc.Defaults(0, 0), scc.Options{})
	return &Admission{
		SCCs: func() *scc.Set { return set }, Namespaces: firstBlock{}, Metrics: metrics.New(prometheus.NewRegistry()),
		Authorizer: scc.AuthorizerFunc(func(_ context.Context, _ scc.Subject, _, name string) (bool, error) {
			return name == "restricted-v2", nil
		}),
	}
}

// request is a create or, given an old pod, an update.
func request(namespace, pod, old string) admission.Request {
	var req admission.Request
	req.Namespace, req.Operation, req.Object.Raw, req.UserInfo.Username = namespace, admissionv1.Create, []byte(pod), "developer"
	if old != "" {
		req.Operation, req.OldObject.Raw = admissionv1.Update, []byte(old)
	}
	return req
}

func apply(t *testing.T, resp admission.Response, to []byte, result any) {
	t.Helper()
	text, err := json.Marshal(resp.Patches)
	if err != nil {
		t.Fatal(err)
	}
	ops, err := jsonpatch.DecodePatch(text)
	if err == nil {
		text, err = ops.Apply(to)
	}
	if err = errors.Join(err, json.Unmarshal(text, result)); err != nil {
		t.Fatal(err)
	}
}

const plainPod = `{"metadata": {"name": "p"}, "spec": {"containers": [{"name": "a"}]}}`

func TestFieldsNewerThanOurTypesSurvive(t *testing.T) {
	const given = `{"metadata": {"name": "p", "new": 1}, "spec": {"new": 2, "securityContext": {"new": 3}, "containers": [
		{"name": "a", "new": 4, "securityContext": {"new": 5, "capabilities": {"new": 6, "drop": ["KILL"]}}},
		{"name": "b"}]}}`
	const admitted = `{"metadata": {"name": "p", "new": 1, "annotations": {
			"openshift.io/scc": "restricted-v2", "security.openshift.io/validated-scc-subject-type": "user",
			"seccomp.security.alpha.kubernetes.io/pod": "runtime/default"}},
		"spec": {"new": 2,
			"securityContext": {"new": 3, "fsGroup": 1000000000, "seLinuxOptions": {"level": "s0:c1,c0"}, "seccompProfile": {"type": "RuntimeDefault"}},
			"containers": [
				{"name": "a", "new": 4, "securityContext": {"new": 5, "capabilities": {"new": 6, "drop": ["ALL", "KILL"]},
					"runAsUser": 1000000000, "runAsNonRoot": true, "allowPrivilegeEscalation": false}},
				{"name": "b", "securityContext": {"capabilities": {"drop": ["ALL"]},
					"runAsUser": 1000000000, "runAsNonRoot": true, "allowPrivilegeEscalation": false}}]}}`
	a := newAdmission()
	var got, want any
	apply(t, a.Mutate(t.Context(), request("shop", given, "")), []byte(given), &got)
	if err := json.Unmarshal([]byte(admitted), &want); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v\nwant %v (%v)", got, want, err)
	}
	if again := a.Mutate(t.Context(), request("shop", admitted, "")); !again.Allowed || len(again.Patches) > 0 {
		t.Errorf("a second call answered %v", again)
	}
}

func TestPatchesGiveTheVectorsPods(t *testing.T) {
	text := testenv.Vectors(t, "scc-admission.jsonl")
	compared := 0
	for line := range strings.Lines(string(text)) {
		var v struct {
			ID          string
			Pod, Result *corev1.Pod
		}
		if err := json.Unmarshal([]byte(line), &v); err != nil {
			t.Fatal(err)
		}
		if v.Result == nil {
			continue
		}
		var resp admission.Response
		var err error
		resp.Patches, err = patch(v.Pod, v.Result)
		sent, errSent := json.Marshal(v.Pod)
		if err := errors.Join(err, errSent); err != nil {
			t.Fatal(err)
		}
		var got corev1.Pod
		if apply(t, resp, sent, &got); !equality.Semantic.DeepEqual(&got, v.Result) {
			t.Errorf("%s: the patch %v does not give the admitted pod", v.ID, resp.Patches)
		}
		compared++
	}
	if compared == 0 {
		t.Fatal("no vector has an admitted pod")
	}
}

func TestABypassIsNeverSilent(t *testing.T) {
	for namespace, cause := range map[string]string{"core": "openshift.io/run-level=0", "default": "by name"} {
		resp := newAdmission().Validate(t.Context(), request(namespace, plainPod, ""))
		if !resp.Allowed || len(resp.Warnings) != 1 || !strings.Contains(resp.Warnings[0], cause) || !strings.Contains(resp.AuditAnnotations["bypassed"], cause) {
			t.Errorf("%s: warnings %q, audit annotations %q", namespace, resp.Warnings, resp.AuditAnnotations)
		}
	}
}

func TestAnOlderPodsSpecCannotChangeThroughAFieldWeDoNotKnow(t *testing.T) {
	relabelled := strings.Replace(plainPod, `"name": "p"`, `"name": "p", "labels": {"a": "b"}`, 1)
	changed := strings.Replace(relabelled, `"name": "a"`, `"name": "a", "new": 1`, 1)
	for pod, want := range map[string]bool{relabelled: true, changed: false} {
		if got := newAdmission().Validate(t.Context(), request("shop", pod, plainPod)); got.Allowed != want {
			t.Errorf("%s: got %v", pod, got)
		}
	}
}

func TestAFailingAuthorizerIsAnErrorAndNotAVerdict(t *testing.T) {
	a := newAdmission()
	a.Authorizer = scc.AuthorizerFunc(func(context.Context, scc.Subject, string, string) (bool, error) {
		return false, errors.New("timed out")
	})
	if resp := a.Mutate(t.Context(), request("shop", plainPod, "")); resp.Allowed || resp.Result.Code != 500 {
		t.Errorf("got %v", resp)
	}
}

func FuzzAdmission(f *testing.F) {
	f.Add(plainPod, "")
	f.Add(plainPod, `{"spec": {"containers": [null]}}`)
	f.Add(`{"spec": {"containers": 7}}`, "null")
	a := newAdmission()
	f.Fuzz(func(t *testing.T, pod, old string) {
		if resp := a.Preview(t.Context(), request("shop", pod, old)); resp.Result.Code >= 500 {
			t.Errorf("bad input was taken for a fault of ours: %v", resp.Result)
		}
	})
}
