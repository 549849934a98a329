# Fills the working directory with what the manual takes its reader to have.
# $ROOT is the repository, and $REGISTRY a registry on loopback.
cp -R "$ROOT/examples" examples
cp -R examples/manifests releases
cp -R examples/manifests/3.0.0 deploy

mkdir payloads must-gather manifests ci published charts
cp -R "$ROOT/internal/command/demo/releases/1.0.0" payloads/4.3
cp -R "$ROOT/internal/command/demo/releases/2.0.0" payloads/4.4
cp -R "$ROOT/internal/command/demo/releases/3.0.0" payloads/4.11
cp -R payloads/4.11 payload

cp examples/audit/cluster.yaml must-gather/
tar -czf must-gather.tar.gz must-gather

cp examples/admit/portable.yaml deployment.yaml
cp examples/admit/portable.yaml examples/allocate/namespaces.yaml manifests/
echo 'cache: true' | tee production.yaml >ci/production.yaml

# Whether this workload starts depends on its image's user.
mkdir -p overlays/prod
cp examples/admit/run-level.yaml overlays/prod/
cat >overlays/prod/kustomization.yaml <<EOF
resources: [run-level.yaml]
images: [{name: registry.example.com/shop/controller, newName: $REGISTRY/controller}]
EOF

# A HelmRelease whose chart changes a selector in its next version. The last commit moves to that.
mkdir apps
cat >apps/store.yaml <<EOF
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: store, namespace: retail}
spec:
  interval: 1h
  chart:
    spec:
      chart: $(awk '$1 == "name:" { print $2 }' examples/helm/1.0.0/Chart.yaml)
      version: 1.0.0
      sourceRef: {kind: HelmRepository, name: charts}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: retail}
spec: {interval: 1h, url: "http://$CHARTS/shop"}
EOF

# A chart with tagged and published releases. The working tree changes a selector.
git init -q .
chart() {
  cp -R "examples/helm/$1/." charts/app
  sed "s/^version:.*/version: $2/" "examples/helm/$1/Chart.yaml" >charts/app/Chart.yaml
  git add . && git commit -qm "$2"
}
for version in 1.0.0 2.0.0 4.0.0; do
  chart 1.0.0 $version
  git tag v$version
  helm package charts/app -d published
done
helm repo index published
helm package examples/helm/1.0.0 examples/helm/2.0.0 -d published/shop
helm repo index published/shop
git update-ref refs/remotes/origin/main HEAD
sed 's/version: 1.0.0/version: 2.0.0/' apps/store.yaml >bumped && mv bumped apps/store.yaml
chart 2.0.0 5.0.0

# An OpenShift operator's repository. Its working tree drops a run-level label.
mkdir -p shop-operator/manifests shop-operator/bindata
(
  cd shop-operator
  echo '{}' >manifests/image-references
  cat >manifests/00_namespace.yaml <<EOF
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-shop
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
  labels:
    openshift.io/cluster-monitoring: "true"
    openshift.io/run-level: "1"
EOF
  echo '{apiVersion: v1, kind: ServiceAccount, metadata: {name: shop, namespace: openshift-shop}}' >bindata/account.yaml
  git init -q . && git add . && git commit -qm shop && git branch release-4.19 && git branch release-4.20
  git show HEAD:manifests/00_namespace.yaml | grep -v run-level >manifests/00_namespace.yaml
)

# Where the GitLab job clones vestige from. Its program hands over to the one under test, which saves a long build.
mkdir -p "$VESTIGE_REPOSITORY/cmd/vestige"
cd "$VESTIGE_REPOSITORY"
echo 'module vestige' >go.mod
cat >cmd/vestige/main.go <<EOF
package main

import "syscall"
import "os"

func main() { panic(syscall.Exec("$(command -v vestige)", os.Args, os.Environ())) }
EOF
git init -q . && git add . && git commit -qm vestige
