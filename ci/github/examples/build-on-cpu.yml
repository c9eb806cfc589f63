# Builds the base and the candidate on a CPU runner, so that the GPU runner only measures. The
# programs must not depend on their build directory: link statically, or use $ORIGIN.
name: perfcheck

on: pull_request

permissions:
  contents: read

env:
  BUILD: cmake -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON -DCMAKE_CUDA_ARCHITECTURES=90 && cmake --build build

jobs:
  build:
    runs-on: ubuntu-latest
    container: nvidia/cuda:12.6.3-devel-ubuntu24.04
    timeout-minutes: 60
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates cmake curl git
      - uses: actions/checkout@v5
      - uses: OWNER/perfcheck@REF
        with:
          mode: install
      - name: Build the candidate and the base
        shell: bash
        run: |
          mkdir "$RUNNER_TEMP/base"
          base=$(perfcheck base)
          git -c safe.directory="$PWD" archive "$base" | tar --extract --directory "$RUNNER_TEMP/base"
          bash -ec "$BUILD"
          (cd "$RUNNER_TEMP/base" && bash -ec "$BUILD")
          # An artifact would lose the programs' permissions.
          tar --create --file built.tar build --directory "$RUNNER_TEMP" base
      - uses: actions/upload-artifact@v4
        with:
          name: built
          path: built.tar
          retention-days: 1

  measure:
    needs: build
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: built
      - name: Unpack both sides
        run: |
          tar --extract --file built.tar build
          tar --extract --file built.tar --directory "$RUNNER_TEMP" base
      - uses: OWNER/perfcheck@REF
        with:
          build: false
          base-dir: ${{ runner.temp }}/base
