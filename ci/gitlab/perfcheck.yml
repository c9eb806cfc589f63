# Include this file, and let a job extend `.perfcheck`. docs/ci.md has an example.
.perfcheck:
  interruptible: true
  variables:
    PERFCHECK_CONFIG: .  # The suite's file or directory.
    PERFCHECK_OPTIONS: ""  # Additional arguments for `perfcheck check`, such as --changed or --strict.
    PERFCHECK_BUNDLE: ""  # The path of a perfcheck-linux-64.tar.gz, if perfcheck is not on PATH.
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - |
      out=$CI_PROJECT_DIR/.perfcheck/report
      rm -rf "$out" && mkdir -p "$out"
      echo '*' >"$out/../.gitignore"
      if [ -n "$PERFCHECK_BUNDLE" ]; then
        mkdir -p "$out/../tool"
        tar -xf "$PERFCHECK_BUNDLE" -C "$out/../tool" --strip-components 1
        PATH=$CI_PROJECT_DIR/.perfcheck/tool/bin:$PATH
      fi
    - |
      verdict=0
      set -f
      # shellcheck disable=SC2086 # The options are meant to be split into words.
      perfcheck check --config "$PERFCHECK_CONFIG" --format json $PERFCHECK_OPTIONS >"$out/result.json" || verdict=$?
      set +f
    - |
      # Each of these commands exits with the verdict, which is already stored in $verdict.
      if [ -s "$out/result.json" ]; then
        perfcheck report "$out/result.json" || true
        perfcheck report --format html "$out/result.json" >"$out/report.html" || true
        perfcheck report --format junit "$out/result.json" >"$out/junit.xml" || true
        perfcheck report --format codequality "$out/result.json" >"$out/codequality.json" || true
      fi
      perfcheck publish --name "$CI_JOB_NAME" "$out/result.json" || true
    - exit "$verdict"
  artifacts:
    when: always
    name: perfcheck
    paths:
      - .perfcheck/report/
    reports:
      junit: .perfcheck/report/junit.xml
      codequality: .perfcheck/report/codequality.json
