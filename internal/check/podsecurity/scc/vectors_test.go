package scc_test

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// vector is one request with the answer of OpenShift 4.20's own code.
type vector struct {
	ID, Note, Set, Operation, Subresource string
	Namespace                             *corev1.Namespace
	Pod, OldPod, Result                   *corev1.Pod
	Usable, UserUsable                    []string
	User                                  *struct {
		Name   string
		Groups []string
	}
	Allowed    bool
	SCC, Error string
}

func (v *vector) request() scc.Request {
	user := developer()
	if v.User != nil {
		user = scc.Subject{Username: v.User.Name, Groups: v.User.Groups}
	}
	return scc.Request{
		Pod: v.Pod, OldPod: v.OldPod, Subresource: v.Subresource, Namespace: v.Namespace, User: user,
		Authorizer: scc.AuthorizerFunc(func(_ context.Context, subject scc.Subject, _, name string) (bool, error) {
			if subject.Username == user.Username {
				return slices.Contains(v.UserUsable, name), nil
			}
			return slices.Contains(v.Usable, name), nil
		}),
	}
}

func recordedSets(t *testing.T) map[string][]*securityv1.SecurityContextConstraints {
	t.Helper()
	data := testenv.Vectors(t, "scc-sets.json")
	var sets map[string][]*securityv1.SecurityContextConstraints
	if err := json.Unmarshal(data, &sets); err != nil {
		t.Fatal(err)
	}
	return sets
}

func TestAdmissionMatchesOpenShift(t *testing.T) {
	sets := map[string]*scc.Set{}
	for name, sccs := range recordedSets(t) {
		sets[name] = scc.NewSet(sccs, scc.Options{})
	}
	data := testenv.Vectors(t, "scc-admission.jsonl")
	count := 0
	for line := range bytes.Lines(data) {
		var v vector
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		count++
		sent := toJSON(t, v.Pod)
		run := sets[v.Set].Admit
		if v.Operation == "VALIDATE" {
			run = sets[v.Set].Validate
		}
		got := run(t.Context(), v.request())
		if got.Allowed != v.Allowed || got.Message != v.Error {
			t.Errorf("%s (%s):\n got %s\nwant %s", v.ID, v.Note, got.Message, v.Error)
		} else if v.Allowed && (toJSON(t, got.Pod) != toJSON(t, v.Result) || got.Pod.Annotations[scc.SCCAnnotation] != v.SCC) {
			t.Errorf("%s (%s):\n got %s\nwant %s", v.ID, v.Note, toJSON(t, got.Pod), toJSON(t, v.Result))
		}
		if toJSON(t, v.Pod) != sent {
			t.Errorf("%s: admission changed the request's pod", v.ID)
		}
	}
	if count == 0 {
		t.Fatal("no vectors")
	}
	t.Logf("%d vectors", count)
}

func TestDefaultsMatchOpenShift(t *testing.T) {
	want := recordedSets(t)["default"]
	got := scc.NewSet(scc.Defaults(20, 0), scc.Options{})
	if len(got.All()) != len(want) {
		t.Fatalf("%d default SCCs, want %d", len(got.All()), len(want))
	}
	for _, c := range want {
		scc.Default(c)
		if toJSON(t, got.Get(c.Name)) != toJSON(t, c) {
			t.Errorf("\n got %s\nwant %s", toJSON(t, got.Get(c.Name)), toJSON(t, c))
		}
	}
}

func TestStoredSCCsAreValidAndAlreadyDefaulted(t *testing.T) {
	for set, sccs := range recordedSets(t) {
		for _, stored := range sccs {
			c := stored.DeepCopy()
			scc.Default(c)
			if errs := scc.Validate(c); len(errs) > 0 {
				t.Errorf("%s/%s: %v", set, c.Name, errs)
			}
			if c.UserNamespaceLevel = stored.UserNamespaceLevel; !reflect.DeepEqual(c, stored) {
				t.Errorf("%s/%s: defaulting changed a stored SCC to %s", set, c.Name, toJSON(t, c))
			}
		}
	}
}
