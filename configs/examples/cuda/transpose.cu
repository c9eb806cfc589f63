// Transposes a square matrix 100 times: transpose SIDE. Remove the `+ 1` padding from `tile` to see
// bank conflicts reported.

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

constexpr unsigned tile_side = 32;
constexpr unsigned rows_at_once = 8;

__global__ void transpose(const float* from, float* to, size_t side) {
  __shared__ float tile[tile_side][tile_side + 1];  // NOLINT(modernize-avoid-c-arrays)
  const size_t left = size_t{blockIdx.x} * tile_side;
  const size_t top = size_t{blockIdx.y} * tile_side;
  for (unsigned row = threadIdx.y; row < tile_side; row += rows_at_once)
    tile[row][threadIdx.x] = from[((top + row) * side) + left + threadIdx.x];
  __syncthreads();
  for (unsigned row = threadIdx.y; row < tile_side; row += rows_at_once)
    to[((left + row) * side) + top + threadIdx.x] = tile[threadIdx.x][row];
}

int main(int argc, char** argv) {
  const size_t side = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 0;
  if (side == 0 || side % tile_side != 0) {
    std::fprintf(stderr, "usage: transpose SIDE, a multiple of %u\n", tile_side);
    return 2;
  }
  float* matrices = nullptr;
  cudaError_t error = cudaMalloc(&matrices, 2 * side * side * sizeof(float));
  const auto tile_count = static_cast<unsigned>(side / tile_side);
  for (int i = 0; i < 100 && error == cudaSuccess; ++i) {
    transpose<<<dim3(tile_count, tile_count), dim3(tile_side, rows_at_once)>>>(
        matrices, matrices + (side * side), side);
    error = cudaGetLastError();
  }
  if (error == cudaSuccess) error = cudaDeviceSynchronize();
  if (error != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  return error == cudaSuccess ? 0 : 1;
}
