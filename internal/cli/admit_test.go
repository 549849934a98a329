package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/vestige-k8s/vestige/internal/testenv"
)

// runAdmit runs the command in examples/admit.
func runAdmit(t *testing.T, stdin, args string) (status int, stdout, stderr string) {
	t.Helper()
	t.Chdir(filepath.Join(testenv.Root(), "examples", "admit"))
	var out, errs bytes.Buffer
	status = Run(t.Context(), append([]string{"admit"}, strings.Fields(args)...), strings.NewReader(stdin), &out, &errs)
	return status, out.String(), errs.String()
}

const barePod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {hostPID: true, containers: [{name: c}]}}"

func TestAdmitExitStatusAndOutput(t *testing.T) {
	const controller = "registry.example.com/shop/controller:3.0"
	for _, tt := range []struct {
		args, stdin string
		status      int
		want        string
	}{
		{"-f portable.yaml", "", 0, "ADMITTED  Deployment example/web  portable.yaml:2"},
		{"-f portable.yaml --can-use=", "", 1, "no SCC that the pod may use admits it"},
		{"-f portable.yaml --no-default-sccs", "", 1, "cache is missing anyuid"},
		{"-f fixed-uid.yaml", "", 1, "restricted-v2  runAsUser  db         999    fixed-uid.yaml:20"},
		{"-f fixed-uid.yaml --can-use anyuid,nonroot", "", 0, "anyuid, for service account db"},
		{"-f fixed-uid.yaml -n default", "", 0, "BYPASSED"},
		{"-f escalation.yaml", "", 1, "REFUSED"},
		{"-f escalation.yaml --born 4.10.3", "", 0, "restricted, for service account default"},
		{"-f escalation.yaml --openshift 4.9", "", 0, "OpenShift 4.9: 1 workload, 1 admitted."},
		{"-f run-level.yaml", "", 0, "if the image runs as root"},
		{"-f run-level.yaml --fail-on low", "", 1, "MAY NOT START"},
		{"-f run-level.yaml --image-user " + controller + "=0", "", 1, "WILL NOT START"},
		{"-f run-level.yaml --image-user " + controller + "=1001", "", 0, "BYPASSED"},
		{"-f run-level.yaml --image-user " + controller + "=1001,other=0", "", 0, "BYPASSED"},
		{"-f portable.yaml chart/values.yaml", "", 0, "Notice: skipped chart/values.yaml: holds no Kubernetes objects"},
		{"-f fixed-uid.yaml -f -", "{apiVersion: project.openshift.io/v1, kind: Project, metadata: {name: example, annotations: " +
			"{openshift.io/sa.scc.uid-range: 999/10, openshift.io/sa.scc.mcs: 's0:c1,c0'}}}", 0, "ADMITTED"},
		{"-f portable.yaml -f -", "{apiVersion: v1, kind: Namespace, metadata: {name: example, annotations: {openshift.io/sa.scc.uid-range: 999/10}}}", 1, "vestige allocate"},
		{"-f chart", "", 1, "chart/templates/statefulset.yaml:21  remove"},
		{"-f chart --set runAsUser=null --release-name r -n shop", "", 0, "ADMITTED  StatefulSet shop/r"},
		{"-f portable.yaml host-network.yaml -f -", barePod, 1, "3 workloads, 1 admitted, 2 refused."},
		{"-f - --as-group system:cluster-admins", barePod, 0, "privileged, for service account default"},
		{"-f fixed-uid.yaml -o sarif", "", 1, `"uri": "fixed-uid.yaml"`},
		{"-f fixed-uid.yaml -o markdown", "", 1, "`fixed-uid.yaml:15`"},
		{"-f fixed-uid.yaml -o html", "", 1, "remove fsGroup"},

		{"", "", 2, "no input"},
		{"-f .", "", 2, "chart"},
		{"-f missing.yaml", "", 2, "missing.yaml"},
		{"-f chart/values.yaml ../allocate", "", 2, "chart/values.yaml: holds no Kubernetes objects"},
		{"-f portable.yaml -f -", "", 2, "stdin holds no Kubernetes objects"},
		{"-f -", "", 2, "stdin holds no Kubernetes objects"},
		{"-f -", "apiVersion: v1\nkind: [", 2, "stdin:"},
		{"-f portable.yaml --openshift 3.11", "", 2, "--openshift"},
		{"-f portable.yaml --openshift 4.12 --born 4.14", "", 2, "cannot have been born in 4.14"},
		{"-f portable.yaml --image-user nginx", "", 2, "key=value"},
		{"-f portable.yaml -n Shop", "", 2, "--namespace"},
	} {
		t.Run(tt.args, func(t *testing.T) {
			status, stdout, stderr := runAdmit(t, tt.stdin, tt.args)
			said, silent := stdout, stderr
			if tt.status == exitFailure {
				said, silent = stderr, stdout
			}
			if status != tt.status || !strings.Contains(said, tt.want) || silent != "" {
				t.Errorf("exit %d, want %d and %q\nstdout: %s\nstderr: %s", status, tt.status, tt.want, stdout, stderr)
			}
		})
	}
}

func TestAdmitJSONFollowsItsSchema(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "schemas", "admit.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	// Readers must accept new fields, but this test must not.
	closed := strings.ReplaceAll(string(text), `"properties":`, `"additionalProperties": false, "properties":`)
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(closed))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("admit.schema.json", document); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("admit.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, flags := range []string{"", "--born 4.3 --can-use typo,anyuid --enforce-pod-security"} {
		_, stdout, stderr := runAdmit(t, "", "-o json -f chart portable.yaml fixed-uid.yaml host-network.yaml run-level.yaml escalation.yaml "+flags)
		var result map[string]any
		if err := json.Unmarshal([]byte(stdout), &result); err != nil {
			t.Fatal(err, stderr)
		}
		if err := schema.Validate(result); err != nil {
			t.Error(err)
		}
	}
}

func TestAdmitReadsAnImagesUserFromItsRegistry(t *testing.T) {
	t.Setenv("VESTIGE_CACHE_DIR", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository := strings.TrimPrefix(server.URL, "http://") + "/web:"
	for _, user := range []string{"1001", "nginx"} {
		image, err := mutate.Config(empty.Image, v1.Config{User: user})
		if err != nil {
			t.Fatal(err)
		}
		tag, err := name.NewTag(repository + user)
		if err != nil {
			t.Fatal(err)
		}
		if err := remote.Write(tag, image); err != nil {
			t.Fatal(err)
		}
	}
	for tag, want := range map[string]string{"1001": `"kubelet": [],`, "nginx": "non-numeric user (nginx)", "absent": "stays unknown"} {
		pod := "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {securityContext: {runAsNonRoot: true}, containers: [{name: c, image: '" + repository + tag + "'}]}}"
		_, stdout, stderr := runAdmit(t, pod, "-f - -n default --inspect-images -o json")
		if !strings.Contains(stdout, want) {
			t.Errorf("image %s: no %q in\n%s%s", tag, want, stdout, stderr)
		}
	}
}
