package psa

import (
	"bytes"
	"encoding/json"
	"testing"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/pod-security-admission/api"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

func TestLevelsMatchOpenShift(t *testing.T) {
	data := testenv.Vectors(t, "scc-psa-level.jsonl")
	count := 0
	for line := range bytes.Lines(data) {
		var v struct {
			ID        string
			Namespace corev1.Namespace
			SCC       securityv1.SecurityContextConstraints
			Level     api.Level
			Fails     bool
		}
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		count++
		if got, err := Level(&v.SCC, &v.Namespace); got != v.Level || (err != nil) != v.Fails {
			t.Errorf("%s: got %q, %v; want %q", v.ID, got, err, v.Level)
		}
	}
	if count == 0 {
		t.Fatal("no vectors")
	}
	t.Logf("%d levels", count)
}

func namespace(name string, labels map[string]string) *corev1.Namespace {
	annotations, _ := uidrange.DefaultAllocator().Annotations(1)
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: annotations}}
}

func TestSyncedLevelIsTheLoosest(t *testing.T) {
	set := scc.NewSet(scc.Defaults(0, 0), scc.Options{})
	for want, names := range map[api.Level][]string{
		"":                  nil,
		api.LevelRestricted: {"restricted-v2", "nonroot-v2"},
		api.LevelBaseline:   {"restricted-v2", "anyuid"},
		api.LevelPrivileged: {"hostnetwork-v2", "anyuid"},
	} {
		var usable []*securityv1.SecurityContextConstraints
		for _, name := range names {
			usable = append(usable, set.Get(name))
		}
		if got := SyncedLevel(usable, namespace("shop", nil)); got != want {
			t.Errorf("%v give %q, want %q", names, got, want)
		}
	}
}

func TestWhichNamespacesAreSynced(t *testing.T) {
	for _, tt := range []struct {
		name, switched string
		want           bool
	}{
		{"shop", "", true},
		{"shop", "false", false},
		{"openshift-cnv", "", false},
		{"openshift-cnv", "true", true},
		{"openshift-etcd-operator", "true", false},
		{"openshift-monitoring-operator", "true", true},
		{"default", "true", false},
	} {
		if got := (Config{}).Syncs(namespace(tt.name, map[string]string{SyncLabel: tt.switched})); got != tt.want {
			t.Errorf("%s with the switch %q: %v", tt.name, tt.switched, got)
		}
	}
	if (Config{Release: 10}).Syncs(namespace("shop", nil)) {
		t.Error("4.10 has no syncer")
	}
}

func TestPolicyInForce(t *testing.T) {
	own := map[string]string{api.WarnLevelLabel: "privileged"}
	for _, tt := range []struct {
		name          string
		config        Config
		namespace     *corev1.Namespace
		synced        api.Level
		enforce, warn string
	}{
		{"4.10 warns at baseline", Config{Release: 10}, namespace("shop", nil), "", "privileged:latest", "baseline:latest"},
		{"the syncer pins its version", Config{Release: 16}, namespace("shop", nil), "baseline", "privileged:latest", "baseline:v1.24"},
		{"the gate enforces", Config{Enforcing: true}, namespace("shop", nil), "baseline", "baseline:latest", "baseline:latest"},
		{"the gate restricts by default", Config{Enforcing: true}, namespace("openshift-x", nil), "", "restricted:latest", "restricted:latest"},
		{"old syncers overwrite", Config{Release: 13}, namespace("shop", own), "baseline", "privileged:latest", "baseline:v1.24"},
		{"another's label stays", Config{}, namespace("shop", own), "baseline", "privileged:latest", "privileged:latest"},
		{"kube-system is forced open", Config{Enforcing: true}, namespace("kube-system", nil), "", "privileged:latest", "privileged:latest"},
		{"a malformed level restricts", Config{}, namespace("shop", map[string]string{api.EnforceLevelLabel: "x"}), "", "restricted:latest", "restricted:latest"},
	} {
		got := tt.config.Policy(tt.config.Labels(tt.namespace, tt.synced))
		if got.Enforce.String() != tt.enforce || got.Warn.String() != tt.warn {
			t.Errorf("%s: enforce %s, warn %s", tt.name, got.Enforce, got.Warn)
		}
	}
}

func TestLatestMeansTheReleasesOwnChecks(t *testing.T) {
	// Kubernetes 1.29 made this sysctl safe.
	pod := &corev1.Pod{Spec: corev1.PodSpec{SecurityContext: &corev1.PodSecurityContext{Sysctls: []corev1.Sysctl{{Name: "net.ipv4.tcp_keepalive_time"}}}}}
	at := api.LevelVersion{Level: api.LevelBaseline, Version: api.LatestVersion()}
	const refusal = `violates PodSecurity "baseline:latest": forbidden sysctls (net.ipv4.tcp_keepalive_time)`
	if before, after := (Config{Release: 15}).Judge(at, pod), (Config{Release: 16}).Judge(at, pod); before.Message != refusal || !after.Allowed {
		t.Errorf("4.15: %+v\n4.16: %+v", before, after)
	}
}
