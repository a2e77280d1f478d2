#include <cstdio>

__device__ int parts[4], arrived;

// Each block stores its part, and the last one to arrive adds them up.
__global__ void total() {
  parts[blockIdx.x] = blockIdx.x + 1;
#ifdef FIXED
  __threadfence();
#endif
  if (atomicAdd(&arrived, 1) != gridDim.x - 1) return;
  __threadfence();
  printf("%d\n", parts[0] + parts[1] + parts[2] + parts[3]);
}

int main() {
  total<<<4, 1>>>();
  return cudaDeviceSynchronize();
}
