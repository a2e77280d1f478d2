// Managed memory. A line that is marked "uninitialized" gets that finding, and no other line does.
#include <unistd.h>

#include <cstring>

#include "common.cuh"

template <class T>
T *fresh(int count) { T *made; cudaMallocManaged(&made, count * sizeof(T)); return made; }

__device__ int sink[32];
#define USE(name) \
  template <class T> __global__ void name(const T *x, int count) { for (int i = threadIdx.x; i < count; i += 32) if (x[i] == 3) sink[threadIdx.x] = i; }
USE(written)
USE(never_written)  // uninitialized: allocation 1, from cudaMallocManaged
USE(last_is_missing)  // uninitialized: allocation 2, from cudaMallocManaged
USE(first_is_missing)  // uninitialized: (400,000 bytes)
USE(copied)  // uninitialized: allocation 3, from cudaMalloc

int main() {
  int *none = fresh<int>(8), *most = fresh<int>(2000), *copy = (int *)device(8000);
  never_written<<<1, 32>>>(none, 8);
  for (int i = 0; i < 1999; ++i) most[i] = 0;
  cudaMemcpy(copy, most, 8000, cudaMemcpyDefault);
  written<<<1, 32>>>(copy, 1999);
  copied<<<1, 32>>>(copy, 2000);
  last_is_missing<<<1, 32>>>(most, 2000);
  cudaDeviceSynchronize();
  most[1999] = 0;
  written<<<1, 32>>>(most, 2000);

  char *bytes = fresh<char>(5000);
  FILE *zeros = fopen("/dev/zero", "r");
  REQUIRE(read(fileno(zeros), bytes, 4000) == 4000);
  put<<<1, 32>>>(bytes + 4000, 500);
  cudaMemset(bytes + 4500, 0, 500);
  written<<<1, 32>>>(bytes, 5000);

  int *large = fresh<int>(100000);
  for (int part : {2, 4, 1, 3, 0}) {
    for (int i = !part; i < 20000; ++i) large[20000 * part + i] = i;
    written<<<1, 32>>>(large + 20000 * part + 1, 100);
    cudaDeviceSynchronize();
  }
  first_is_missing<<<1, 32>>>(large, 100);
  cudaDeviceSynchronize();
  large[0] = 0;
  written<<<1, 32>>>(large, 100000);

  // The host writes the very values that these held.
  int *many = fresh<int>(1 << 17), held = *many;
  memset(many, 0, 4 << 17);
  many[77] = held;
  written<<<1, 32>>>(many, 100);
  char *odd = fresh<char>(5);
  memset(odd, 0, 4);
  odd[4] = (char)held;
  written<<<1, 32>>>(odd, 5);
}
