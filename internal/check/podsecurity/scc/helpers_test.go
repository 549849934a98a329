package scc_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
)

func developer() scc.Subject {
	return scc.Subject{Username: "developer", Groups: []string{scc.GroupAuthenticated}}
}

// shop has the block 1000570000/10000 and the level s0:c24,c9.
func shop() *corev1.Namespace {
	annotations, _ := uidrange.DefaultAllocator().Annotations(57)
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Annotations: annotations}}
}

func fromYAML[T any](t testing.TB, text string) *T {
	t.Helper()
	v := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), v); err != nil {
		t.Fatal(err)
	}
	return v
}

func toJSON(t testing.TB, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// request creates the pod in shop. Its service account may use the named SCCs.
func request(t testing.TB, pod string, usable ...string) scc.Request {
	t.Helper()
	p := fromYAML[corev1.Pod](t, pod)
	p.Name, p.Spec.ServiceAccountName = "web", "app"
	if len(p.Spec.Containers) == 0 {
		p.Spec.Containers = []corev1.Container{{Name: "web"}}
	}
	return scc.Request{
		Pod: p, Namespace: shop(), User: scc.Subject{Username: "nobody"},
		Authorizer: scc.AuthorizerFunc(func(_ context.Context, s scc.Subject, _, name string) (bool, error) {
			return s.Username == "system:serviceaccount:shop:app" && slices.Contains(usable, name), nil
		}),
	}
}
