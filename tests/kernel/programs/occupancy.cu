// Prints how many blocks fit on a multiprocessor, by barriers and by the split of L1 and shared memory.
// It runs unchanged on a GPU and under fragprobe. Given `header`, the numbers are cuda_occupancy.h's.
#include <cuda_occupancy.h>

#include <cstdio>
#include <initializer_list>
#include <string>

using Kernel = void (*)();

template <int Count>
__global__ void barriers() {
  if constexpr (Count > 0) asm volatile("bar.sync %0, 32;" ::"n"(Count - 1));
}

bool asks_the_header;

void show(Kernel kernel, int barrier_count, int carveout, int cache) {
  for (int shared : {0, 3000, 8192, 40000}) {
    int blocks = -1;
    if (asks_the_header) {
      cudaDeviceProp device;
      cudaFuncAttributes attributes;
      cudaGetDeviceProperties(&device, 0), cudaFuncGetAttributes(&attributes, kernel);
      cudaOccDeviceProp limits(device);
      cudaOccFuncAttributes needs(attributes);
      needs.numBlockBarriers = barrier_count;
      cudaOccDeviceState state;
      state.carveoutConfig = carveout, state.cacheConfig = (cudaOccCacheConfig)cache;
      cudaOccResult result;
      if (!cudaOccMaxActiveBlocksPerMultiprocessor(&result, &limits, &needs, &state, 32, shared))
        blocks = result.activeBlocksPerMultiprocessor;
    } else {
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 32, shared);
    }
    printf(" %d", blocks);
  }
  puts("");
}

template <int... Counts>
void by_barriers() {
  ((printf("%d barriers:", Counts), show(barriers<Counts>, Counts, -1, 0)), ...);
}

// What else depends on occupancy.
void consequences() {
  int multiprocessors;
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  printf("%d", cudaLaunchCooperativeKernel((void *)barriers<16>, 5 * multiprocessors, 32, nullptr));
  for (int carveout : {25, 0}) {
    cudaFuncSetAttribute(barriers<0>, cudaFuncAttributePreferredSharedMemoryCarveout, carveout);
    for (int blocks : {1, 2, 8}) {
      size_t bytes;
      cudaOccupancyAvailableDynamicSMemPerBlock(&bytes, barriers<0>, blocks, 32);
      printf(" %zu", bytes);
    }
  }
}

int main(int argc, char **argv) {
  std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "consequences") return consequences(), 0;
  if (mode == "attribute") return cudaFuncSetAttribute(barriers<0>, (cudaFuncAttribute)16, 0);
  asks_the_header = mode == "header";
  by_barriers<0, 1, 2, 3, 5, 16>();
  Kernel kernel = barriers<1>;
  for (int device : {0, 2, 3})
    for (int own : {0, 1, 2, 3}) {
      cudaDeviceSetCacheConfig((cudaFuncCache)device), cudaFuncSetCacheConfig(kernel, (cudaFuncCache)own);
      printf("cache %d, of the device %d:", own, device), show(kernel, 1, -1, own ? own : device);
    }
  for (int carveout : {0, 1, 5, 10, 25, 33, 50, 65, 80, 100, -1}) {
    cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, carveout);
    printf("carve-out %d:", carveout), show(kernel, 1, carveout, 3);
  }
}
