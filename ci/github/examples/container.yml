# The job runs in a container on a runner that has the NVIDIA Container Toolkit.
name: perfcheck

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

jobs:
  perfcheck:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    container:
      image: nvidia/cuda:12.6.3-devel-ubuntu24.04
      # Hardware counters need PERFMON, or SYS_ADMIN before driver 565. Timing needs neither.
      options: --gpus all --cap-add PERFMON
      # Containers that share a GPU serialize their runs through locks in this directory.
      volumes: ["/tmp/perfcheck-locks:/locks"]
      env:
        PERFCHECK_LOCK_DIR: /locks
    steps:
      # Without git, the checkout would be plain files with no history.
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates cmake curl git
      - uses: actions/checkout@v5
      - uses: OWNER/perfcheck@REF
