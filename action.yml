name: vestige
description: Fail when a change leaves something behind on, or breaks the upgrade of, clusters that installed an earlier release.
branding:
  icon: git-commit
  color: purple

inputs:
  sources:
    description: What to replay, one to a line, such as charts/app. Leave it out to use the sources in vestige.yaml.
    default: ""
  changed-since:
    description: In a GitOps repository, the branch that is deployed, such as origin/main. Each HelmRelease and Application under the sources that differs from it is checked.
    default: ""
  args:
    description: More arguments for vestige replay, one to a line, such as --since=2.0.0.
    default: ""
  working-directory:
    description: The directory to run in.
    default: .
  allow-incomplete:
    description: Pass although something that the answer needs could not be read.
    default: "false"
  upload-sarif:
    description: Show the findings in code scanning. The job needs the permission security-events write.
    default: "false"
  category:
    description: The code scanning category. Give each use of the action in a repository its own.
    default: vestige

outputs:
  status:
    description: 0 if nothing fails the run, 1 if a finding does, 2 if it is incomplete.
    value: ${{ steps.replay.outputs.status }}
  reports:
    description: The directory that holds vestige.json, vestige.sarif, vestige.md and vestige.html.
    value: ${{ steps.replay.outputs.reports }}

runs:
  using: composite
  steps:
    - name: Name this build
      id: build
      shell: bash
      run: |
        sum=$(cd "$GITHUB_ACTION_PATH" && find go.mod go.sum cmd internal -type f | sort | git hash-object --stdin-paths | git hash-object --stdin)
        echo "key=vestige-$RUNNER_OS-$RUNNER_ARCH-$sum" >>"$GITHUB_OUTPUT"
    - name: Restore vestige
      id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/vestige-bin
        key: ${{ steps.build.outputs.key }}
    - name: Build vestige
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action/build.sh"
    # Saved at once, since a job that fails on a finding saves no cache at its end.
    - name: Save vestige
      if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/vestige-bin
        key: ${{ steps.build.outputs.key }}
    - name: Replay
      id: replay
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SOURCES: ${{ inputs.sources }}
        ARGS: ${{ inputs.args }}
        CHANGED_SINCE: ${{ inputs.changed-since }}
        ALLOW_INCOMPLETE: ${{ inputs.allow-incomplete }}
      run: PATH="$RUNNER_TEMP/vestige-bin:$PATH" bash "$GITHUB_ACTION_PATH/.github/action/replay.sh"
    - name: Upload SARIF
      if: inputs.upload-sarif == 'true'
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.replay.outputs.reports }}/vestige.sarif
        category: ${{ inputs.category }}
    - name: Fail on findings
      if: steps.replay.outputs.status == '1'
      shell: bash
      run: |
        echo "::error::vestige has findings; see the job's summary"
        exit 1
    - name: Fail if incomplete
      if: steps.replay.outputs.status == '2'
      shell: bash
      run: |
        echo "::error::vestige could not read all that it needs; see the job's summary"
        exit 2
