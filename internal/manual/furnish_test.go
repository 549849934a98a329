package manual

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

// standIns replace what differs for each reader: hosts, ports, IDs and times.
func standIns() *strings.Replacer {
	return strings.NewReplacer(
		"https://charts.example.com", `"$CHARTS"`,
		"127.0.0.1:9443", "$LISTEN",
		"5f0c2a9d41e7", `"$(vestige audit -o json | grep -o -m1 '"id": "[0-9a-f]*' | cut -d'"' -f4 || true)"`,
		"vestige-undo-20260105-091500.json", `"$(ls vestige-undo-*.json | tail -n 1)"`,
		// There is nobody to ask, and no node on which a workload could become ready.
		"vestige apply", "vestige apply --yes --wait=false",
		"vestige install --crds-only | kubectl apply -f -", "vestige install --crds-only | kubectl apply -f - && kubectl wait --for=condition=Established crd --all",
	)
}

const furniture = `
cp -R "$EXAMPLES" examples
cp -R examples/manifests releases
cp -R "$DEMO/3.0.0" payload
mkdir must-gather published charts
cp examples/audit/cluster.yaml must-gather/

commit() { git add charts && git -c user.name=test -c user.email=test@example.com commit -qm "$1"; }
git init -q .
cp -R examples/helm/1.0.0 charts/app
commit 1.0.0
git tag v1.0.0
helm package charts/app -d published
helm repo index published
cp -R examples/helm/2.0.0/. charts/app

kubectl create namespace example
for release in releases/*; do kubectl apply -n example -f "$release"; done
kubectl create namespace shop
kubectl create namespace tools
kubectl label namespace tools openshift.io/run-level=1
kubectl -n shop create configmap ca --from-literal=a=b
kubectl -n shop patch configmap ca --type=merge -p '{"metadata":{"managedFields":[{}]}}'
`

// furnish gives the reader a repository with a chart, its published versions, some releases and a cluster with a past.
func (r *reader) furnish(t *testing.T) {
	r.dir = t.TempDir()
	charts := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(r.dir, "published"))))
	t.Cleanup(charts.Close)
	r.env = append(r.env, "CHARTS="+charts.URL)
	if out, err := r.shell(t.Context(), furniture).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
