name: perfcheck
description: Fails a job when a GPU kernel got slower, and reports the cause. See docs/ci.md.
branding:
  icon: activity
  color: green

inputs:
  mode:
    description: "`check` measures and publishes, `publish` posts `results`, `install` only puts perfcheck on PATH."
    default: check
  config:
    description: The suite's file or directory.
    default: ""
  workloads:
    description: Names or glob patterns, separated by whitespace. All by default.
    default: ""
  changed:
    description: Run only the workloads whose `paths` changed.
    default: "false"
  strict:
    description: Fail if anything is inconclusive.
    default: "false"
  build:
    description: Run the suite's `build` for the candidate.
    default: "true"
  target:
    description: The branch to compare against. By default the pull request's target.
    default: ""
  base-dir:
    description: A prebuilt checkout of the base.
    default: ""
  name:
    description: Distinguishes this job's comment and artifact from those of other jobs, as in a matrix of GPUs.
    default: result
  comment:
    description: Maintain a comment on the pull request.
    default: "true"
  upload:
    description: Upload the result as the artifact `perfcheck-NAME`.
    default: "true"
  results:
    description: For `publish`, a directory that is searched recursively for results.
    default: ""
  bundle:
    description: A perfcheck-linux-64.tar.gz to use. Otherwise perfcheck comes from PATH, or is built once per runner.
    default: ""
  token:
    description: The token used to post the comment.
    default: ${{ github.token }}

outputs:
  verdict:
    description: "`passed`, `inconclusive`, `incomplete` or `regressed`."
    value: ${{ steps.publish.outputs.verdict }}
  regressions:
    description: The number of items that failed.
    value: ${{ steps.publish.outputs.regressions }}
  exit-code:
    description: perfcheck's exit code.
    value: ${{ steps.check.outputs.exit-code || steps.publish.outputs.exit-code }}
  result:
    description: The path of the JSON result.
    value: ${{ steps.check.outputs.result }}

runs:
  using: composite
  steps:
    - name: Install perfcheck
      shell: bash
      run: '"$GITHUB_ACTION_PATH/ci/github/step" install'
      env:
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_BUNDLE: ${{ inputs.bundle }}

    - name: Measure
      id: check
      if: inputs.mode == 'check'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/ci/github/step" check'
      env:
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_WORKLOADS: ${{ inputs.workloads }}
        INPUT_CHANGED: ${{ inputs.changed }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_BUILD: ${{ inputs.build }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_BASE_DIR: ${{ inputs.base-dir }}
        # Only a bot's branch needs it here, to look up its pull request's target branch.
        PERFCHECK_TOKEN: ${{ startsWith(github.ref, 'refs/heads/pull-request/') && inputs.token || '' }}

    - name: Upload the result
      if: inputs.mode == 'check' && inputs.upload == 'true'
      continue-on-error: true
      uses: actions/upload-artifact@v4
      with:
        name: perfcheck-${{ inputs.name }}
        path: ${{ steps.check.outputs.directory }}
        overwrite: true

    - name: Publish, and give the verdict
      id: publish
      if: inputs.mode != 'install'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/ci/github/step" publish'
      env:
        CHECK_EXIT_CODE: ${{ steps.check.outputs.exit-code }}
        INPUT_RESULTS: ${{ steps.check.outputs.directory || inputs.results }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_STRICT: ${{ inputs.strict }}
        PERFCHECK_TOKEN: ${{ inputs.token }}
