package manual

import (
	_ "embed"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

//go:embed testdata/findings.sh
var withFindings string

// notRun are the commands that no test can run, and why.
var notRun = map[string]string{
	"helm plugin install ./vestige": "needs a release archive",
	"helm vestige upgrade shop ours/shop -n shop -f prod.yaml --atomic && helm upgrade shop ours/shop -n shop -f prod.yaml --atomic": "needs the plugin",
	"VESTIGE_SEQUENCES=300 go test ./internal/command/audit -run AgreesWithRealHelm -timeout 0 -v":                                   "make test runs it with fewer sequences",
	"kind load image-archive bin/vestige-image.tar":                                                                                  "needs a container runtime",
	"openshift-install create manifests --dir install":                                                                               "needs a cloud account",
	"VESTIGE_HISTORIES=1000 go test ./internal/sim/apiserver/differential -run Differential -v -timeout 2h":                          "make test runs it with fewer histories",
}

// standIns replace what differs for each reader, and what needs a person or a node.
func standIns() *strings.Replacer {
	return strings.NewReplacer(
		// The program under test is on PATH already.
		"go install ./cmd/vestige", `test -f "$ROOT/cmd/vestige/main.go"`,
		// This test is part of make test, so make only prints its recipes.
		"make ", `make -n -C "$ROOT" `,
		"https://charts.example.com", "http://$CHARTS",
		"preflight RELEASE CHART", "preflight shop examples/preflight/chart -n shop --from examples/preflight/cluster.yaml",
		"127.0.0.1:9443", "$LISTEN",
		"5f0c2a9d41e7", `"$(vestige audit -n tools -o json | grep -o -m1 '"id": "[0-9a-f]*' | cut -d'"' -f4 || true)"`,
		"vestige-undo-20260105-091500.json", `"$(ls vestige-undo-*.json | tail -n 1)"`,
		"vestige apply", "vestige apply --yes --wait=false",
		"kubectl delete", "kubectl delete --wait=false",
		" | grep 'would refuse'", "",
		// The webhooks call a server on loopback in place of their Service.
		"| kubectl apply", `| sed "/^    service:$/,/^      path:/{s|^      path: |    url: https://$LISTEN|p;d;}" | kubectl apply`,
	)
}

// givens bring the cluster to the state that a command with that text in it expects.
var givens = map[string]string{
	"5f0c2a9d41e7":    setRunLevel,
	"vestige audit":   setRunLevel,
	"--adopt":         `kubectl -n shop patch configmap ca --type=merge -p '{"metadata":{"managedFields":[{}]}}'`,
	"install --image": "kubectl wait --for=condition=Established crd --all",
	"rollout status": `kubectl -n vestige-system patch deployment vestige --subresource=status --type=merge -p '{"status":
		{"observedGeneration": 99, "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2}}'`,
}

const setRunLevel = "kubectl label --overwrite namespace tools openshift.io/run-level=1"

const clusterWithAPast = `
for namespace in example shop tools; do kubectl create namespace $namespace; done
for release in releases/*; do kubectl apply -n example -f "$release"; done
kubectl -n shop create configmap ca --from-literal=a=b
`

func TestEveryCommandShownEndsAsItShould(t *testing.T) {
	all := shown(pages(t))
	// What these install stops other writes, so they have a cluster of their own.
	webhook := []string{"vestige install", "vestige serve", "docs/webhook.md"}
	t.Run("webhook", func(t *testing.T) {
		t.Parallel()
		r := newReader(t, planetest.New(t, controlplane.Options{}).Kubeconfig)
		var setup, removals []block
		for _, name := range webhook {
			for _, b := range all[name] {
				if strings.Contains(b.text, "kubectl delete") {
					removals = append(removals, b)
				} else {
					setup = append(setup, b)
				}
			}
		}
		r.follow(t, append(setup, removals...))
	})
	t.Run("others", func(t *testing.T) {
		t.Parallel()
		r := newReader(t, planetest.New(t, controlplane.Options{}).Kubeconfig)
		r.must(t, clusterWithAPast)
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if !slices.Contains(webhook, name) {
				t.Run(name, func(t *testing.T) { r.follow(t, all[name]) })
			}
		}
	})
}

// follow runs the blocks of one page, checks the outputs that it shows, and then restores the files that they edited.
func (r *reader) follow(t *testing.T, page []block) {
	var printed []string
	for _, b := range page {
		switch {
		case b.language == "sh":
			printed = r.enter(t, b.lines())
		case b.isOutput():
			if !slices.ContainsFunc(printed, b.shows) {
				t.Errorf("the page shows:\n%s\nThe commands before it print:\n%s", b.text, strings.Join(printed, "\n"))
			}
		case b.language == "yaml":
			r.useYAML(t, b.text)
		case regexp.MustCompile(`(?m)^(\$ )?(vestige|kubectl) `).MatchString(b.text):
			t.Errorf("fence this as sh, so that it is run:\n%s", b.text)
		}
	}
	r.must(t, "git checkout -q .")
}

// enter returns what each command printed, on both streams.
func (r *reader) enter(t *testing.T, lines []string) (printed []string) {
	for _, line := range lines {
		t.Log(line)
		for text, script := range givens {
			if strings.Contains(line, text) {
				r.must(t, script)
			}
		}
		// There is no node to run the Deployment's replicas.
		if strings.Contains(line, "rollout status") {
			r.startServer(t, "vestige serve")
		}
		switch script := standIns().Replace(line); {
		case notRun[line] != "":
			t.Log("not run:", notRun[line])
		case strings.HasPrefix(line, "vestige serve"):
			r.startServer(t, script)
		case slices.Contains(block{text: withFindings}.lines(), line):
			printed = append(printed, r.expect(t, 1, script))
		default:
			printed = append(printed, r.expect(t, 0, script))
		}
	}
	return printed
}

func TestEveryCommandWithAnExpectationIsStillShown(t *testing.T) {
	var lines []string
	for _, page := range shown(pages(t)) {
		for _, b := range page {
			lines = append(lines, b.lines()...)
		}
	}
	for _, line := range slices.AppendSeq(block{text: withFindings}.lines(), maps.Keys(notRun)) {
		if !slices.Contains(lines, line) {
			t.Errorf("the manual no longer shows %s", line)
		}
	}
}
