// One program for many tests, so that they share a build. The first argument chooses what it does.
// Tests find a line by the name after LINE.
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>

#include "helpers.cuh"

extern "C" int cufftCreate(void **handle);
// The name that CUDA's headers choose for the per-thread default stream.
extern "C" CUresult cuMemsetD32Async_ptsz(CUdeviceptr, unsigned, size_t, CUstream);

__managed__ int total;
int send = 1, recv = 2;  // which replace the functions of the C library

__global__ void add(int amount) { atomicAdd(&total, amount); }

template <int Offset>
__global__ void overrun(int *data) {
  put(data, threadIdx.x + Offset);  // LINE overrun
}

__global__ void spin(volatile int *flag) {
  printf("spinning\n");
  while (*flag == 0) flag[1] = flag[1] + 1;  // LINE spin
}

__global__ void increment(int *number) {
  ++*number;  // LINE registered
}

__global__ void copy_pair(long *to, long *from) { *to = *from; }
__global__ void branch_on(int *number) { if (*number > 5) *number = 0; }

__global__ void sample(cudaTextureObject_t texture, float *out) {
  *out = tex2Dgather<float4>(texture, 0, 0).x;  // LINE sample
}

struct Lifetime {
  int *pinned;
  Lifetime() { cudaMallocHost(&pinned, 4), *pinned = 0; }
  ~Lifetime() {
    int value = *pinned;
    if (value) printf("destructor: %d, %s\n", value, cudaGetErrorName(cudaFreeHost(pinned)));
  }
} lifetime;

void from_threads() {
  std::thread threads[4];
  for (auto &thread : threads)
    thread = std::thread([] {
      for (int i = 0; i < 5; ++i) add<<<1, 2>>>(1), cudaStreamSynchronize(cudaStreamPerThread);
      cudaSetDevice(99);
    });
  for (auto &thread : threads) thread.join();
  printf("total %d, %s\n", total, cudaGetErrorName(cudaGetLastError()));
  cudaMemset(lifetime.pinned, 1, 1);
}

void use_the_driver() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW), *function;
  ((decltype(&cuGetProcAddress))dlsym(library, "cuGetProcAddress_v2"))("cuDeviceGetAttribute", &function, 12000, 0, nullptr);
  int major;
  ((decltype(&cuDeviceGetAttribute))function)(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
  const char *name;
  cuGetErrorName(cuInit(1), &name);
  printf("%d %s\n", major, name);
}

void move_a_tensor_map(int *data) {
  alignas(64) CUtensorMap moved, fresh;
  cuuint64_t size = 16, stride = 64;
  cuuint32_t box = 4, step = 1;
  cuTensorMapEncodeTiled(&moved, CU_TENSOR_MAP_DATA_TYPE_INT32, 1, data, &size, &stride, &box, &step, {}, {}, {}, {});
  cuTensorMapEncodeTiled(&fresh, CU_TENSOR_MAP_DATA_TYPE_INT32, 1, data + 4, &size, &stride, &box, &step, {}, {}, {}, {});
  int aligned = cuTensorMapReplaceAddress(&moved, data + 4);
  int misaligned = cuTensorMapReplaceAddress(&moved, data + 1);  // LINE moved
  printf("%d %d %s\n", aligned, misaligned, memcmp(&moved, &fresh, sizeof moved) ? "different" : "same");
}

void fill_with_the_driver(int *data) {
  int seen[2];
  cuMemsetD32Async((CUdeviceptr)data, 0x89abcdef, 2, nullptr);
  cuMemsetD16Async((CUdeviceptr)data + 2, 0x1234, 2, nullptr);
  int misaligned = cuMemsetD32Async((CUdeviceptr)data + 2, 0, 1, nullptr);
  cudaMemcpy(seen, data, sizeof seen, cudaMemcpyDeviceToHost);
  printf("%x %x %d\n", seen[0], seen[1], misaligned);
}

void use_other_names(int *data) {
  cudaEvent_t event;
  float time;
  cudaEventCreate(&event), cudaEventRecord(event);
  cudaLaunchHostFunc(nullptr, [](void *) { puts("called"); }, nullptr);
  printf("%d %d\n", cuMemsetD32Async_ptsz((CUdeviceptr)data, 0, 1, nullptr), cudaEventElapsedTime(&time, event, event));
}

// What the real runtime answers depends on the bytes that the stray handle points to.
void copy_from_a_stray_array(int *data) {
  cudaMemcpy3DParms box = {(cudaArray_t)data, {}, {data, 8, 8, 1}, nullptr, {}, {data + 2, 8, 8, 1}, {4, 1, 1}};
  box.kind = cudaMemcpyDefault;
  puts(cudaGetErrorName(cudaMemcpy3D(&box)));
}

// Unwritten bytes reach memory that the host can touch, and the host then overwrites them.
void reuse_pinned_memory(int *data, bool by_kernel) {
  int *pinned;
  cudaMallocHost(&pinned, 8), cudaMemset(data, 0, 4);
  if (by_kernel) copy_pair<<<1, 1>>>((long *)pinned, (long *)data), cudaDeviceSynchronize();
  else cudaMemcpy(pinned, data, 8, cudaMemcpyDeviceToHost);
  pinned[1] = 1;
  cudaMemcpy(data, pinned, 8, cudaMemcpyHostToDevice);
  branch_on<<<1, 1>>>(data + 1);
}

int overflow_the_stack() { volatile char large[1 << 30]; return large[0] = 0; }  // LINE overflow

int main(int argc, char **argv) {
  std::string what = argv[1];
  int *data, number;
  void *handle;
  cudaGraph_t graph;
  cudaMalloc(&data, 128);
  printf("started\n");
  if (what == "echo" && scanf("%d", &number) == 1) {
    add<<<2, 3>>>(number);
    cudaDeviceSynchronize();
    printf("%d %s\n", total, argv[argc - 1]);
  }
  if (what == "status") return 7;
  if (what == "names") printf("%d %d\n", send, recv);
  if (what == "threads") from_threads();
  if (what == "driver") use_the_driver();
  if (what == "fill") fill_with_the_driver(data);
  if (what == "suffixes") use_other_names(data);
  if (what == "array") copy_from_a_stray_array(data);
  if (what == "unconfigured") cudaLaunchKernelExC(nullptr, (void *)add, nullptr);
  if (what == "occupancy") cudaOccupancyMaxActiveClusters(&number, add, nullptr);
  if (what == "copied" || what == "stored") reuse_pinned_memory(data, what == "stored");
  if (what == "moved") move_a_tensor_map(data);
  if (what == "overrun")
    for (int i = 0; i < 3; ++i) overrun<4><<<1, 32>>>(data);
  if (what == "dereference") return data[2];  // LINE dereference
  if (what == "member") cudaMalloc((void **)data + 1, 4);  // LINE member
  if (what == "overflow") return overflow_the_stack();
  if (what == "refused" || what == "checked")
    for (int i = 0; i < 3; ++i) add<<<1, 32, 50000>>>(1);  // LINE refused
  if (what == "checked") cudaGetLastError();
  if (what == "cufft") cufftCreate(&handle);        // LINE cufft
  if (what == "graph") cudaGraphCreate(&graph, 0);  // LINE graph
  if (what == "linked") cuMemRelease(0);            // LINE linked
  cudaGetDriverEntryPointByVersion("cuMemRelease", &handle, 12000, 0);
  if (what == "lookup") ((decltype(&cuMemRelease))handle)(0);  // LINE lookup
  if (what == "registered") cudaHostRegister(&number, 4, 0), increment<<<1, 1>>>(&number);
  if (what == "sample") sample<<<1, 1>>>(0, (float *)data);
  if (what == "fork" && fork() == 0) cudaFree(data);
  if (what == "fork") wait(nullptr);
  if (what == "spin" || what == "abort") {
    int child = fork();
    if (child == 0) pause();
    printf("%d %d\n", getpid(), child), fflush(stdout);
    if (what == "abort") abort();
    cudaMemset(data, 0, 8), spin<<<2, 1>>>(data);
  }
  if (what == "loop")
    for (volatile bool forever = true; forever;) {}  // LINE loop
  if (what == "layers") cudaMalloc(&data, 1 << 26), cudaMemset3D({data, 2, 1, 1}, 0, {1, 1, 1 << 25});  // LINE layers
  if (what == "timed") {
    cudaEvent_t event;
    float time;
    cudaEventCreate(&event), cudaEventRecord(event);
    for (int i = 0; i < 3; ++i) cudaEventElapsedTime(&time, event, event);
  }
  if (what == "managed") puts(cudaGetErrorName(cudaMallocManaged(&data, 99)));
  if (what == "large") puts(cudaGetErrorName(cudaMalloc(&data, 1ull << 46)));
}
