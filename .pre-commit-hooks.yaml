- id: perfcheck
  name: perfcheck
  description: Measures the workloads that the commit affects. perfcheck must be on PATH.
  entry: perfcheck check --staged
  language: system
  stages: [pre-commit, manual]
  minimum_pre_commit_version: "3.2.0"
  pass_filenames: false
  require_serial: true
  always_run: true  # A commit that only deletes files can slow a workload too.
  verbose: true  # Otherwise a skipped check would be shown as passed.
