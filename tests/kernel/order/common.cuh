#include <cstdio>
#include <cstdlib>

// Each touches every `step`th of some bytes.
__global__ void put(char *bytes, int count, int step = 1, char value = 1) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) bytes[i * step] = value;
}
__global__ void get(const char *bytes, int count, int step = 1) {
  int sum = 0;
  for (int i = threadIdx.x; i < count; i += blockDim.x) sum += bytes[i * step];
  if (sum == 12345) __trap();
}
__global__ void add(char *bytes, int count, int step = 4) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) atomicAdd((int *)(bytes + i * step), 1);
}

inline char *cleared(void *bytes, size_t size) {
  cudaMemset(bytes, 0, size);
  cudaDeviceSynchronize();
  return (char *)bytes;
}
inline char *device(size_t size = 4096) { void *bytes; cudaMalloc(&bytes, size); return cleared(bytes, size); }
inline char *pinned(size_t size = 4096) { void *bytes; cudaMallocHost(&bytes, size); return cleared(bytes, size); }
inline char *managed(size_t size = 4096) { void *bytes; cudaMallocManaged(&bytes, size); return cleared(bytes, size); }

inline cudaStream_t blocking() { cudaStream_t stream; cudaStreamCreate(&stream); return stream; }
inline cudaEvent_t event() { cudaEvent_t made; cudaEventCreate(&made); return made; }

#define REQUIRE(condition) ((condition) || (printf("line %d\n", __LINE__), exit(9), 0))
