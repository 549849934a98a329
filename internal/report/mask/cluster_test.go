package mask_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

func TestCommandsMaskAClustersValues(t *testing.T) {
	plane := planetest.New(t, controlplane.Options{})
	kubectl := func(t *testing.T, stdin string, args ...string) {
		clustertest.Tool(t, plane, stdin, "kubectl", args...)
	}
	run := func(t *testing.T, args ...string) clitest.Output {
		return clitest.Run(t, "", slices.Concat(args, []string{"-n", "default", "--kubeconfig", plane.Kubeconfig})...)
	}

	t.Run("the plan of apply", func(t *testing.T) {
		const manifests = `
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {url: VALUE}
---
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {key: secret-VALUE}
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers: [{name: web, image: web, args: [--key=VALUE], env: [{name: PASSWORD, value: VALUE}]}]
`
		kubectl(t, "", "create", "serviceaccount", "default")
		kubectl(t, strings.ReplaceAll(manifests, "VALUE", password), "apply", "-f", "-")
		dir := clitest.Tree(t, map[string]string{"all.yaml": strings.ReplaceAll(manifests, "VALUE", "shipped")})
		for _, format := range []string{"text", "json"} {
			// The server refuses the change to the Pod, and quotes both specs.
			wantMasked(t, run(t, "apply", dir, "--release-name=a", "--dry-run", "-o", format).Want(t, 1, "(hidden)", "shipped"))
			wantMasked(t, run(t, "apply", dir, "--release-name=a", "--dry-run", "--recreate", "-o", format).Want(t, 0, "PASSWORD"))
		}
		if shown := run(t, "apply", dir, "--release-name=a", "--dry-run", "--show-values").Want(t, 1, password); strings.Contains(shown.Stdout, "secret-") {
			t.Errorf("a Secret's value is printed:\n%s", shown.Stdout)
		}
	})

	t.Run("the plan of fix cluster", func(t *testing.T) {
		const config = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kept}\n"
		old := config + "data: {url: " + password + ", a: one}"
		dir := clitest.Tree(t, map[string]string{"1.0.0/a.yaml": old, "2.0.0/a.yaml": config + "data: {a: two}"})
		kubectl(t, old, "apply", "--server-side", "--field-manager=old", "-f", "-")
		kubectl(t, "", "apply", "--server-side", "--force-conflicts", "--field-manager=new", "-f", filepath.Join(dir, "2.0.0"))
		audit := []string{"--history", dir, "--applier=ssa:old", "--applier=2.0.0=ssa:new", "--born=1.0.0"}
		id := clitest.Audit(t, "", slices.Concat(audit, []string{"-n", "default", "--kubeconfig", plane.Kubeconfig})...).Find(t, "residue", "kept").Key
		fix := slices.Concat([]string{"fix", "cluster", id}, audit)
		wantMasked(t, run(t, fix...).Want(t, 0, `data.url = "(hidden)"`))
		run(t, append(fix, "--show-values")...).Want(t, 0, password)
	})
}
