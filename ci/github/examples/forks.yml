# Pull requests from forks, part 1: measures with a read-only token. forks-comment.yml posts results.
#
# This runs untrusted code on your runner. Require approval for outside contributors in the
# repository's settings, and use ephemeral runners that run only one job.
name: perfcheck

on: pull_request

permissions:
  contents: read

concurrency:
  group: perfcheck-${{ github.ref }}
  cancel-in-progress: true

jobs:
  perfcheck:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false  # A public repository is fetched without them.
      - uses: OWNER/perfcheck@REF
        with:
          comment: false
