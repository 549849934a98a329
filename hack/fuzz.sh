#!/usr/bin/env bash
# Runs each fuzz target in turn, and goes on after one that fails.
#
#   hack/fuzz.sh [TIME [FILTER]]   TIME for each target (default 2m); FILTER matches "PACKAGE TARGET"
#
# Only this module is instrumented. 'go test -fuzz' would instrument all of Kubernetes and Helm too,
# which takes a whole rebuild and slows every input.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
corpora=$(go env GOCACHE)/fuzz
module=$(go list -m)
status=0 built=

while read -r package target <&3; do
  [ "$built" = "$package" ] || go test -c -vet=off -o "$work/test" -ldflags=-w -gcflags="$module/...=-d=libfuzzer" "./$package"
  built=$package
  if (cd "$package" && "$work/test" -test.run '^$' -test.fuzz "^$target\$" -test.fuzztime "${1:-2m}" \
    -test.fuzzminimizetime 5s -test.fuzzcachedir "$corpora/$module/$package") >"$work/log" 2>&1; then
    echo "ok   $package $target: $(grep -o 'execs: [0-9]*' "$work/log" | tail -n 1)"
  else
    echo "FAIL $package $target"
    grep -v '^fuzz: elapsed' "$work/log"
    status=1
  fi
done 3< <(grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' internal | sed 's|/[^/]*:func | |' | sort | grep -E "${2:-.}")
exit $status
