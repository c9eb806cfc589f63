# Runs two shards on each GPU model nightly, merges them into one report, appends to the history, and
# opens a pull request with new baselines for improved workloads.
# Runners are labelled with the names of the suite's [[gpu]] tables.
# The pull request needs "Allow GitHub Actions to create pull requests" in the repository's settings.
name: perfcheck nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  measure:
    strategy:
      fail-fast: false
      matrix:
        gpu: [v100, a40, h100]
        shard: [1, 2]
    runs-on: [self-hosted, linux, "${{ matrix.gpu }}"]
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v5
      - uses: OWNER/perfcheck@REF
        with:
          mode: install
      - name: Measure
        env:
          GPU: ${{ matrix.gpu }}
          SHARD: ${{ matrix.shard }}
        # The next job sets the verdict, and reports workloads that this one did not measure as missing.
        run: |
          perfcheck check --shard "$SHARD/2" --counters top --format json >"$RUNNER_TEMP/$GPU-$SHARD.json" || true
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.gpu }}-${{ matrix.shard }}
          path: ${{ runner.temp }}/${{ matrix.gpu }}-${{ matrix.shard }}.json
          overwrite: true

  report:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
      - uses: OWNER/perfcheck@REF
        with:
          mode: install
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          merge-multiple: true
          path: .perfcheck/shards

      - name: Merge, and give the verdict
        run: |
          mkdir -p nightly
          perfcheck report --sweep --format json .perfcheck/shards/*.json >nightly/result.json || true
          perfcheck report --format html nightly/result.json >nightly/report.html || true
          perfcheck publish --no-comment nightly/result.json

      - name: Add to the history
        if: ${{ !cancelled() }}
        run: |
          perfcheck history --append nightly/result.json --remote origin
          perfcheck history --format html >nightly/history.html
          perfcheck history --format markdown >>"$GITHUB_STEP_SUMMARY"

      - name: Propose baselines for what improved
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          perfcheck accept --improved nightly/result.json --reason "Faster as of $GITHUB_SHA"
          git add --all -- baselines
          git diff --cached --quiet && exit
          git -c user.name=perfcheck -c user.email=perfcheck@invalid commit --message "Refresh the baselines that improved"
          git push --force origin HEAD:refs/heads/perfcheck-baselines
          [ "$(gh pr list --head perfcheck-baselines --json number --jq length)" != 0 ] ||
            gh pr create --head perfcheck-baselines --base "$GITHUB_REF_NAME" --title "Refresh the baselines that improved" \
              --body "The nightly sweep found these faster. Merge this to protect the gain."

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: perfcheck-nightly
          path: nightly
          overwrite: true
