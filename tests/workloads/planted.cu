// Real kernels, compiled twice: without a regression, and with PLANTED=1, which injects one common
// performance defect into each. `in` holds zeros. The first parameter is the simulated duration for
// the fake driver, which executes no kernel code.

#include <cuda_fp16.h>
#include <mma.h>

#include <cstdint>
#include <type_traits>

#ifndef PLANTED
#define PLANTED 0
#endif

#define KERNEL(name) name(std::uint64_t /*simulated_ns*/, float* out, const float* in)

constexpr bool planted = PLANTED != 0;
constexpr unsigned threads = 256;
constexpr unsigned elements = 1U << 24U;

namespace {

__device__ unsigned thread_index() { return (blockIdx.x * blockDim.x) + threadIdx.x; }

}  // namespace

/// Latency-bound, so it needs high occupancy. Values live across the loop increase register
/// pressure.
extern "C" __global__ void KERNEL(registers) {
  constexpr int kept = planted ? 160 : 4;
  float values[kept];  // NOLINT(modernize-avoid-c-arrays)
#pragma unroll
  for (int i = 0; i < kept; ++i) values[i] = static_cast<const volatile float*>(in)[i];
  unsigned at = blockIdx.x;
#pragma unroll 1
  for (int i = 0; i < 256; ++i) at = (at + 1024 + __float_as_uint(__ldcg(in + at))) % (1U << 18U);
  auto sum = static_cast<float>(at);
#pragma unroll
  for (const float value : values) sum = (sum * value) + value;
  out[thread_index()] = sum;
}

/// A limit of 32 registers forces the 64 accumulators to spill.
extern "C" __global__ void __maxnreg__(planted ? 32 : 128) KERNEL(spill) {
  float sums[64];  // NOLINT(modernize-avoid-c-arrays)
#pragma unroll
  for (int i = 0; i < 64; ++i) sums[i] = in[threadIdx.x + i];
#pragma unroll 1
  for (int round = 0; round < 128; ++round) {
#pragma unroll
    for (int i = 0; i < 64; ++i) sums[i] = (sums[i] * 0.5F) + sums[(i + 1) % 64];
  }
  float total = 0;
#pragma unroll
  for (const float sum : sums) total += sum;
  out[thread_index()] = total;
}

/// Uses a grid-stride loop, so it copies all elements with any grid size.
extern "C" __global__ void KERNEL(copy) {
  for (unsigned at = thread_index(); at < elements; at += gridDim.x * blockDim.x) out[at] = in[at];
}

extern "C" __global__ void KERNEL(strided) {
  constexpr unsigned side = 4096;
  for (unsigned at = thread_index(); at < elements; at += gridDim.x * blockDim.x) {
    const unsigned place = planted ? (at % side * side) + (at / side) : at;
    out[place] = in[place];
  }
}

/// Without padding, all threads of a warp that reads a column access the same bank.
extern "C" __global__ void KERNEL(bank_conflicts) {
  constexpr unsigned pitch = planted ? 32 : 33;
  __shared__ float tile[32 * pitch];  // NOLINT(modernize-avoid-c-arrays)
  for (unsigned at = threadIdx.x; at < 32 * pitch; at += threads) tile[at] = in[at];
  __syncthreads();
  float sum = 0;
  for (unsigned i = 0; i < 256; ++i) {
    sum += static_cast<volatile float*>(tile)[(threadIdx.x % 32 * pitch) + (i % 32)];
  }
  out[thread_index()] = sum;
}

extern "C" __global__ void KERNEL(fp64) {
  using Real = std::conditional_t<planted, double, float>;
  Real a = in[threadIdx.x];
  Real b = a + 1;
#pragma unroll 32
  for (int i = 0; i < 2048; ++i) {
    a = (a * Real{0.5}) + b;
    b = (b * Real{0.25}) + Real{1};
  }
  out[thread_index()] = static_cast<float>(a + b);
}

/// Each warp repeatedly multiplies 16x16 matrices.
extern "C" __global__ void KERNEL(tensor_cores) {
  constexpr int rounds = 128;
  const auto* matrix = reinterpret_cast<const __half*>(in);
#if PLANTED
  float sums[8] = {};
  for (int round = 0; round < rounds; ++round) {
    for (int k = 0; k < 16; ++k) {
      const float left = __half2float(matrix[(threadIdx.x % 16 * 16) + k]);
      for (int i = 0; i < 8; ++i) sums[i] += left * __half2float(matrix[(k * 16) + i + round]);
    }
  }
  for (const float sum : sums) out[thread_index()] += sum;
#else
  namespace wmma = nvcuda::wmma;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
  wmma::load_matrix_sync(left, matrix, 16);
  wmma::load_matrix_sync(right, matrix, 16);
  wmma::fill_fragment(sums, 0.0F);
  for (int round = 0; round < rounds; ++round) wmma::mma_sync(sums, left, right, sums);
  for (const float sum : sums.x) out[thread_index()] += sum;
#endif
}

/// Increments a counter. Kernel replay must increment it only once per launch.
extern "C" __global__ void KERNEL(count) {
  if (thread_index() == 0) out[elements - 1] += 1 + in[0];
}
