package live

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

var (
	plane planetest.Shared
	fill  sync.Once
)

func TestMain(m *testing.M) { os.Exit(plane.Run(m)) }

const configMaps = 7

func config(t *testing.T) *rest.Config {
	config := plane.Get(t).Config
	fill.Do(func() {
		cluster := clustertest.Connect(t, config)
		cluster.Add("test", `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
apiVersion: v1
kind: Secret
metadata: {name: db, namespace: shop, annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}}
data: {password: aHVudGVyMg==}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.dead.example.com}
spec: {group: dead.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: shop, name: gone}}`)
		for i := range configMaps {
			cluster.Add("test", fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d, namespace: shop}, data: {k: v}}", i))
		}
	})
	return config
}

func read(t *testing.T, config *rest.Config, options snapshot.Options) *snapshot.Snapshot {
	t.Helper()
	s, err := Read(t.Context(), clustertest.Connect(t, config).Client, options)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func status(code int, reason, token string) *http.Response {
	body := fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q,"message":%[2]q,"metadata":{"continue":%q}}`, code, reason, token)
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}
}

func configMap(name string) object.ID {
	return object.ID{Kind: "ConfigMap", Namespace: "shop", Name: name}
}

func TestOnlyReadsAndKeepsNoSecretValue(t *testing.T) {
	secret := object.ID{Kind: "Secret", Namespace: "shop", Name: "db"}
	watched := clustertest.Through(config(t), func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method != http.MethodGet {
			t.Errorf("sent %s %s", r.Method, r.URL)
		}
		if r.URL.Path == "/api/v1/secrets" && !r.URL.Query().Has("labelSelector") && !strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadataList") {
			t.Error("listed every Secret's values")
		}
		return next.RoundTrip(r)
	})
	for _, whole := range []map[object.ID]string{nil, {secret: "v1", configMap("c0"): "v1"}} {
		s := read(t, watched, snapshot.Options{Whole: whole})
		if text := finding.Text(s.Objects[secret]); s.Objects[secret] == nil || strings.Contains(text, "hunter2") || strings.Contains(text, "aHVudGVyMg") {
			t.Errorf("the Secret is kept as %s", text)
		}
		if hasData := s.Objects[configMap("c0")]["data"] != nil; hasData != (whole != nil) || s.Objects[configMap("c1")]["data"] != nil {
			t.Errorf("with Whole %v the data of c0 is kept: %v", whole, hasData)
		}
		if !s.Gone(configMap("absent")) {
			t.Error("an object missing from a full list is not gone")
		}
	}
}

func TestSurvivesATroubledList(t *testing.T) {
	for name, trouble := range map[string]func(token string) *http.Response{
		"an expired token":                 func(string) *http.Response { return status(410, "Expired", "") },
		"an expired token and another one": func(token string) *http.Response { return status(410, "Expired", token) },
		"a 429 without Retry-After":        func(string) *http.Response { return status(429, "TooManyRequests", "") },
		"a 503":                            func(string) *http.Response { return status(503, "ServiceUnavailable", "") },
	} {
		t.Run(name, func(t *testing.T) {
			var troubles atomic.Int32
			s := read(t, clustertest.Through(config(t), func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
				query := r.URL.Query()
				if r.URL.Path != "/api/v1/configmaps" {
					return next.RoundTrip(r)
				}
				if query.Has("continue") && troubles.Add(1) <= 2 {
					return trouble(query.Get("continue")), nil
				}
				query.Set("limit", "3")
				r.URL.RawQuery = query.Encode()
				return next.RoundTrip(r)
			}), snapshot.Options{})
			for i := range configMaps {
				if s.Objects[configMap(fmt.Sprint("c", i))] == nil {
					t.Errorf("c%d is missing; unknown: %v", i, s.Unknown)
				}
			}
			if troubles.Load() < 3 || !s.Complete("", "ConfigMap", "") {
				t.Errorf("%d later pages; unknown: %v", troubles.Load(), s.Unknown)
			}
		})
	}
}

func TestADeadAggregatedAPIIsUnknown(t *testing.T) {
	// The aggregator takes a moment to list the new group.
	var client *kube.Client
	clustertest.Eventually(t, "the API is listed", func() bool {
		client = clustertest.Connect(t, config(t)).Client
		return len(client.Failed) > 0
	})
	s, err := Read(t.Context(), client, snapshot.Options{})
	if err != nil || len(s.Unread) > 0 || len(s.Unknown) != 1 || !strings.Contains(s.Unknown[0].What, "dead.example.com/v1") || s.Objects[configMap("c0")] == nil {
		t.Errorf("got %v, %v", s.Unknown, err)
	}
}

func TestForbiddenKindsAreUnknownAndNotGone(t *testing.T) {
	clustertest.Connect(t, config(t)).Add("test", `
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: shop}, rules: [{apiGroups: [""], resources: [configmaps, namespaces], verbs: [get, list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r, namespace: shop}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: tenant}]}`)
	tenant := rest.CopyConfig(config(t))
	tenant.Impersonate.UserName = "tenant"
	client := clustertest.Connect(t, tenant).Client
	clustertest.Eventually(t, "the role is in force", func() bool {
		_, err := client.Get(t.Context(), kube.Target{ID: configMap("c0")})
		return err == nil
	})

	s := read(t, tenant, snapshot.Options{Namespaces: []string{"shop"}})
	if s.Objects[configMap("c0")] == nil || s.Objects[object.NamespaceID("shop")] == nil || s.Gone(object.ID{Kind: "Secret", Namespace: "shop", Name: "x"}) {
		t.Errorf("read %v", s.Objects.IDs())
	}
	if unknown := fmt.Sprint(s.Unknown); !strings.Contains(unknown, "secrets in shop") || !strings.Contains(unknown, "controllerrevisions.apps") {
		t.Errorf("unknown: %s", unknown)
	}
	if unread := fmt.Sprint(s.Unread); !strings.Contains(unread, "pods in shop") || strings.Contains(unread, "secrets") {
		t.Errorf("unread: %s", unread)
	}
	if _, err := Read(t.Context(), client, snapshot.Options{}); err == nil || !strings.Contains(err.Error(), "--print-rbac") {
		t.Errorf("with no access at all: %v", err)
	}
}
