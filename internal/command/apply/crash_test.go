package apply_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/vestige-k8s/vestige/internal/command/apply"
	"github.com/vestige-k8s/vestige/internal/command/apply/lease"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
)

// killAfter lets a number of writes through, and after them nothing, as if the
// process had died. The Lease is spared, or every rerun would wait for it to expire.
func killAfter(writes int, killed *bool) clustertest.Intercept {
	var mu sync.Mutex
	return func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.Contains(request.URL.Path, "/leases") {
			return next.RoundTrip(request)
		}
		mu.Lock()
		defer mu.Unlock()
		if clustertest.IsWrite(request) {
			writes--
		}
		*killed = writes < 0
		if *killed {
			return &http.Response{StatusCode: http.StatusUnauthorized, Body: io.NopCloser(strings.NewReader("killed")), Request: request}, nil
		}
		return next.RoundTrip(request)
	}
}

// The upgrade has every kind of write: a create, a repair, a recreation that carries
// a third party's label, a prune, and a CRD whose changed default is in an old object.
func TestKilledAtAnyWriteARerunCompletes(t *testing.T) {
	for writes, killed := 0, true; killed; writes++ {
		s := newSite(t)
		group := "crash.example.com"
		widgets := func(size int) string {
			return crd(group, "Widget", "Namespaced", fmt.Sprintf("properties: {name: {type: string}, size: {type: integer, default: %d}}", size))
		}
		binding := func(role string) string {
			return "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b}, roleRef: {kind: Role, name: " + role + "}}"
		}
		widget := "{apiVersion: " + group + "/v1, kind: Widget, metadata: {name: w}, spec: {name: w}}"
		bindingID := object.ID{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding", Namespace: s.namespace, Name: "b"}
		s.apply(s.release("1", widgets(1), widget, binding("old"), deployment("web", "", image("web:1")), configMap("dropped", ""))).ends(0)
		s.rediscover()
		s.Set(thirdParty, bindingID, "x", "metadata", "labels", "theirs")

		second := s.release("2", widgets(2), widget, binding("new"), deployment("web", "strategy: {type: Recreate}", image("web:1")), configMap("new", ""))
		if err := s.through(second, apply.Options{Recreate: true}, killAfter(writes, &killed)); killed != (err != nil) {
			t.Fatalf("after %d writes: killed %v, error %v", writes, killed, err)
		}
		want := "2 Completed, 1 Completed"
		if killed && writes > 0 {
			want = "2 Completed, 2 Partial, 1 Completed"
			s.start("", "status").ends(1, "was killed or lost its connection")
		}
		s.apply(second, "--recreate").ends(0)

		s.has(object.ID{Group: group, Kind: "Widget", Namespace: s.namespace, Name: "w"}, int64(2), "spec", "size")
		s.has(bindingID, "new", "roleRef", "name")
		s.has(bindingID, "x", "metadata", "labels", "theirs")
		s.has(s.id("Deployment", "web"), map[string]any{"type": "Recreate"}, "spec", "strategy")
		s.has(s.id("ConfigMap", "new"), "ConfigMap", "kind")
		s.has(s.id("ConfigMap", "dropped"), nil, "kind")
		if got := s.history(); got != want || t.Failed() {
			t.Fatalf("killed after %d writes: history is %s, want %s", writes, got, want)
		}
	}
}

func TestAKilledInstallsObjectsAreStillPruned(t *testing.T) {
	s, killed := newSite(t), false
	if s.through(s.release("1", configMap("a", ""), deployment("web", "", image("web:1"))), apply.Options{}, killAfter(2, &killed)) == nil {
		t.Fatal("the install was not killed")
	}
	s.has(s.id("ConfigMap", "a"), "ConfigMap", "kind")
	s.apply(s.release("2", configMap("b", ""))).ends(0)
	s.has(s.id("ConfigMap", "a"), nil, "kind")
}

func TestADeadHoldersLeaseIsWaitedOut(t *testing.T) {
	s := newSite(t)
	s.Add("vestige", fmt.Sprintf("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s, namespace: %s}, spec: {holderIdentity: dead, leaseDurationSeconds: 1}}",
		record.ID("", "app").Name, s.namespace))
	s.apply(s.release("1", configMap("a", ""))).ends(0, "waiting for the Lease of dead")
}

func TestAPIServerRestartsMidway(t *testing.T) {
	s := newSite(t)
	dir := s.files("1", map[string]string{"0000_10_a_1.yaml": configMap("first", ""), "0000_20_a_1.yaml": configMap("second", "")})
	var once sync.Once
	restarted := make(chan error, 1)
	err := s.through(dir, apply.Options{}, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if clustertest.IsWrite(request) && strings.HasSuffix(request.URL.Path, "/second") {
			once.Do(func() {
				s.plane.KillAPIServer()
				go func() { restarted <- s.plane.RestartAPIServer(t.Context()) }()
			})
		}
		return next.RoundTrip(request)
	})
	if err := <-restarted; err != nil {
		t.Fatal(err)
	}
	// It rides out a restart that is shorter than its Lease, and otherwise needs a rerun.
	want := "1 Completed"
	if errors.Is(err, lease.ErrLost) {
		want = "1 Completed, 1 Partial"
	} else if err != nil {
		t.Fatal(err)
	}
	s.apply(dir).ends(0)
	s.has(s.id("ConfigMap", "second"), "ConfigMap", "kind")
	if got := s.history(); got != want {
		t.Errorf("history is %s, want %s", got, want)
	}
}
