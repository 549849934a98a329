package cli

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"
)

func TestTheInstalledCommandLineIsOneThatServeAccepts(t *testing.T) {
	var stdout, stderr bytes.Buffer
	if Run(t.Context(), []string{"install", "-n", "scc", "--mode", "warn", "--openshift", "4.14", "--cert-manager"}, nil, &stdout, &stderr) != exitClean {
		t.Fatal(&stderr)
	}
	docs := strings.Split(stdout.String(), "\n---\n")
	var deployment appsv1.Deployment
	at := slices.IndexFunc(docs, func(doc string) bool { return strings.Contains(doc, "\nkind: Deployment\n") })
	if err := yaml.UnmarshalStrict([]byte(docs[at]), &deployment); err != nil {
		t.Fatal(err)
	}
	args := deployment.Spec.Template.Spec.Containers[0].Args
	for _, want := range []string{"--namespace=scc", "--mode=warn", "--openshift=4.14"} {
		if !slices.Contains(args, want) {
			t.Errorf("%s is not among %q", want, args)
		}
	}
	// The kubeconfig is read once every flag has been accepted.
	Run(t.Context(), append(args, "--kubeconfig", filepath.Join(t.TempDir(), "absent")), nil, &stdout, &stderr)
	if !strings.Contains(stderr.String(), "reading the kubeconfig") {
		t.Errorf("serve %q: %s", args, &stderr)
	}
}

func TestServeRefusesBadFlagsBeforeItLooksForACluster(t *testing.T) {
	for flag, want := range map[string]string{
		"--mode=audit":          "use enforce or warn",
		"--authorizer=abac":     "use rbac or sar",
		"--openshift=3.11":      "not an OpenShift 4 version",
		"--uid-pool=1000":       "START-END/SIZE",
		"--cert-validity=1s":    "at least 30s",
		"--reservation-ttl=0":   "at least 1s",
		"--log-format=xml":      "use json or text",
		"--verbosity=9":         "from 0 to 7",
		"--listen=":             "needs an address",
		"--shutdown-delay=-10s": "not be negative",
	} {
		var stdout, stderr bytes.Buffer
		args := []string{"serve", flag, "--kubeconfig", filepath.Join(t.TempDir(), "absent")}
		if code := Run(t.Context(), args, nil, &stdout, &stderr); code != exitFailure || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: exit status %d and %q, want %q", flag, code, &stderr, want)
		}
	}
}
