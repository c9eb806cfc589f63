#include <cuda_runtime.h>

#include <cstdio>

constexpr unsigned side = 4096;
constexpr unsigned threads = 256;

__global__ void brighten(float* pixels) {
  const unsigned x = (blockIdx.x * blockDim.x) + threadIdx.x;
  const unsigned y = blockIdx.y;
  pixels[(y * side) + x] += 0.01F;
}

__global__ void clip(float* pixels) {
  const unsigned at = (blockIdx.x * blockDim.x) + threadIdx.x;
  pixels[at] = fminf(pixels[at], 1.0F);
}

int main() {
  float* pixels = nullptr;
  cudaMalloc(&pixels, sizeof(float) * side * side);
  cudaMemset(pixels, 0, sizeof(float) * side * side);
  for (int frame = 0; frame < 200; ++frame) {
    brighten<<<dim3(side / threads, side), threads>>>(pixels);
    clip<<<side * side / threads, threads>>>(pixels);
  }
  cudaDeviceSynchronize();
  const cudaError_t error = cudaGetLastError();
  if (error != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  return error == cudaSuccess ? 0 : 1;
}
