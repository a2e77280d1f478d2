// Calls that fail. The argument chooses one, and whether the program can learn of its error.
#include <cuda.h>

#include <cstdio>
#include <cstring>

#include "include/thrust/probes.h"

#define CHECK(call)                                     \
  do {                                                  \
    cudaError_t status = (call);                        \
    if (status != cudaSuccess) printf("%d\n", status);  \
  } while (0)
#define SCENARIO(name) if (!strcmp(argv[1], name))

__global__ void fill(int *data) { data[threadIdx.x] = 1; }
__global__ void branch(int *data) { if (*data) *data = 0; }

int *data;
volatile int counter;

__attribute__((noinline)) cudaError_t clear() { return cudaMemset(data, 0, 256); }  // LINE clear
__attribute__((noinline)) static void count() { asm volatile("" ::: "memory"); }

int main(int, char **argv) {
  cudaMalloc(&data, 128);
  int host[64] = {};
  void *arguments[] = {&data};
  cudaLaunchConfig_t too_large = {1, 2048};

  SCENARIO("memset") for (counter = 0; counter < 3; counter = counter + 1) cudaMemset(data, 0, 256);  // LINE memset
  SCENARIO("copy") cudaMemcpy(host, data, sizeof host, cudaMemcpyDeviceToHost);                       // LINE copy
  SCENARIO("template") cudaFuncSetAttribute(fill, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20);  // LINE template
  SCENARIO("free") cudaFree(data + 1);                                                                // LINE free
  SCENARIO("driver") cuInit(1), cudaGetLastError();                                                   // LINE driver
  SCENARIO("wrapper") clear();  // LINE wrapper
  SCENARIO("cleared") cudaFree(host), clear_the_last_error(), cudaGetLastError();  // LINE cleared
  SCENARIO("replaced") {
    cudaFree(host);  // LINE replaced
    CHECK(cudaSetDevice(9));
    cudaGetLastError();
  }

  SCENARIO("if") if (cudaMalloc(&data, 1ull << 40) != cudaSuccess) puts("no room");
  SCENARIO("macro") CHECK(cudaMemset(data, 0, 256));
  SCENARIO("returned") CHECK(clear());
  SCENARIO("kept") {
    cudaError_t kept = cudaMemset(data, 0, 256);
    count();
    CHECK(kept);
  }
  SCENARIO("later") cudaMemset(data, 0, 256), fill<<<1, 1>>>(data), cudaPeekAtLastError();
  SCENARIO("library") try_what_may_fail();
  SCENARIO("checked launch") CHECK(cudaLaunchKernelEx(&too_large, fill, data));
  SCENARIO("fault") fill<<<1, 64>>>(data), cudaDeviceSynchronize(), cudaFree(data);

  SCENARIO("chevrons") fill<<<1, 2048>>>(data), cudaDeviceSynchronize();  // LINE chevrons
  SCENARIO("function") cudaLaunchKernel(fill, 1, 2048, arguments);        // LINE function
  SCENARIO("extended") cudaLaunchKernelEx(&too_large, fill, data);        // LINE extended
  SCENARIO("cause") fill<<<1, 2048>>>(data), branch<<<1, 1>>>(data);
  puts("done");
}
