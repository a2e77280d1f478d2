// Transposes a square matrix, whose size is a multiple of 32, through shared memory.
#include <cuda_runtime.h>

__global__ void transpose_tiles(const float *in, float *out, int size) {
  __shared__ float tile[32][33];
  int x = threadIdx.x, y = threadIdx.y, left = 32 * blockIdx.x, top = 32 * blockIdx.y;
  tile[y][x] = in[(top + y) * size + left + x];
#ifndef BROKEN
  __syncthreads();
#endif
  out[(left + y) * size + top + x] = tile[x][y];
}

void transpose(const float *in, float *out, int size) {
  transpose_tiles<<<dim3(size / 32, size / 32), dim3(32, 32)>>>(in, out, size);
}
