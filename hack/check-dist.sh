#!/usr/bin/env bash
# Unpacks the host's archive outside the checkout and uses it as a new user would.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

(cd "$root/dist" && shasum -a 256 -c checksums.txt)
tar -xzf "$root"/dist/vestige_*_"$(go env GOOS)_$(go env GOARCH)".tar.gz -C "$work"
cp -R "$root/internal/command/demo/releases" "$work/releases"
cd "$work"

./vestige version | tee version.txt
described=$(git -C "$root" describe --tags --always --dirty 2>/dev/null || echo devel)
grep -qF "vestige ${VERSION:-$described} " version.txt
go version -m vestige >build.txt
grep -q CGO_ENABLED=0 build.txt
./vestige demo >demo.txt
grep -q scc-bypassed demo.txt
./kubectl-vestige --help >help.txt
grep -q 'kubectl vestige \[command\]' help.txt
test -s LICENSE -a -s completions/vestige.bash
grep -q "^==== helm.sh/helm" THIRD_PARTY_LICENSES

status=0
./vestige replay releases >replay.txt || status=$?
test "$status" = 1
grep -q pod-will-not-start replay.txt

# Helm's plugin, from the unpacked archive.
"$root/hack/tools.sh" helm helm3
cp -R "$root/examples/preflight" preflight
for helm in helm3 helm; do
  export HELM_DATA_HOME=$work/data-$helm
  "$root/.tools/bin/$helm" plugin install "$work" >/dev/null
  status=0
  "$root/.tools/bin/$helm" vestige upgrade shop preflight/chart -n shop --atomic --from preflight/cluster.yaml >preflight.txt 2>&1 || status=$?
  test "$status" = 1
  grep -q data-loss preflight.txt
done
echo "The archive works outside the checkout."
