#!/usr/bin/env bash
# Fills .tools/bin with the real programs that the tests and linters run.
#
#   hack/tools.sh [NAME...]   all of them, or only those named
#
#   TOOLS_DIR      the folder to fill, instead of .tools
#   TOOLS_SOURCE   "conda" or "upstream"; by default conda-forge if micromamba is
#                  on PATH, and upstream for whatever it cannot supply
#   TOOLS_MIRROR   fetch https://HOST/PATH from $TOOLS_MIRROR/HOST/PATH instead
#
# Each package is unpacked in a folder of its own under store/, and linked into
# bin/ only once it is whole. A program that you put in bin/ yourself is left alone.
set -euo pipefail

kubernetes=1.34.3
helm4=4.2.0
helm3=3.19.0
golangci_lint=2.12.2
actionlint=1.7.12
# conda-forge has no newer etcd, and upstream has no 3.4 for Apple silicon.
etcd_conda=3.4.16
etcd_upstream=3.6.4

all="kube-apiserver kube-controller-manager etcd kubectl helm helm3 golangci-lint actionlint"
dir=${TOOLS_DIR:-$(cd "$(dirname "$0")/.." && pwd)/.tools}
source=${TOOLS_SOURCE:-auto}
work=

fail() {
  echo "tools.sh: $*" >&2
  exit 1
}

# Sets package, its pinned version, and the program's name inside it.
describe() {
  program=$1
  case $1 in
  kube-apiserver | kube-controller-manager) package=kubernetes-server version=$kubernetes ;;
  kubectl) package=kubernetes-client version=$kubernetes ;;
  etcd) package=etcd version=$etcd_conda+$etcd_upstream ;;
  helm) package=kubernetes-helm version=$helm4 ;;
  helm3) package=kubernetes-helm version=$helm3 program=helm ;;
  golangci-lint) package=golangci-lint version=$golangci_lint ;;
  actionlint) package=actionlint version=$actionlint ;;
  *) fail "unknown tool '$1'; choose from: $all" ;;
  esac
}

present() {
  [ -x "$dir/bin/$1" ] || return 1
  case $(readlink "$dir/bin/$1" || true) in
  "../store/$package-$version."*) return 0 ;;
  ../store/*) return 1 ;;
  esac
}

from_conda() {
  micromamba create --yes --quiet --prefix "$work/env" --override-channels --channel conda-forge "$package=${version%+*}" >&2 &&
    [ -x "$work/env/bin/$program" ]
}

download() {
  local url=https://$1
  [ -z "${TOOLS_MIRROR:-}" ] || url=$TOOLS_MIRROR/$1
  curl --fail --silent --show-error --location --retry 2 --output "$2" "$url" || fail "cannot download $url"
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

# fetch BASE FILE SUMS downloads FILE into $work/download, and checks it against
# SUMS: a bare checksum, or lines of checksum and file name.
fetch() {
  local expected
  mkdir -p "$work/download"
  download "$1/$3" "$work/download/sums"
  download "$1/$2" "$work/download/$2"
  expected=$(awk -v name="$2" 'NF == 1 || $2 == name || $2 == "*" name { print $1; exit }' "$work/download/sums")
  [ "$(sha256 "$work/download/$2")" = "$expected" ] || fail "$2 does not match its checksum in $1/$3"
}

# fetch_archive BASE FILE SUMS MEMBER installs one program from an archive.
fetch_archive() {
  fetch "$1" "$2" "$3"
  case $2 in
  *.zip) unzip -q "$work/download/$2" "$4" -d "$work/download" ;;
  *) tar -xzf "$work/download/$2" -C "$work/download" "$4" ;;
  esac
  install -m 755 "$work/download/$4" "$work/env/bin/$program"
}

fetch_kubernetes() {
  fetch "dl.k8s.io/release/v$version/bin/$os/$arch" "$1" "$1.sha256"
  install -m 755 "$work/download/$1" "$work/env/bin/$1"
}

# Kubernetes publishes its servers for Linux only.
build_servers() {
  local stamp=k8s.io/component-base/version minor=${version#*.}
  echo "tools.sh: building the servers from source, which takes some minutes" >&2
  fetch "dl.k8s.io/release/v$version" kubernetes-src.tar.gz kubernetes-src.tar.gz.sha256
  tar -xzf "$work/download/kubernetes-src.tar.gz" -C "$work/download"
  (cd "$work/download" && CGO_ENABLED=0 go build -buildvcs=false -o "$work/env/bin/" \
    -ldflags "-X $stamp.gitVersion=v$version -X $stamp.gitMajor=1 -X $stamp.gitMinor=${minor%.*}" \
    ./cmd/kube-apiserver ./cmd/kube-controller-manager)
}

from_upstream() {
  local os arch name suffix=tar.gz
  case $(uname -s) in
  Linux) os=linux ;;
  Darwin) os=darwin ;;
  *) fail "there are no downloads for $(uname -s); put $program in $dir/bin yourself" ;;
  esac
  case $(uname -m) in
  x86_64 | amd64) arch=amd64 ;;
  aarch64 | arm64) arch=arm64 ;;
  *) fail "there are no downloads for $(uname -m); put $program in $dir/bin yourself" ;;
  esac
  rm -rf "$work/env"
  mkdir -p "$work/env/bin"
  case $package/$os in
  kubernetes-server/darwin) build_servers ;;
  kubernetes-server/*)
    fetch_kubernetes kube-apiserver
    fetch_kubernetes kube-controller-manager
    ;;
  kubernetes-client/*) fetch_kubernetes kubectl ;;
  etcd/*)
    name=etcd-v$etcd_upstream-$os-$arch
    [ $os = linux ] || suffix=zip
    fetch_archive "github.com/etcd-io/etcd/releases/download/v$etcd_upstream" "$name.$suffix" SHA256SUMS "$name/etcd"
    ;;
  kubernetes-helm/*)
    name=helm-v$version-$os-$arch.tar.gz
    fetch_archive get.helm.sh "$name" "$name.sha256sum" "$os-$arch/helm"
    ;;
  golangci-lint/*)
    name=golangci-lint-$version
    fetch_archive "github.com/golangci/golangci-lint/releases/download/v$version" \
      "$name-$os-$arch.tar.gz" "$name-checksums.txt" "$name-$os-$arch/golangci-lint"
    ;;
  actionlint/*)
    name=actionlint_$version
    fetch_archive "github.com/rhysd/actionlint/releases/download/v$version" \
      "${name}_${os}_$arch.tar.gz" "${name}_checksums.txt" actionlint
    ;;
  esac
  rm -rf "$work/download"
}

# Sets whole to a folder in store/ that holds the package, getting it if need be.
get_package() {
  for whole in "$dir/store/$package-$version".*; do
    [ -e "$whole/done" ] && [ -x "$whole/env/bin/$program" ] && return
  done
  echo "tools.sh: getting $1" >&2
  work=$(mktemp -d "$dir/store/$package-$version.XXXXXX")
  chmod 755 "$work"
  case $source in
  conda) from_conda || fail "micromamba could not install $package" ;;
  upstream) from_upstream ;;
  auto) if ! { command -v micromamba >/dev/null && from_conda; }; then from_upstream; fi ;;
  *) fail "TOOLS_SOURCE must be conda or upstream" ;;
  esac
  touch "$work/done"
  whole=$work work=
}

trap '[ -z "$work" ] || rm -rf "$work"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

for tool in ${*:-$all}; do
  describe "$tool"
  present "$tool" && continue
  mkdir -p "$dir/bin" "$dir/store"
  dir=$(cd "$dir" && pwd)
  get_package "$tool"
  ln -sf "../store/${whole##*/}/env/bin/$program" "$dir/bin/$tool"
done
