package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

func TestAManagerIsNamedOnlyOnEvidence(t *testing.T) {
	written := func(namespace, name, manager, annotations string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, data: {k: v}, metadata: {name: %s, namespace: %s, annotations: {%s}, "+
			`managedFields: [{manager: %s, operation: Update, fieldsV1: {"f:data": {"f:k": {}}}}]}}`, name, namespace, annotations, manager)
	}
	const component = "openshift.io/owning-component: signer"
	for name, c := range map[string]struct {
		annotations    string
		others         []string
		manager, shows string
	}{
		"nothing":            {shows: "Nothing here shows"},
		"a tool's mark":      {annotations: "meta.helm.sh/release-name: shop", manager: "helm", shows: "meta.helm.sh/release-name"},
		"the same component": {component, []string{written("a", "x", "signer", component), written("b", "ca", "copier", "")}, "signer", "ConfigMap a/x"},
		"a namesake":         {"", []string{written("a", "ca", "signer", "")}, "signer", "ConfigMap a/ca"},
		"the reader's copy":  {"", []string{written("a", "ca", "net-operator", "")}, "", "Nothing here shows"},
		"one neighbour":      {"", []string{written("shop", "x", "signer", "")}, "", "Nothing here shows"},
		"all neighbours":     {"", []string{written("shop", "x", "signer", ""), written("shop", "z", "signer", "")}, "signer", "ConfigMap shop/x"},
		"a shared namespace": {"", []string{written("shop", "x", "signer", ""), written("shop", "z", "other", "")}, "", "points to several"},
	} {
		dump := documents(append(c.others, operator("x", "configmap shop/ca field manager is not valid"),
			"{apiVersion: v1, kind: ConfigMap, data: {k: v}, metadata: {name: ca, namespace: shop, annotations: {"+c.annotations+"}}}")...)
		fix := clitest.Audit(t, dump, "--from", "-").Find(t, rule.UntrackedObject, "ca").Fix
		if _, manager, _ := strings.Cut(fix.Command, "--manager "); manager != c.manager || !strings.Contains(fix.Summary, c.shows) {
			t.Errorf("%s: %+v", name, fix)
		}
	}
}
