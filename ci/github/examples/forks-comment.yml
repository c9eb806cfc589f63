# Pull requests from forks, part 2: posts the results of forks.yml. It has write permission, so it
# checks nothing out and runs none of the fork's code.
name: perfcheck comment

on:
  workflow_run:
    workflows: [perfcheck]
    types: [completed]

permissions:
  actions: read
  pull-requests: write

jobs:
  comment:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'cancelled'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: perfcheck-*
          path: ${{ runner.temp }}/results
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: OWNER/perfcheck@REF
        continue-on-error: true  # The measuring job has already reported the verdict.
        with:
          mode: publish
          results: ${{ runner.temp }}/results
