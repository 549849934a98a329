#!/usr/bin/env bash
# Replays once and renders every format. A verdict does not fail this step, so that
# the reports can be uploaded first.
set -euo pipefail

# Inputs are split at line ends only, and never expanded.
arguments=(replay)
add() {
  while read -r line; do
    if [[ -n $line ]]; then arguments+=("$line"); fi
  done <<<"$1"
}
if [[ ${ALLOW_INCOMPLETE:-} == true ]]; then arguments+=(--allow-incomplete); fi
if [[ -n ${CHANGED_SINCE:-} ]]; then arguments+=("--changed-since=$CHANGED_SINCE"); fi
add "$ARGS"
arguments+=(--output=json --)
add "$SOURCES"

reports=$(mktemp -d "$RUNNER_TEMP/vestige.XXXXXX")
json=$reports/vestige.json
status=0
vestige "${arguments[@]}" >"$json" || status=$?
# Status 2 with a report is an incomplete run; without one it is a failure.
if ((status > 2)) || [[ $status == 2 && ! -s $json ]]; then exit "$status"; fi
printf 'status=%s\nreports=%s\n' "$status" "$reports" >>"$GITHUB_OUTPUT"

# A saved report exits as its run did.
render() { vestige report "$json" "$@" || (($? == status)); }
render -o sarif >"$reports/vestige.sarif"
render -o html >"$reports/vestige.html"
render -o markdown >"$reports/vestige.md"
cat "$reports/vestige.md" >>"$GITHUB_STEP_SUMMARY"

# The report quotes manifests, whose text the runner must not take for its own commands.
token=$(basename "$reports")$RANDOM$RANDOM
echo "::stop-commands::$token"
render
echo "::$token::"
