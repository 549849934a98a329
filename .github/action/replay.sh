#!/usr/bin/env bash
# Replays once and renders every format. Findings do not fail this step, so that
# the reports can be uploaded first.
set -euo pipefail

# Inputs are split at line ends only, and never expanded.
arguments=(replay)
add() {
  while read -r line; do
    if [[ -n $line ]]; then arguments+=("$line"); fi
  done <<<"$1"
}
add "$ARGS"
arguments+=(--output=json --)
add "$SOURCES"

# Status 1 means findings; anything above it is a failure.
allow_findings() {
  status=0
  "$@" || status=$?
  if ((status > 1)); then exit "$status"; fi
}

reports=$(mktemp -d "$RUNNER_TEMP/vestige.XXXXXX")
json=$reports/vestige.json
allow_findings vestige "${arguments[@]}" >"$json"
printf 'status=%s\nreports=%s\n' "$status" "$reports" >>"$GITHUB_OUTPUT"

allow_findings vestige report "$json" -o sarif >"$reports/vestige.sarif"
allow_findings vestige report "$json" -o html >"$reports/vestige.html"
allow_findings vestige report "$json" -o markdown >"$reports/vestige.md"
cat "$reports/vestige.md" >>"$GITHUB_STEP_SUMMARY"

# The report quotes manifests, whose text the runner must not take for its own commands.
token=$(basename "$reports")$RANDOM$RANDOM
echo "::stop-commands::$token"
allow_findings vestige report "$json"
echo "::$token::"
