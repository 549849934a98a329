package verify

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/testenv/helmtest"
)

// widgetCRD has versions that read like "v1: served: true, storage: true".
func widgetCRD(description, conversion string, versions ...string) string {
	for i, version := range versions {
		name, flags, _ := strings.Cut(version, ": ")
		versions[i] = fmt.Sprintf("{name: %s, %s, schema: {openAPIV3Schema: {type: object, description: %q, properties: {size: {type: integer}}}}}", name, flags, description)
	}
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, %s versions: [%s]}}
`, conversion, strings.Join(versions, ", "))
}

const (
	storedV1    = "v1: served: true, storage: true"
	servedAlpha = "v1alpha1: served: true, storage: false"
	hiddenAlpha = "v1alpha1: served: false, storage: false"
	webhook     = "conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: example, name: convert}}}},"
)

func widget(version string) string {
	return "{apiVersion: example.com/" + version + ", kind: Widget, metadata: {name: main}, size: 1}\n"
}

// noise is size random bytes as text, which hardly compresses.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return base64.StdEncoding.EncodeToString(data) + "\n"
}

const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}\n"

func TestRefusalsByLimitsAndOldVersions(t *testing.T) {
	grows := "-- 1/crd.yaml --\n" + widgetCRD("", "", storedV1) + "-- 2/crd.yaml --\n" + widgetCRD(strings.Repeat("x", 256<<10), "", storedV1)
	dropsWebhook := func(dir string) string {
		return "-- 1/" + dir + "crd.yaml --\n" + widgetCRD("", webhook, storedV1) + "-- 2/" + dir + "crd.yaml --\n" + widgetCRD("", "", storedV1)
	}
	moves := func(crds, templates string, left ...string) string {
		return "-- 1/" + crds + "crd.yaml --\n" + widgetCRD("", "", servedAlpha, storedV1) + "-- 2/" + crds + "crd.yaml --\n" + widgetCRD("", "", left...) +
			"-- 1/" + templates + "w.yaml --\n" + widget("v1alpha1") + "-- 2/" + templates + "w.yaml --\n" + widget("v1")
	}
	bundles := func(size int) string {
		return "-- 1,2/templates/a.yaml --\n" + configMap + "-- 2/files/noise.txt --\n" + noise(size)
	}
	for _, c := range []struct{ name, applier, files, refusal, fix string }{
		{"last-applied is too long", "kubectl", grows, "metadata.annotations: Too long", "--server-side"},
		{"server-side apply writes no last-applied", "ssa", grows, "", ""},
		{
			"a ConfigMap is too large", "ssa", "-- 1/a.yaml --\n" + configMap + "-- 2/a.yaml --\n" +
				"{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {k: " + strings.Repeat("x", 1<<20+1) + "}}\n", "more than 1048576 bytes", "split it",
		},
		{"Helm's record is just too large", "helm3", bundles(660 << 10), "more than 1048576 bytes", "files/noise.txt"},
		{"Helm's record just fits", "helm3", bundles(560 << 10), "", ""},
		{"managedFields name a dropped version", "ssa", moves("", "", storedV1), "invalid group/version: example.com/v1alpha1", "/metadata/managedFields/0/apiVersion"},
		{"managedFields name an unserved version", "ssa", moves("", "", hiddenAlpha, storedV1), "", ""},
		{"client-side apply reads no managedFields", "kubectl", moves("", "", storedV1), "", ""},
		{"the injected CA outlives the webhook", "ssa", dropsWebhook(""), "strategy is not set to Webhook", `"webhook":null`},
		{"the same under Helm 4", "helm4", dropsWebhook("templates/"), "strategy is not set to Webhook", `"webhook":null`},
		{"a client-side patch removes the CA", "kubectl", dropsWebhook(""), "", ""},
		{"Helm's stored manifest is unserved", "helm3", moves("crds/", "templates/", hiddenAlpha, storedV1), `no matches for kind "Widget"`, "served: true"},
		{"Helm's stored manifest is still served", "helm3", moves("crds/", "templates/", servedAlpha, storedV1), "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			var blocked []finding.Finding
			findings := verified(t, helmtest.Parse(t, "", "options: {appliers: ["+c.applier+"]}\n"+c.files).Engine(t), func(report *finding.Report) {
				blocked = slices.DeleteFunc(report.Findings, func(f finding.Finding) bool { return f.Type != finding.UpgradeBlocked })
				report.Findings = blocked
				if len(blocked) == 0 {
					// The real server must agree that there is none, so claim one.
					report.Findings = []finding.Finding{claimedRefusal(c.files)}
				}
			})
			if c.refusal == "" {
				if len(blocked) > 0 || !strings.Contains(findings[0].Verified.Note, "accepted the upgrade") {
					t.Fatalf("got %q, and from the real server %+v", findings[0].Error, findings[0].Verified)
				}
				return
			}
			if len(blocked) != 1 || !strings.Contains(blocked[0].Error, c.refusal) || !strings.Contains(blocked[0].Fix.Summary+blocked[0].Fix.Command, c.fix) {
				t.Fatalf("got %+v", blocked)
			}
			requireConfirmed(t, findings)
		})
	}
}

// claimedRefusal is about the object that the files put at risk.
func claimedRefusal(files string) finding.Finding {
	f := finding.Finding{Type: finding.UpgradeBlocked, At: "2", Via: []string{"1", "2"}, Error: "current release manifest"}
	f.Group, f.Kind, f.Name = "apiextensions.k8s.io", "CustomResourceDefinition", "widgets.example.com"
	if strings.Contains(files, "w.yaml") {
		f.Group, f.Kind, f.Namespace, f.Name = "example.com", "Widget", "example", "main"
	} else if strings.Contains(files, "Webhook") {
		f.Path = []string{"spec", "conversion"}
	}
	return f
}

func TestWhatAServerCannotShowIsSkipped(t *testing.T) {
	findings := verified(t, helmtest.Parse(t, "", "-- 1/crd.yaml --\n"+widgetCRD("", "", servedAlpha, storedV1)+"-- 2/crd.yaml --\n"+widgetCRD("", "", storedV1)).Engine(t), nil)
	if len(findings) != 1 || !findings[0].Verified.Skipped || findings[0].Verified.Confirmed {
		t.Errorf("got %+v", findings)
	}
}

func TestATargetThatNobodyCanInstallIsConfirmed(t *testing.T) {
	for name, files := range map[string]string{
		"an invalid object":          "-- 1,2/a.yaml --\n" + configMap + "-- 2/b.yaml --\n{apiVersion: v1, kind: Service, metadata: {name: portless}, spec: {}}\n",
		"a record that is too large": "-- 1/templates/a.yaml --\n" + configMap + "-- 1/files/noise.txt --\n" + noise(1<<20),
	} {
		findings := verified(t, helmtest.Parse(t, "", files).Engine(t), nil)
		if len(findings) != 1 || findings[0].Type != installBlocked || !findings[0].Verified.Confirmed {
			t.Errorf("%s: got %+v", name, findings)
		}
	}
}
