package install

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	psaapi "k8s.io/pod-security-admission/api"
	psapolicy "k8s.io/pod-security-admission/policy"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

func render(change func(*Options)) (string, error) {
	o := Options{Namespace: "vestige-system", Mode: review.ModeEnforce, WatchesRBAC: true, Image: "vestige:dev", Replicas: 2}
	change(&o)
	out, err := Manifests(o)
	return string(out), err
}

// documents returns the text of an installation's objects by kind, and the kinds in order.
func documents(t *testing.T, change func(*Options)) (map[string]string, []string) {
	t.Helper()
	text, err := render(change)
	if err != nil {
		t.Fatal(err)
	}
	byKind := map[string]string{}
	var kinds []string
	for _, doc := range strings.Split(text, "\n---\n")[1:] {
		kind := testenv.Object(t, doc).ID().Kind
		byKind[kind], kinds = doc, append(kinds, kind)
	}
	return byKind, slices.Compact(kinds)
}

func decode[T any](t *testing.T, doc string) (obj T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(doc), &obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestEverythingComesAfterWhatItNeeds(t *testing.T) {
	const (
		start   = "CustomResourceDefinition Namespace ServiceAccount ClusterRole ClusterRoleBinding Role RoleBinding FlowSchema "
		servers = "ResourceQuota Service Deployment PodDisruptionBudget "
		end     = "SecurityContextConstraints ClusterRole ClusterRoleBinding MutatingWebhookConfiguration ValidatingWebhookConfiguration"
	)
	for want, change := range map[string]func(*Options){
		start + "Secret " + servers + end:                                func(*Options) {},
		start + "Secret " + end:                                          func(o *Options) { o.URL = "https://[::1]:9443/" },
		start + "Issuer Certificate Issuer Certificate " + servers + end: func(o *Options) { o.CertManager = true },
	} {
		if _, kinds := documents(t, change); strings.Join(kinds, " ") != want {
			t.Errorf("got  %s\nwant %s", strings.Join(kinds, " "), want)
		}
	}
}

func TestWebhooksFailClosedUnlessWarningAndExemptTheSystem(t *testing.T) {
	for mode, want := range map[review.Mode]registrationv1.FailurePolicyType{review.ModeEnforce: "Fail", review.ModeWarn: "Ignore"} {
		docs, _ := documents(t, func(o *Options) { o.Mode, o.Namespace, o.Exempt = mode, "123", []string{"cni"} })
		config := decode[registrationv1.ValidatingWebhookConfiguration](t, docs["ValidatingWebhookConfiguration"])
		for _, w := range config.Webhooks {
			exempt := strings.Join(w.NamespaceSelector.MatchExpressions[0].Values, " ")
			if *w.FailurePolicy != want || exempt != "123 cni kube-node-lease kube-public kube-system" {
				t.Errorf("%s in %s mode: %s, exempting %s", w.Name, mode, *w.FailurePolicy, exempt)
			}
		}
	}
}

func TestTheServersPodIsRestrictedAndMountsCertManagersSecret(t *testing.T) {
	docs, _ := documents(t, func(o *Options) { o.CertManager = true })
	template := decode[appsv1.Deployment](t, docs["Deployment"]).Spec.Template
	evaluator, err := psapolicy.NewEvaluator(psapolicy.DefaultChecks(), nil)
	if err != nil {
		t.Fatal(err)
	}
	restricted := psaapi.LevelVersion{Level: psaapi.LevelRestricted, Version: psaapi.LatestVersion()}
	if result := psapolicy.AggregateCheckResults(evaluator.EvaluatePod(restricted, &template.ObjectMeta, &template.Spec)); !result.Allowed {
		t.Error(result.ForbiddenDetail())
	}
	container := template.Spec.Containers[0]
	if !slices.Contains(container.Args, "--cert-dir="+container.VolumeMounts[0].MountPath) ||
		!strings.Contains(docs["Certificate"], "secretName: "+template.Spec.Volumes[0].Secret.SecretName) ||
		!strings.Contains(docs["MutatingWebhookConfiguration"], "cert-manager.io/inject-ca-from: vestige-system/vestige-ca") {
		t.Errorf("the certificate does not reach the server and the webhooks:\n%s\n%s", docs["Certificate"], docs["Deployment"])
	}
}

func TestPermissionsThatAreNotNeededAreNotGranted(t *testing.T) {
	for permission, change := range map[string]func(*Options){
		"resources: [secrets]":            func(o *Options) { o.CertManager = true },
		"validatingwebhookconfigurations": func(o *Options) { o.CertManager = true },
		"clusterrolebindings":             func(o *Options) { o.WatchesRBAC = false },
		"patch, set-uid-range":            func(o *Options) { o.Mode = review.ModeWarn },
	} {
		usual, _ := render(func(*Options) {})
		if text, err := render(change); err != nil || strings.Contains(text, permission) || !strings.Contains(usual, permission) {
			t.Errorf("%q should be granted only when needed (%v)", permission, err)
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	const key = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
	for _, tc := range []struct {
		want   string
		change func(*Options)
	}{
		{"not the name of a namespace", func(o *Options) { o.Namespace = "a\nkind: Evil" }},
		{"not the name of a namespace", func(o *Options) { o.Exempt = []string{"*"} }},
		{"a namespace of its own", func(o *Options) { o.Namespace = "kube-system" }},
		{"--replicas", func(o *Options) { o.Replicas = 0 }},
		{"--image", func(o *Options) { o.Image = "two words" }},
		{"--url", func(o *Options) { o.URL = "http://127.0.0.1" }},
		{"--url", func(o *Options) { o.URL = "https://user:secret@127.0.0.1" }},
		{"--url", func(o *Options) { o.URL = "https://127.0.0.1/path" }},
		{"outside the cluster", func(o *Options) { o.URL, o.CertManager = "https://127.0.0.1", true }},
		{"no PEM certificate", func(o *Options) { o.CABundle = []byte{} }},
		{"only certificates", func(o *Options) { o.CABundle = []byte(key) }},
	} {
		if _, err := render(tc.change); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

func TestCRDsAreThoseOfTheModule(t *testing.T) {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/openshift/api").Output()
	if err != nil {
		t.Fatal(err)
	}
	ours, err := CRDs()
	if err != nil {
		t.Fatal(err)
	}
	for _, group := range []string{"security", "securityinternal"} {
		paths, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), group, "v1", "zz_generated.crd-manifests", "*.yaml"))
		if len(paths) != 1 {
			t.Fatalf("the module has %d CRDs for %s", len(paths), group)
		}
		if theirs, err := os.ReadFile(paths[0]); err != nil || !bytes.Contains(ours, theirs) {
			t.Errorf("copy %s into crds/ (%v)", paths[0], err)
		}
	}
}
