// Kernels that need more registers or more resident blocks than there may be.
#include <cstdio>
#include <cstdlib>
#include <string>

__device__ __forceinline__ void overdraw() {
  if (threadIdx.x < 128) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
  else asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
  __syncthreads();
}
__global__ void __launch_bounds__(384, 1) bounded() { overdraw(); }
__global__ void unbounded() { overdraw(); }

__device__ unsigned arrived;
__global__ void grid_barrier() {
  if (threadIdx.x) return;
  atomicAdd(&arrived, 1);
  while (atomicAdd(&arrived, 0) < gridDim.x) {}
}

int main(int, char **argv) {
  std::string mode = argv[1];
  if (mode == "bounded") bounded<<<1, 384>>>();
  if (mode == "unbounded") unbounded<<<1, 384>>>();
  if (mode == "grid") {
    cudaDeviceProp properties;
    int multiprocessors, blocks, shared = 8 << 10;
    cudaGetDeviceProperties(&properties, 0);
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    cudaFuncSetAttribute(grid_barrier, cudaFuncAttributePreferredSharedMemoryCarveout, 25);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, grid_barrier, 32, shared);
    printf("%d %d %d", properties.multiProcessorCount, multiprocessors, blocks);
    grid_barrier<<<multiprocessors * blocks + atoi(argv[2]), 32, shared>>>();
  }
  cudaDeviceSynchronize();
}
