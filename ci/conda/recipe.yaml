# Build it with `ci/pixi run package`.
package:
  name: perfcheck
  version: ${{ env.get("PERFCHECK_VERSION") }}

source:
  path: ../..

build:
  script:
    - >-
      cmake -S . -B build -G Ninja ${CMAKE_ARGS} -DCMAKE_INSTALL_PREFIX="$PREFIX"
      -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF -DPERFCHECK_SELF_CONTAINED=OFF
      ${{ env.get("PERFCHECK_CMAKE_ARGS", default="") }}
    - cmake --build build --parallel "$CPU_COUNT"
    - cmake --install build --strip
  dynamic_linking:
    # These run in a workload's environment, and must not bring this one's libraries into it.
    binary_relocation: [bin/perfcheck]

requirements:
  build:
    - gxx_linux-64 16.2.*
    - sysroot_linux-64 2.28.*
    - cmake >=4.4
    - ninja
    - patchelf
  host:
    - cli11 2.7.*
    - fmt 12.2.*
    - libboost-devel 1.91.*
    - libcurl 8.*
    - libgit2 1.9.*
    - libiconv
    - libsqlite
    - tomlplusplus 3.3.*
    - zlib
    - zlib-ng 2.3.*
    - zstd
    - cuda-version 13.1.*
    - cuda-crt-dev_linux-64
    - cuda-cudart-dev
    - cuda-cupti-dev
    - cuda-cuxxfilt
    - cuda-nvml-dev
    - cuda-nvtx-dev
  run:
    # Loaded at run time, so CUDA 12 does as well. Only this package has all that counters need.
    - cuda-cupti-dev >=12.6,<13.2
    - tomlplusplus 3.3.*
  ignore_run_exports:
    from_package: [cuda-cudart-dev, cuda-cupti-dev, cuda-nvml-dev, cuda-nvtx-dev]

tests:
  - script:
      - perfcheck --version

about:
  summary: Catches GPU performance regressions in CI
