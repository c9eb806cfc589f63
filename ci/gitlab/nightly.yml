# For a scheduled pipeline: runs shards on each GPU model, merges them into one report, appends to
# the history, and opens a merge request with new baselines for improved workloads.
# docs/sweeps.md has an example.
.perfcheck-shard:
  variables:
    PERFCHECK_CONFIG: .
    SHARDS: "2"  # The job's matrix sets GPU, and SHARD from 1 to SHARDS.
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    # The report sets the verdict, and lists workloads that this job did not measure as missing.
    - |
      mkdir -p .perfcheck/shards
      perfcheck check --config "$PERFCHECK_CONFIG" --shard "$SHARD/$SHARDS" --counters top --format json \
        >".perfcheck/shards/$GPU-$SHARD.json" || true
  artifacts:
    when: always
    paths:
      - .perfcheck/shards/

# Pushing needs GITLAB_TOKEN: a protected, masked access token with the `write_repository` scope.
.perfcheck-nightly:
  stage: .post
  variables:
    PERFCHECK_CONFIG: .
    PERFCHECK_BASELINES: baselines
    PERFCHECK_REMOTE: $CI_SERVER_URL/$CI_PROJECT_PATH.git
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: always
  script:
    - |
      out=.perfcheck/nightly
      verdict=0
      mkdir -p "$out"
      perfcheck report --config "$PERFCHECK_CONFIG" --sweep --format json .perfcheck/shards/*.json >"$out/result.json" || verdict=$?
      perfcheck report "$out/result.json" || true
      perfcheck report --format html "$out/result.json" >"$out/report.html" || true
      perfcheck report --format junit "$out/result.json" >"$out/junit.xml" || true
    - |
      # This credential helper supplies the token, so that no URL, file or command line contains it.
      export GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=credential.helper GIT_CONFIG_VALUE_0="" GIT_CONFIG_KEY_1=credential.helper
      export GIT_CONFIG_VALUE_1="!f() { echo username=perfcheck; echo password=\$GITLAB_TOKEN; }; f"
      perfcheck history --config "$PERFCHECK_CONFIG" --append "$out/result.json" --remote "$PERFCHECK_REMOTE"
      perfcheck history --config "$PERFCHECK_CONFIG" --format html >"$out/history.html"
      perfcheck history --config "$PERFCHECK_CONFIG"
    - |
      perfcheck accept --config "$PERFCHECK_CONFIG" --improved "$out/result.json" --reason "Faster as of $CI_COMMIT_SHA"
      git add --all -- "$PERFCHECK_BASELINES"
      if ! git diff --cached --quiet; then
        git -c user.name=perfcheck -c user.email=perfcheck@invalid commit --message "Refresh the baselines that improved"
        git push --force -o merge_request.create -o "merge_request.target=$CI_COMMIT_BRANCH" \
          "$PERFCHECK_REMOTE" HEAD:refs/heads/perfcheck-baselines
      fi
    - exit "$verdict"
  artifacts:
    when: always
    name: perfcheck-nightly
    paths:
      - .perfcheck/nightly/
    reports:
      junit: .perfcheck/nightly/junit.xml
