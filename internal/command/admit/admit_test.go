package admit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/kubelet"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// deployment has the pod's fields on line 8 and the container's on line 12.
func deployment(pod, container string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      serviceAccountName: app
      %s
      containers:
        - name: web
          image: web
          %s
`, pod, container)
}

func shop(labels string) string {
	return "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {" + labels + "}}}\n"
}

func run(t testing.TB, text string, cluster podsecurity.Options) *Report {
	t.Helper()
	r, err := Run(t.Context(), testenv.Docs(t, text), Options{Cluster: cluster, Namespace: "shop"})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// follow does as a remedy says, from what a user sees of it, and returns the new verdict.
func follow(t testing.TB, docs []manifest.Doc, options Options, remedy Remedy) Result {
	t.Helper()
	docs = slices.Clone(docs)
	for _, edit := range remedy.Edits {
		i := slices.IndexFunc(docs, func(d manifest.Doc) bool { return d.Object.Kind() == edit.Kind })
		docs[i].Object = docs[i].Object.WithAt(edit.Path, edit.Value)
	}
	if remedy.Grant != nil {
		docs = append(docs, testenv.Docs(t, remedy.Grant.Manifest)...)
		if options.Cluster.OnlySCCs != nil {
			options.Cluster.OnlySCCs = append(slices.Clone(options.Cluster.OnlySCCs), remedy.Grant.SCC)
		}
	}
	r, err := Run(t.Context(), docs, options)
	if err != nil {
		t.Fatal(err)
	}
	return r.Results[0]
}

func TestSuggestions(t *testing.T) {
	const (
		nonRoot  = "securityContext: {runAsNonRoot: true}"
		enforced = "pod-security.kubernetes.io/enforce: restricted"
		admin    = "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b}, " +
			"roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: app}]}\n"
	)
	rootImage := podsecurity.Options{ImageUsers: kubelet.ImageUsers{"web": "0"}}
	for _, tt := range []struct {
		name, text string
		cluster    podsecurity.Options
		want       []string
	}{
		{name: "none for a pod that starts", text: deployment("", "")},
		{
			name: "a low UID has three ways", text: deployment("securityContext: {runAsUser: 1001}", ""),
			want: []string{"remove runAsUser", "set hostUsers to false", "let service account app use nonroot-v2"},
		},
		{
			name: "a UID that another hid goes too", text: deployment("securityContext: {runAsUser: 0}", "securityContext: {runAsUser: 0}"),
			want: []string{"remove runAsUser", "let service account app use anyuid"},
		},
		{
			name: "only the refused capability goes", text: deployment("", "securityContext: {capabilities: {add: [NET_BIND_SERVICE, NET_ADMIN]}}"),
			want: []string{`set capabilities.add to ["NET_BIND_SERVICE"]`, "let service account app use privileged"},
		},
		{
			name: "a host path is never edited away", text: deployment("volumes: [{name: v, hostPath: {path: /var/log}}]", ""),
			want: []string{"let service account app use hostmount-anyuid"},
		},
		{
			name: "an edit can narrow the grant", text: deployment("hostNetwork: true", "securityContext: {runAsUser: 5}"),
			want: []string{"let service account app use privileged", "let service account app use hostnetwork-v2, remove runAsUser"},
		},
		{
			name: "no grant under which a root image fails", text: deployment("securityContext: {fsGroup: 5}", ""), cluster: rootImage,
			want: []string{"remove fsGroup", "let service account app use anyuid"},
		},
		{
			name: "a grant brings the Pod Security level that it needs", text: deployment("hostPID: true", "") + shop(enforced),
			want: []string{`let service account app use hostaccess, set pod-security.kubernetes.io/enforce of Namespace shop to "privileged"`},
		},
		{
			name: "a release without the role gets one", text: deployment("hostNetwork: true", ""), cluster: podsecurity.Options{Release: 6},
			want: []string{"let service account app use hostnetwork"},
		},
		{
			name: "a run level is cleared", text: deployment(nonRoot, "") + shop("openshift.io/run-level: '1'"), cluster: rootImage,
			want: []string{`set openshift.io/run-level of Namespace shop to ""`, "set runAsUser to 65534"},
		},
		{
			name: "an SCC that fills no UID is passed over", text: deployment(nonRoot, "") + admin, cluster: rootImage,
			want: []string{`set openshift.io/required-scc to "restricted-v2"`, "set runAsUser to 65534"},
		},
		{
			name: "only what Pod Security misses is added",
			text: deployment("securityContext: {runAsNonRoot: true, runAsUser: 5}", "securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, "+
				"seccompProfile: null}") + shop(enforced+", openshift.io/run-level: '0'"),
			want: []string{`set seccompProfile to {"type":"RuntimeDefault"}`},
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var got []string
			for _, remedy := range run(t, tt.text, tt.cluster).Results[0].Suggestion.Remedies {
				got = append(got, remedy.Summary)
				after := follow(t, testenv.Docs(t, tt.text), Options{Cluster: tt.cluster, Namespace: "shop"}, remedy)
				if after.Starts != podsecurity.StartsYes || after.SCC != remedy.SCC {
					t.Errorf("after %q: starts %s under %q: %s", remedy.Summary, after.Starts, after.SCC, after.Why)
				}
			}
			if !slices.Equal(got, tt.want) {
				t.Errorf("got  %q\nwant %q", got, tt.want)
			}
		})
	}
}

func TestEachFaultIsListedOnceWithItsLine(t *testing.T) {
	r := run(t, deployment("hostPID: true", "securityContext: {privileged: true}"), podsecurity.Options{OnlySCCs: []string{"restricted"}}).Results[0]
	var got []string
	for _, c := range r.Candidates {
		for _, f := range c.Errors {
			got = append(got, fmt.Sprint(c.Name, " ", f.Path, " ", f.Position))
		}
	}
	want := []string{
		"restricted spec.template.spec.hostPID test.yaml:8",
		"restricted spec.template.spec.containers[0].securityContext.privileged test.yaml:12",
	}
	if !slices.Equal(got, want) || !strings.HasPrefix(r.Error, `pods "web-" is forbidden: unable to validate`) {
		t.Errorf("got %q\nerror %s", got, r.Error)
	}
}

func TestBadInputNamesItsLineAndCause(t *testing.T) {
	const sccHead = "apiVersion: security.openshift.io/v1\nkind: SecurityContextConstraints\nmetadata: {name: own}\nseLinuxContext: {type: RunAsAny}\n"
	const at = "Deployment shop/web: spec.template.spec."
	for text, want := range map[string]string{
		deployment("", `securityContext: {runAsUser: "1001"}`):       "test.yaml:12: " + at + "containers[0].securityContext.runAsUser must be an integer of 64 bits, not a string",
		deployment("", `ports: [{containerPort: 99999999999}]`):      "test.yaml:12: " + at + "containers[0].ports[0].containerPort must be an integer of 32 bits, not the number 99999999999",
		deployment("volumes: {name: v}", ""):                         "test.yaml:8: " + at + "volumes must be a list, not a map",
		deployment("hostNetwork: 1", ""):                             "test.yaml:8: " + at + "hostNetwork must be true or false, not a number",
		deployment("", "resources: {limits: {cpu: lots}}"):           "test.yaml:12: " + at + "containers[0].resources.limits.cpu is not valid: quantities must",
		"apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {}\n": "test.yaml:4: Pod shop/p: spec.containers needs at least one container",
		"apiVersion: batch/v1\nkind: Job\nmetadata: {name: j}\n":     "test.yaml:1: Job shop/j: it holds no pod template",
		sccHead + "runAsUser:\n  type: Anyone\n":                     `test.yaml:6: SecurityContextConstraints own: OpenShift would not store it: runAsUser.type: Unsupported value: "Anyone"`,

		"apiVersion: v1\nkind: Namespace\nmetadata:\n  name: Shop\n": "test.yaml:4: Namespace Shop: a namespace's name takes",

		"apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: r}\nrules:\n- verbs: use\n": "test.yaml:5: Role shop/r: rules[0].verbs must be a list, not a string",
	} {
		if _, err := Run(t.Context(), testenv.Docs(t, text), Options{Namespace: "shop"}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got  %v\nwant %s", err, want)
		}
	}
}

func TestNotices(t *testing.T) {
	for _, tt := range []struct {
		text    string
		cluster podsecurity.Options
		want    string
	}{
		{text: deployment("", "securityContext: {fsGroup: 5}"), want: "test.yaml:12: Deployment shop/web: spec.template.spec.containers[0].securityContext.fsGroup is not a known field"},
		{text: deployment("", "") + strings.Replace(shop(""), "Namespace", "namespace", 1), want: `v1 has no kind "namespace"`},
		{text: deployment("", "") + "---\n{apiVersion: keda.sh/v1alpha1, kind: ScaledJob, metadata: {name: j}, spec: {jobTargetRef: {template: {spec: {containers: [{name: c}]}}}}}",
			want: "ScaledJob shop/j: the pod template at spec.jobTargetRef.template is not judged"},
		{text: shop(""), want: "nothing in the input holds a pod template"},
		{text: deployment("", "") + shop("") + shop("a: b"), want: "Namespace shop replaces the one at"},
		{text: deployment("", "") + strings.Replace(shop(""), "shop", "other", 1), want: "pass -n other"},
		{text: deployment("", ""), cluster: podsecurity.Options{OnlySCCs: []string{"anyuids"}}, want: `"anyuids", and there is no such SCC`},
		{text: deployment("", ""), cluster: podsecurity.Options{ImageUsers: kubelet.ImageUsers{"web:2": "5"}}, want: "names web:2, which no container uses"},
	} {
		if got := run(t, tt.text, tt.cluster).Notices; len(got) != 1 || !strings.Contains(got[0], tt.want) {
			t.Errorf("got %q, want %q", got, tt.want)
		}
	}
}

func TestImageUsers(t *testing.T) {
	bypassed := deployment("securityContext: {runAsNonRoot: true}", "") + shop("openshift.io/run-level: '1'")
	answer := func(user string, err error) func(context.Context, string) (string, error) {
		return func(context.Context, string) (string, error) { return user, err }
	}
	for name, tt := range map[string]struct {
		given   kubelet.ImageUsers
		inspect func(context.Context, string) (string, error)
		want    podsecurity.Starts
	}{
		"another spelling matches":       {given: kubelet.ImageUsers{"docker.io/library/web:latest": "root"}, want: podsecurity.StartsNo},
		"the registry answers":           {inspect: answer("1001", nil), want: podsecurity.StartsYes},
		"the flag wins":                  {given: kubelet.ImageUsers{"web": ""}, inspect: answer("1001", nil), want: podsecurity.StartsNo},
		"a failed lookup leaves unknown": {inspect: answer("", errors.New("denied")), want: podsecurity.StartsUnknown},
	} {
		r, err := Run(t.Context(), testenv.Docs(t, bypassed), Options{Cluster: podsecurity.Options{ImageUsers: tt.given}, Namespace: "shop", InspectImage: tt.inspect})
		if err != nil {
			t.Fatal(err)
		}
		if got := r.Results[0].Starts; got != tt.want {
			t.Errorf("%s: starts %s", name, got)
		}
	}
}

func TestTextShowsATableAndNoControlCharacters(t *testing.T) {
	var out bytes.Buffer
	r := run(t, deployment("", `securityContext: {capabilities: {add: ["\e[2J"]}}`), podsecurity.Options{OnlySCCs: []string{"restricted-v2"}})
	if err := WriteText(&out, r, report.Options{}); err != nil {
		t.Fatal(err)
	}
	const table = `
  SCC            FIELD         CONTAINER  VALUE    LINE          PROBLEM
  restricted-v2  capabilities  web        \x1b[2J  test.yaml:12  capability may not be added
`
	if text := out.String(); !strings.Contains(text, table) || strings.Contains(text, "\x1b") || strings.Contains(text, "unable to validate") {
		t.Errorf("got\n%s", text)
	}
}

func FuzzRun(f *testing.F) {
	f.Add(deployment("hostNetwork: true", "securityContext: {runAsUser: 0, capabilities: {add: [KILL]}}") + shop("pod-security.kubernetes.io/enforce: x"))
	f.Add("{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: s}, spec: {volumeClaimTemplates: [{}, 5], template: {spec: {containers: [null], volumes: [null, {nfs: {}}]}}}}")
	f.Add("{apiVersion: v1, kind: Pod, metadata: {name: p, annotations: {openshift.io/required-scc: x}}, spec: {containers: [{securityContext: {runAsNonRoot: true}}]}}")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := manifest.Parse("fuzz.yaml", []byte(text))
		if err != nil {
			return
		}
		r, err := Run(t.Context(), file.Docs, Options{Namespace: "shop"})
		if _, located := errors.AsType[*manifest.Error](err); err != nil && !located {
			t.Fatalf("an error with no line: %v", err)
		}
		if err != nil {
			return
		}
		for _, result := range r.Results {
			if result.Allowed == (result.Error != "") || result.Allowed == object.Equal(map[string]any(result.Pod), map[string]any{}) {
				t.Errorf("%s: allowed %v with the error %q", result.ID, result.Allowed, result.Error)
			}
		}
	})
}
