# A self-hosted runner with a GPU. For a public repository, see forks.yml.
name: perfcheck

on:
  pull_request:
  merge_group:
  push:
    branches: [main, "pull-request/[0-9]+"]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: perfcheck-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  perfcheck:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: OWNER/perfcheck@REF
        with:
          changed: ${{ github.event_name == 'pull_request' }}
