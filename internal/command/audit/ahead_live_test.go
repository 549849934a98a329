package audit_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

// cartCRD stores v1, and has the other version, if any, with the given flags.
func cartCRD(group, owner, other, conversion string) string {
	schema := "schema: {openAPIV3Schema: {type: object, properties: {owner: {type: string, " + owner + "}}}}"
	if other != "" {
		other = ", {storage: false, " + schema + ", " + other + "}"
	}
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: carts.%s}, spec: {group: %[1]s, %s
  scope: Cluster, names: {kind: Cart, plural: carts}, versions: [{name: v1, served: true, storage: true, %s}%s]}}`, group, conversion, schema, other)
}

func cart(apiVersion string) string {
	return "{apiVersion: " + apiVersion + ", kind: Cart, metadata: {name: mine}, owner: Team 7}"
}

// Each subtest has an API group of its own. The real tool must refuse what is predicted, and pass after the finding's command.
func TestTheWayOutWorksOnARealAPIServer(t *testing.T) {
	plane := planetest.New(t, controlplane.Options{})
	cluster := clustertest.Connect(t, plane.Config)
	shell := func(line string) (string, error) {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+plane.Kubeconfig, "HOME="+t.TempDir(), "PATH="+testenv.BinDir()+string(os.PathListSeparator)+os.Getenv("PATH"))
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	passes := func(t *testing.T, line string) {
		t.Helper()
		clustertest.Eventually(t, line, func() bool {
			_, err := shell(line)
			return err == nil && line != ""
		})
	}
	refused := func(t *testing.T, line, words string) {
		t.Helper()
		clustertest.Eventually(t, line+" says "+words, func() bool {
			out, err := shell(line)
			return err != nil && strings.Contains(out, words)
		})
	}
	ahead := func(t *testing.T, history string, args ...string) clitest.Report {
		t.Helper()
		return clitest.Audit(t, "", append(args, "--kubeconfig", plane.Kubeconfig, "--history", history, "--cluster-version", "1.0.0", "--to", "1.1.0")...)
	}
	releases := func(t *testing.T, old, next string) (history, upgrade string) {
		history = clitest.Tree(t, map[string]string{"1.0.0/all.yaml": old, "1.1.0/all.yaml": next})
		const apply = "kubectl apply --server-side --force-conflicts -f "
		passes(t, apply+filepath.Join(history, "1.0.0"))
		return history, apply + filepath.Join(history, "1.1.0")
	}

	t.Run("a user's resource breaks a new pattern", func(t *testing.T) {
		history, upgrade := releases(t, cartCRD("a.example", "", "", ""), cartCRD("a.example", "pattern: '^[a-z]+$'", "", ""))
		create := "echo '" + cart("a.example/v1") + "' | sed s/mine/$NAME/ | (echo ---; cat) | kubectl create -f - "
		passes(t, "NAME=mine; "+create)
		if f := ahead(t, history).Find(t, "crd-incompatible", "carts.a.example"); f.Severity != finding.High || !strings.Contains(f.Message, "Cart mine") {
			t.Errorf("got %+v", f)
		}
		passes(t, upgrade)
		refused(t, "NAME=again; "+create+"--dry-run=server", "should match")
	})

	t.Run("another manager holds the caBundle", func(t *testing.T) {
		const webhook = "conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: none}}}},"
		history, upgrade := releases(t, cartCRD("b.example", "", "", webhook), cartCRD("b.example", "", "", ""))
		if lines := ahead(t, history, "--applier", "ssa").Lines(finding.High); strings.Contains(lines, "upgrade-blocked") {
			t.Errorf("before a CA is injected: %s", lines)
		}
		id := object.ID{Group: object.CRDGroup, Kind: object.CRDKind, Name: "carts.b.example"}
		cluster.Set("cainjector", id, base64.StdEncoding.EncodeToString(plane.Config.CAData), apiserver.CABundlePath()...)
		f := ahead(t, history, "--applier", "ssa").Find(t, "upgrade-blocked", id.Name)
		refused(t, upgrade, "strategy is not set to Webhook")
		passes(t, f.Fix.Command)
		passes(t, upgrade)
	})

	t.Run("managedFields name a dropped version", func(t *testing.T) {
		history, upgrade := releases(t, documents(cartCRD("c.example", "", "name: v1alpha1, served: true", ""), cart("c.example/v1alpha1")),
			documents(cartCRD("c.example", "", "", ""), cart("c.example/v1")))
		f := ahead(t, history, "--applier", "ssa").Find(t, "upgrade-blocked", "mine")
		cluster.Apply("kubectl", cartCRD("c.example", "", "", ""))
		refused(t, upgrade+" --dry-run=server", f.Error)
		passes(t, f.Fix.Command)
		passes(t, upgrade)
	})

	t.Run("another's CRD stops serving a version of Helm's stored manifest", func(t *testing.T) {
		files := map[string]string{}
		for version, apiVersion := range map[string]string{"1.0.0": "d.example/v1alpha1", "1.1.0": "d.example/v1"} {
			files[version+"/Chart.yaml"], files[version+"/templates/cart.yaml"] = "{apiVersion: v2, name: app, version: "+version+"}", "# A cart.\n"+cart(apiVersion)
		}
		charts := clitest.Tree(t, files)
		cluster.Apply("other", strings.Replace(cartCRD("d.example", "", "name: v1alpha1, served: true", ""), "Cluster", "Namespaced", 1))
		passes(t, "helm3 upgrade --install app "+filepath.Join(charts, "1.0.0"))
		cluster.Apply("other", strings.Replace(cartCRD("d.example", "", "name: v1alpha1, served: false", ""), "Cluster", "Namespaced", 1))
		refused(t, "helm3 upgrade app --dry-run=server "+filepath.Join(charts, "1.1.0"), "current release manifest")
		if f := ahead(t, charts).Find(t, "upgrade-blocked", "mine"); !strings.Contains(f.Error, "d.example/v1alpha1") {
			t.Errorf("got %+v", f)
		}
	})
}
