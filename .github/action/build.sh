#!/usr/bin/env bash
# Builds vestige with a Go of its own, in a folder that it then removes. actions/setup-go
# would put that Go on the PATH of the caller's later steps.
set -euo pipefail

version=$(awk '$1 == "go" { print $2 }' "$GITHUB_ACTION_PATH/go.mod" | tr -d '\r')
case $RUNNER_ARCH in
  X64) architecture=amd64 ;;
  ARM64) architecture=arm64 ;;
  *) echo "::error::vestige is built only on X64 and ARM64 runners" && exit 2 ;;
esac
case $RUNNER_OS in
  Linux) archive=linux-$architecture.tar.gz ;;
  macOS) archive=darwin-$architecture.tar.gz ;;
  Windows) archive=windows-$architecture.zip ;;
esac

scratch=$(mktemp -d "$RUNNER_TEMP/vestige-go.XXXXXX")
trap 'cd / && rm -rf "$scratch"' EXIT
cd "$scratch"
curl --fail --silent --show-error --location --retry 3 --output archive "${GO_DOWNLOAD_BASE_URL:-https://go.dev/dl}/go$version.$archive"
if [[ $archive == *.zip ]]; then unzip -q archive; else tar -xzf archive; fi

# The caller's settings are for the caller's program.
unset GOROOT GOOS GOARCH GOEXPERIMENT
CGO_ENABLED=0 GOTOOLCHAIN=local GOWORK=off GOFLAGS=-modcacherw GOCACHE=$scratch/cache GOMODCACHE=$scratch/modules \
  go/bin/go build -C "$GITHUB_ACTION_PATH" -buildvcs=false -o "$RUNNER_TEMP/vestige-bin/" ./cmd/vestige
