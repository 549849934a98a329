package scc_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
)

func defaultSet(release ocp.Release) *scc.Set {
	return scc.NewSet(scc.Defaults(release, 0), scc.Options{Release: release})
}

// outcome is the refusal, or the admitted pod as JSON.
func outcome(t *testing.T, r scc.Result) string {
	t.Helper()
	if !r.Allowed {
		return r.Message
	}
	return toJSON(t, r.Pod)
}

func TestBehaviourChangesAtItsRelease(t *testing.T) {
	const (
		rootUser = `spec: {containers: [{name: web, securityContext: {runAsUser: 0}}]}`
		debugged = `spec: {ephemeralContainers: [{name: debug, securityContext: {privileged: true}}]}`
	)
	for _, tt := range []struct {
		name          string
		since         ocp.Release
		pod, usable   string
		before, after string // each appears only on its side; "" asks for nothing
	}{
		{"safe ping range", 5, `spec: {securityContext: {sysctls: [{name: net.ipv4.ping_group_range, value: "0 1"}]}}`, "", "unsafe sysctl", `"openshift.io/scc"`},
		{"single securityContext in paths", 6, rootUser, "", "securityContext.securityContext.runAsUser", "spec.containers[0].securityContext.runAsUser"},
		{"group errors name their SCC", 6, `spec: {securityContext: {fsGroup: 1}}`, "", "[fsGroup: Invalid", "provider restricted: .spec.securityContext.fsGroup"},
		{"ephemeral volume type", 6, `spec: {volumes: [{name: v, ephemeral: {}}]}`, "", "unknown volume type", "ephemeral volumes are not allowed"},
		{"unusable SCCs are listed", 8, rootUser, "", "", `provider "anyuid": Forbidden: not usable`},
		{"container errors name their SCC", 10, rootUser, "", "spec.containers[0].securityContext.runAsUser", "provider restricted: .containers[0].runAsUser"},
		{"ephemeral containers are visited", 10, debugged, "", `"openshift.io/scc"`, "Privileged containers are not allowed"},
		{"a UID brings runAsNonRoot", 11, `{}`, "restricted", "", `"runAsNonRoot":true`},
		{"Windows pods are skipped", 11, `spec: {os: {name: windows}}`, "restricted", `"openshift.io/scc"`, ""},
		{"seccomp fields are read", 11, `spec: {securityContext: {seccompProfile: {type: RuntimeDefault}}}`, "restricted", `"openshift.io/scc"`, "seccomp may not be set"},
		{"any profile no longer passes", 12, `spec: {securityContext: {seccompProfile: {type: Unconfined}}}`, "restricted-v2", `"openshift.io/scc"`, "unconfined is not an allowed seccomp profile"},
		{"the seccomp field is written", 13, `{}`, "restricted-v2", "", `"seccompProfile":{"type":"RuntimeDefault"}`},
		{"required SCC", 14, `metadata: {annotations: {openshift.io/required-scc: restricted-v2}}`, "anyuid,restricted-v2", `"openshift.io/scc":"anyuid"`, `"openshift.io/scc":"restricted-v2"`},
		{"safe keepalive", 16, `spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_keepalive_time, value: "1"}]}}`, "restricted-v2", "unsafe sysctl", `"openshift.io/scc"`},
		{"image volume type", 18, `spec: {volumes: [{name: v, image: {}}]}`, "restricted-v2", "unknown volume type", "image volumes are not allowed"},
		{"subject type", 20, `{}`, "restricted-v2", "", `validated-scc-subject-type":"serviceaccount"`},
		{"safe buffer sizes", 21, `spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_rmem, value: "1"}]}}`, "restricted-v2", "unsafe sysctl", `"openshift.io/scc"`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			req := request(t, tt.pod, strings.Split(tt.usable, ",")...)
			req.User = developer()
			before := outcome(t, defaultSet(tt.since-1).Admit(t.Context(), req))
			after := outcome(t, defaultSet(tt.since).Admit(t.Context(), req))
			if tt.before != "" && (!strings.Contains(before, tt.before) || strings.Contains(after, tt.before)) ||
				tt.after != "" && (!strings.Contains(after, tt.after) || strings.Contains(before, tt.after)) {
				t.Errorf("before %s: %s\nfrom then on: %s", tt.since, before, after)
			}
		})
	}
}

// The SCCs are the same on both sides here, so only admission can make the difference.
func TestBehaviourUnderFixedSCCsChangesAtItsRelease(t *testing.T) {
	custom := fromYAML[securityv1.SecurityContextConstraints](t, `
metadata: {name: custom}
allowPrivilegedContainer: true
allowedCapabilities: ["*"]
defaultAllowPrivilegeEscalation: false
volumes: [secret]
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}`)
	scc.Default(custom)
	const noEscalation = `"allowPrivilegeEscalation":false`
	for _, tt := range []struct {
		name             string
		since            ocp.Release
		pod, usable      string
		text             string
		before, fromThen bool // whether the outcome holds the text
	}{
		{"a privileged container may escalate", 6, `spec: {containers: [{name: web, securityContext: {privileged: true}}]}`, "custom", noEscalation, true, false},
		{"so may one with CAP_SYS_ADMIN", 6, `spec: {containers: [{name: web, securityContext: {capabilities: {add: [CAP_SYS_ADMIN]}}}]}`, "custom", noEscalation, true, false},
		{"but not one with SYS_ADMIN", 6, `spec: {containers: [{name: web, securityContext: {capabilities: {add: [SYS_ADMIN]}}}]}`, "custom", noEscalation, true, true},
		{"secret allows the token volume", 8, `spec: {volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: token}}]}}]}`, "custom", "projected volumes are not allowed", true, false},
		{"but no token for another audience", 8, `spec: {volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: token, audience: vault}}]}}]}`, "custom", "projected volumes are not allowed", true, true},
		{"a refusal points to restricted", 11, `spec: {containers: [{name: web, securityContext: {allowPrivilegeEscalation: true}}]}`, "restricted-v2", "no access to scc/restricted", false, true},
		{"but not if that refuses too", 11, `spec: {hostPID: true}`, "restricted-v2", "no access to scc/restricted", false, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			for release, want := range map[ocp.Release]bool{tt.since - 1: tt.before, tt.since: tt.fromThen} {
				set := scc.NewSet(append(scc.Defaults(11, 0), custom), scc.Options{Release: release})
				if got := outcome(t, set.Admit(t.Context(), request(t, tt.pod, tt.usable))); strings.Contains(got, tt.text) != want {
					t.Errorf("in %s, want %q to appear: %v; got %s", release, tt.text, want, got)
				}
			}
		})
	}
}

func TestPodNetworksUpdatesAreIgnoredFrom416(t *testing.T) {
	for _, tt := range []struct {
		release    ocp.Release
		annotation string
		allowed    bool
	}{
		{15, "k8s.ovn.org/pod-networks", false},
		{16, "k8s.ovn.org/pod-networks", true},
		{16, "example.com/other", false},
	} {
		req := request(t, `spec: {hostPID: true}`, "restricted-v2")
		req.OldPod = req.Pod.DeepCopy()
		req.Pod.Annotations = map[string]string{tt.annotation: "{}"}
		if got := defaultSet(tt.release).Admit(t.Context(), req); got.Allowed != tt.allowed {
			t.Errorf("adding %s in %s: allowed %v, %s", tt.annotation, tt.release, got.Allowed, got.Message)
		}
	}
}

func TestScoresChangedIn49(t *testing.T) {
	hostnetwork := defaultSet(8).Get("hostnetwork")
	if before, after := scc.Score(hostnetwork, 8), scc.Score(hostnetwork, 9); before != 684_800 || after != 1_334_800 {
		t.Errorf("hostnetwork scores %d, then %d", before, after)
	}
}

func TestBrokenSCC(t *testing.T) {
	broken := fromYAML[securityv1.SecurityContextConstraints](t, `{metadata: {name: no-uid}, runAsUser: {type: MustRunAs}, seLinuxContext: {type: RunAsAny}}`)
	scc.Default(broken)
	const cause = "error creating provider for SCC no-uid in namespace shop: MustRunAs requires a UID"
	for name, tt := range map[string]struct {
		options scc.Options
		allowed bool
	}{
		"blocks every pod":          {scc.Options{}, false},
		"is skipped on request":     {scc.Options{SkipBroken: true}, true},
		"was dropped in old builds": {scc.Options{Release: 7}, true},
	} {
		got := scc.NewSet(append(scc.Defaults(tt.options.Release, 0), broken), tt.options).Admit(t.Context(), request(t, `{}`, "restricted"))
		if got.Allowed != tt.allowed || !slices.Equal(got.Broken, []scc.Broken{{Name: "no-uid", Message: cause}}) || !got.Allowed && got.Reason != cause {
			t.Errorf("%s: allowed %v, broken %v, reason %q", name, got.Allowed, got.Broken, got.Reason)
		}
	}
}

func TestPartialSetAdmitsOnlyOnRequest(t *testing.T) {
	only := []*securityv1.SecurityContextConstraints{defaultSet(0).Get("anyuid")}
	req := request(t, `{}`, "anyuid")
	if got := scc.NewSet(only, scc.Options{}).Admit(t.Context(), req); !strings.Contains(got.Message, "cache is missing hostaccess, ") {
		t.Errorf("by default: %q", got.Message)
	}
	if got := scc.NewSet(only, scc.Options{AllowPartial: true}).Admit(t.Context(), req); got.SCC != "anyuid" {
		t.Errorf("on request: %q", got.Message)
	}
}

func TestExecNeedsAnSCCThatAdmitsThePod(t *testing.T) {
	req := request(t, `spec: {hostPID: true}`)
	req.Subresource = "exec"
	const refusal = `pods "web" is forbidden: exec operation is not allowed because the pod's security context exceeds your permissions: pods "web" is forbidden: unable to validate`
	if got := defaultSet(0).Connect(t.Context(), req, "exec"); !strings.HasPrefix(got.Message, refusal) {
		t.Errorf("an ordinary user got %q", got.Message)
	}
	req.User = scc.Subject{Username: "system:admin"}
	if got := defaultSet(0).Connect(t.Context(), req, "exec"); !got.Allowed || got.Pod != req.Pod {
		t.Errorf("the administrator got %q", got.Message)
	}
}

func TestAuthorizerErrorIsANoThatIsKept(t *testing.T) {
	req := request(t, `{}`)
	failure := errors.New("timeout")
	req.Authorizer = scc.AuthorizerFunc(func(context.Context, scc.Subject, string, string) (bool, error) { return true, failure })
	if got := defaultSet(0).Admit(t.Context(), req); got.Allowed || !errors.Is(got.Candidates[0].AccessErr, failure) {
		t.Errorf("allowed %v, first candidate %+v", got.Allowed, got.Candidates[0])
	}
}

func TestErrorsPointAtTheValueAsWritten(t *testing.T) {
	req := request(t, `
metadata: {annotations: {container.seccomp.security.alpha.kubernetes.io/b: unconfined}}
spec:
  securityContext: {runAsUser: 5}
  containers:
    - {name: a}
    - {name: b, securityContext: {runAsUser: 6}, ports: [{containerPort: 1}, {containerPort: 2, hostPort: 2}]}`)
	trial, err := defaultSet(12).Try("restricted-v2", req.Pod, req.Namespace)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, e := range trial.Errors {
		got = append(got, e.Path.String()+"="+e.Value)
	}
	want := []string{
		"spec.securityContext.runAsUser=5",
		"spec.containers[1].ports[1].hostPort=2",
		"spec.containers[1].securityContext.runAsUser=6",
		"metadata.annotations[container.seccomp.security.alpha.kubernetes.io/b]=unconfined",
		"spec.containers[1].ports[1].hostPort=2",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func ordinaryRequest(t testing.TB) scc.Request {
	req := request(t, `
metadata: {labels: {app: web}, annotations: {team: shop}}
spec:
  securityContext: {}
  initContainers: [{name: migrate, image: "web:1"}]
  containers:
    - name: web
      image: "web:1"
      env: [{name: MODE, value: live}]
      ports: [{containerPort: 8080}]
      volumeMounts: [{name: config, mountPath: /etc/web}]
    - {name: proxy, image: "proxy:1"}
  volumes:
    - {name: config, configMap: {name: web}}
    - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}`, "restricted-v2", "restricted-v3")
	req.User = developer()
	return req
}

func TestFilledListsWhatWasWritten(t *testing.T) {
	got := defaultSet(0).Admit(t.Context(), request(t, `spec: {containers: [{name: web, securityContext: {runAsNonRoot: true}}]}`, "restricted-v2"))
	var paths []string
	for _, fill := range got.Filled {
		paths = append(paths, fill.Path().String())
	}
	want := []string{
		"spec.securityContext.fsGroup", "spec.securityContext.seLinuxOptions", "spec.securityContext.seccompProfile",
		"metadata.annotations[seccomp.security.alpha.kubernetes.io/pod]",
		"spec.containers[0].securityContext.runAsUser", "spec.containers[0].securityContext.capabilities",
		"spec.containers[0].securityContext.allowPrivilegeEscalation",
	}
	if !slices.Equal(paths, want) {
		t.Errorf("got %q\nwant %q", paths, want)
	}
	if sc := got.Pod.Spec.Containers[0].SecurityContext; *sc.RunAsUser != 1000570000 || !slices.Equal(sc.Capabilities.Drop, []corev1.Capability{"ALL"}) {
		t.Errorf("filled %s", toJSON(t, sc))
	}
}

// BenchmarkAdmit is mutate plus validate on a pod of three containers under the default SCCs.
func BenchmarkAdmit(b *testing.B) {
	const allocationBudget = 150
	set, req := defaultSet(0), ordinaryRequest(b)
	admit := func() {
		if got := set.Admit(b.Context(), req); got.SCC != "restricted-v2" {
			b.Fatal(got.Message)
		}
	}
	b.ReportAllocs()
	for b.Loop() {
		admit()
	}
	allocations := testing.AllocsPerRun(100, admit)
	b.ReportMetric(allocations/allocationBudget, "of-alloc-budget")
	if allocations >= allocationBudget {
		b.Errorf("%v allocations, over the budget of %d", allocations, allocationBudget)
	}
}
