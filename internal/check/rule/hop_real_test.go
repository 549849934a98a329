package rule_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

// installed is a chart of one template, in a namespace of its own on a real control plane.
type installed struct {
	t         *testing.T
	plane     *controlplane.Plane
	namespace string
}

func (r installed) kubectl(args ...string) string {
	return clustertest.Tool(r.t, r.plane, "", "kubectl", append(args, "--namespace="+r.namespace)...)
}

func (r installed) get(what, fields string) string {
	return r.kubectl("get", what, "-o", "jsonpath="+fields)
}

// await returns the fields once they have that many words.
func (r installed) await(what, fields string, words int) (text string) {
	clustertest.Eventually(r.t, what+" has "+fields, func() bool {
		text = r.get(what, fields)
		return len(strings.Fields(text)) == words
	})
	return text
}

// helm installs or upgrades, and returns Helm's error, or "".
func (r installed) helm(template string, args ...string) string {
	chart := clitest.Tree(r.t, map[string]string{"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}", "templates/all.yaml": template})
	cmd := exec.CommandContext(r.t.Context(), testenv.Binary(r.t, "helm3"), append([]string{"upgrade", "--install", "--create-namespace", "-n", r.namespace, "app", chart}, args...)...)
	cmd.Env = []string{"KUBECONFIG=" + r.plane.Kubeconfig, "HOME=" + filepath.Dir(r.plane.Kubeconfig)}
	if output, err := cmd.CombinedOutput(); err != nil {
		return err.Error() + ": " + string(output)
	}
	return ""
}

func (r installed) must(template string) {
	if failure := r.helm(template); failure != "" {
		r.t.Fatal(failure)
	}
}

const names = "{.items[*].metadata.name}"

// Each function starts on the rule's first release, upgrades to its failing one, and reports whether the harm shows.
func TestTheHarmOfEachFailingExampleShowsWithRealControllers(t *testing.T) {
	plane := planetest.New(t, controlplane.Options{
		ServiceAccountAdmission: true, Controllers: []string{"deployment", "replicaset", "statefulset", "job", "endpoint", "serviceaccount"},
	})
	for id, harmed := range map[string]func(r installed, next string) bool{
		"data-stranded": func(r installed, next string) bool {
			r.await("pvc", names, 1)
			r.must(next)
			return r.await("pvc", names, 2) == "data-db-0 data-db-primary-0"
		},
		"secret-regenerated": func(r installed, next string) bool {
			was := r.get("secret/login", "{.data}")
			r.must(next)
			return r.get("secret/login", "{.data}") != was
		},
		"config-not-reloaded": func(r installed, next string) bool {
			r.must(next)
			return r.get("configmap/settings", "{.data.MODE}") == "safe" && r.get("deployment/web", "{.metadata.generation}") == "1"
		},
		"traffic-dropped": func(r installed, next string) bool {
			const addresses = "{.items[*].subsets[*].addresses[*].ip}"
			pod := r.await("pods", names, 1)
			binding := "{apiVersion: v1, kind: Binding, metadata: {name: " + pod + "}, target: {kind: Node, name: one}}"
			clustertest.Tool(r.t, plane, "---\n"+binding, "kubectl", "create", "-n", r.namespace, "-f", "-")
			r.kubectl("patch", "pod", pod, "--subresource=status", "-p",
				`{"status": {"phase": "Running", "podIP": "10.1.0.1", "podIPs": [{"ip": "10.1.0.1"}], "conditions": [{"type": "Ready", "status": "True"}]}}`)
			r.await("endpoints", addresses, 1)
			r.must(next)
			return r.await("endpoints", addresses, 0) == ""
		},
		"rollout-stalls": func(r installed, next string) bool {
			r.await("pods", names, 1)
			r.must(next)
			return r.await("pods", "{.items[*].spec.volumes[*].persistentVolumeClaim.claimName}", 2) == "uploads uploads" &&
				r.get("replicasets", "{.items[*].spec.replicas}") == "1 1"
		},
		"replicas-reset": func(r installed, next string) bool {
			r.kubectl("scale", "deployment/web", "--replicas=5")
			r.must(next)
			return r.get("deployment/web", "{.spec.replicas}") == "2"
		},
		"object-recreated": func(r installed, next string) bool {
			review := `{"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": "` + strings.TrimSpace(r.kubectl("create", "token", "web")) + `"}}`
			r.must(next)
			return clustertest.Tool(r.t, plane, review, "kubectl", "create", "-f", "-", "-o", "jsonpath={.status.authenticated}") != "true"
		},
		"hook-cannot-start": func(r installed, next string) bool {
			failure := r.helm(next, "--timeout=2s")
			clustertest.Eventually(r.t, "the hook's pod is refused", func() bool { return strings.Contains(r.get("events", "{.items[*].message}"), `"migrate" not found`) })
			return strings.Contains(failure, "pre-upgrade hooks failed")
		},
		"immutable-field-varies": func(r installed, next string) bool {
			r.must(next)
			return strings.Contains(r.helm(next), "field is immutable")
		},
		"claim-named-anew": func(r installed, next string) bool {
			const lasting = `go-template={{range .items}}{{if not .metadata.deletionTimestamp}}{{.metadata.name}}{{end}}{{end}}`
			r.must(next)
			was := r.kubectl("get", "pvc", "-o", lasting)
			r.must(next)
			return !strings.Contains(r.kubectl("get", "pvc", "-o", lasting), was)
		},
		"install-blocked": func(r installed, next string) bool {
			return strings.Contains(r.helm(next), "volumeMounts[0].name: Not found")
		},
	} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			r := installed{t, plane, id}
			r.must(example(id).Fresh)
			if !harmed(r, example(id).Failing) {
				t.Error("the real upgrade does no harm")
			}
		})
	}
}
