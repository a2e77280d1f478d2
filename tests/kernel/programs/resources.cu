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

__global__ void __cluster_dims__(4) tiles(int *out, int count) {
  for (int tile = blockIdx.x; tile < count; tile += gridDim.x) out[tile] = tile;
}

// As CUTLASS does, it gives up if no whole cluster fits.
int launch_clusters(bool asks_for_room) {
  int multiprocessors, clusters, *out;
  cudaMalloc(&out, 4 * 8);
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  cudaLaunchAttribute cooperative = {cudaLaunchAttributeCooperative};
  cooperative.val.cooperative = 1;
  cudaLaunchConfig_t config = {dim3(multiprocessors / 4 * 4), dim3(1024), 0, 0, &cooperative, 1};
  if (asks_for_room) cudaOccupancyMaxActiveClusters(&clusters, tiles, &config), config.gridDim = 4 * clusters;
  return !config.gridDim.x || cudaLaunchKernelEx(&config, tiles, out, 8);
}

int main(int, char **argv) {
  std::string mode = argv[1];
  if (mode == "bounded") bounded<<<1, 384>>>();
  if (mode == "unbounded") unbounded<<<1, 384>>>();
  if (mode == "clusters" || mode == "active") return launch_clusters(mode == "active");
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
