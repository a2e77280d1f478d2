// Prints the runtime's answers to edge cases. It runs unchanged on an sm_90 GPU and under fragprobe.
// The argument chooses a group, since an error of a kernel ruins its process.
#include <cooperative_groups.h>
#include <cuda.h>

#include <cassert>
#include <cstdio>
#include <cstring>
#include <string>

#define SHOW(value) printf("%s = %lld\n", #value, (long long)(value))
// The call's own status, and then the last error.
#define TRY(...)                                                                               \
  do {                                                                                         \
    cudaError_t status = (__VA_ARGS__);                                                        \
    printf("%s -> %s, %d\n", #__VA_ARGS__, cudaGetErrorName(status), (int)cudaGetLastError()); \
  } while (0)
#define LAUNCH(...) (__VA_ARGS__, printf("%s -> %s\n", #__VA_ARGS__, cudaGetErrorName(cudaGetLastError())))

__device__ int numbers[4] = {1, 2, 3, 4};
__constant__ int constant = 7;
__managed__ int managed_variable = 5;

__global__ void empty() {}
__global__ void store(int *to, int value) { *to = value; }
__global__ void say(int number) { printf("device %d\n", number); }
__global__ void fail_assertion(int zero) { assert(zero); }
__global__ void trap() { __trap(); }
__global__ void breakpoint() { __brkpt(); }
__global__ void __launch_bounds__(128) bounded() {}
__global__ void __cluster_dims__(2) paired() {}
__global__ void with_shared(int *out) {
  __shared__ int tile[1024];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) *out = tile[*out % 32] * constant;
}
__global__ void __maxnreg__(96) hungry(volatile float *data) {
  if (!data) return;
  float held[128];
#pragma unroll
  for (int i = 0; i < 128; ++i) held[i] = data[i];
#pragma unroll
  for (int i = 0; i < 128; ++i) data[i] = held[127 - i];
}
__global__ void meet(int *counts) {
  if (threadIdx.x == 0) atomicAdd(counts, 1);
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) atomicMin(counts + 1, counts[0]);
}

cudaLaunchAttribute cluster_attribute;
cudaLaunchConfig_t clusters(dim3 grid, dim3 cluster) {
  cluster_attribute.id = cudaLaunchAttributeClusterDimension;
  cluster_attribute.val.clusterDim = {cluster.x, cluster.y, cluster.z};
  return {grid, 32, 0, nullptr, &cluster_attribute, 1};
}
cudaError_t launch_clusters(void (*kernel)(), dim3 grid, dim3 cluster) {
  cudaLaunchConfig_t config = clusters(grid, cluster);
  return cudaLaunchKernelEx(&config, kernel);
}

void launches() {
  int *counts;
  cudaMallocManaged(&counts, 8);
  counts[0] = 0;
  LAUNCH(empty<<<0, 32>>>());
  LAUNCH(empty<<<1, 0>>>());
  LAUNCH(empty<<<1, 1024>>>());
  LAUNCH(empty<<<1, 1025>>>());
  LAUNCH(empty<<<1, dim3(32, 33)>>>());
  LAUNCH(empty<<<1, dim3(1, 1, 65)>>>());
  LAUNCH(empty<<<dim3(1, 65536), 1>>>());
  LAUNCH(empty<<<1u << 31, 1>>>());
  LAUNCH(bounded<<<1, 128>>>());
  LAUNCH(bounded<<<1, dim3(8, 16)>>>());
  LAUNCH(bounded<<<1, 129>>>());
  LAUNCH(hungry<<<1, 640>>>(nullptr));
  LAUNCH(hungry<<<1, 641>>>(nullptr));
  LAUNCH(empty<<<1, 32, 49152>>>());
  LAUNCH(empty<<<1, 32, 49153>>>());
  LAUNCH(with_shared<<<1, 32, 45056>>>(counts));
  LAUNCH(with_shared<<<1, 32, 45057>>>(counts));
  TRY(cudaFuncSetAttribute(with_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 228353));
  TRY(cudaFuncSetAttribute(with_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, -1));
  TRY(cudaFuncSetAttribute(with_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 228352));
  LAUNCH(with_shared<<<1, 32, 228352>>>(counts));
  LAUNCH(with_shared<<<1, 32, 228353>>>(counts));
  TRY(cudaFuncSetAttribute(with_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024));
  LAUNCH(with_shared<<<1, 32, 1025>>>(counts));
  TRY(cudaFuncSetAttribute(empty, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
  TRY(cudaFuncSetAttribute(empty, (cudaFuncAttribute)3, 1));
  TRY(cudaFuncSetAttribute((void *)puts, cudaFuncAttributeMaxDynamicSharedMemorySize, 1));
  TRY(cudaLaunchKernel((void *)puts, 1, 1, nullptr, 0, nullptr));
  TRY(cudaLaunchKernel((void *)nullptr, 1, 1, nullptr, 0, nullptr));
  TRY(cudaLaunchKernel((void *)empty, 1, 1025, nullptr, 0, nullptr));

  LAUNCH(paired<<<4, 32>>>());
  LAUNCH(paired<<<3, 32>>>());
  TRY(launch_clusters(paired, 4, 2));
  TRY(launch_clusters(paired, 4, 4));
  TRY(launch_clusters(empty, 8, 8));
  TRY(launch_clusters(empty, 6, 3));
  TRY(launch_clusters(empty, 6, 4));
  TRY(launch_clusters(empty, 4, dim3(0, 0, 0)));
  TRY(launch_clusters(empty, 4, dim3(2, 0, 1)));
  TRY(launch_clusters(empty, 16, 16));
  TRY(cudaFuncSetAttribute(empty, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  TRY(launch_clusters(empty, 16, 16));
  TRY(launch_clusters(empty, 32, 32));
  TRY(cudaFuncSetAttribute(paired, cudaFuncAttributeRequiredClusterWidth, 4));

  cudaDeviceSynchronize();
  counts[0] = 0, counts[1] = 1000;
  void *arguments[] = {&counts};
  TRY(cudaLaunchCooperativeKernel((void *)meet, 100000, 256, arguments));
  TRY(cudaLaunchCooperativeKernel((void *)meet, 70, 256, arguments));
  TRY(cudaDeviceSynchronize());
  SHOW(counts[1]);

  empty<<<0, 1>>>();  // the last error outlasts calls that succeed, and only one that fails replaces it
  SHOW(cudaDeviceSynchronize());
  empty<<<1, 1>>>();
  SHOW(cudaPeekAtLastError());
  SHOW(cudaSetDevice(99));
  SHOW(cudaGetLastError());
  SHOW(cudaGetLastError());
}

void attributes_of(const char *name, const void *kernel) {
  cudaFuncAttributes a;
  cudaFuncGetAttributes(&a, kernel);
  printf("%s: shared %zu + %d, constant %zu, threads %d, versions %d %d, carveout %d, cluster %d: %d %d %d\n", name,
         a.sharedSizeBytes, a.maxDynamicSharedSizeBytes, a.constSizeBytes, a.maxThreadsPerBlock, a.ptxVersion,
         a.binaryVersion, a.preferredShmemCarveout, a.clusterDimMustBeSet, a.requiredClusterWidth,
         a.requiredClusterHeight, a.requiredClusterDepth);
  for (size_t shared : {0, 10000, 45056, 45057, 60000}) {
    printf("  blocks with %zu bytes:", shared);
    for (int threads : {0, 1, 33, 96, 128, 256, 640, 672, 1024, 1025}) {
      int blocks = -1;
      cudaError_t status = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared);
      printf(" %d", status ? -status : blocks);
    }
    printf("\n");
  }
  printf("  bytes available:");
  for (int blocks : {1, 5, 7, 16, 17}) {
    size_t bytes = 0;
    cudaError_t status = cudaOccupancyAvailableDynamicSMemPerBlock(&bytes, kernel, blocks, 128);
    printf(" %d", status ? -status : (int)bytes);
  }
  printf("\n");
  cudaGetLastError();
}

void properties() {
  cudaDeviceProp p;
  TRY(cudaGetDeviceProperties(&p, 99));
  TRY(cudaGetDeviceProperties(&p, 0));
  SHOW(p.major), SHOW(p.minor), SHOW(p.warpSize), SHOW(p.maxThreadsPerBlock), SHOW(p.maxThreadsDim[2]);
  SHOW(p.maxGridSize[0]), SHOW(p.maxGridSize[1]), SHOW(p.sharedMemPerBlock), SHOW(p.sharedMemPerBlockOptin);
  SHOW(p.sharedMemPerMultiprocessor), SHOW(p.reservedSharedMemPerBlock), SHOW(p.regsPerBlock);
  SHOW(p.maxThreadsPerMultiProcessor), SHOW(p.maxBlocksPerMultiProcessor), SHOW(p.totalConstMem), SHOW(p.memPitch);
  SHOW(p.clusterLaunch), SHOW(p.cooperativeLaunch), SHOW(p.managedMemory), SHOW(p.multiProcessorCount);
  int value, threads;
  for (int attribute : {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12,  14,  16,  18,  19,  20,  39,
                        41, 51, 75, 76, 78, 81, 82, 83, 89, 95, 97, 99, 106, 111, 115, 120, 127, 9999}) {
    cudaError_t status = cudaDeviceGetAttribute(&value, (cudaDeviceAttr)attribute, 0);
    printf("attribute %d = %d\n", attribute, status ? -status : value);
  }
  cudaGetLastError();
  TRY(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 99));
  TRY(cudaSetDevice(-1));
  TRY(cudaGetDevice(nullptr));
  for (int limit : {0, 2, 3, 4, 5, 99}) {
    size_t size;
    cudaError_t status = cudaDeviceGetLimit(&size, (cudaLimit)limit);
    printf("limit %d = %d\n", limit, status ? -status : (int)size);
  }
  unsigned flags;
  SHOW((cudaGetDeviceFlags(&flags), flags));

  attributes_of("empty", (void *)empty);
  attributes_of("bounded", (void *)bounded);
  attributes_of("hungry", (void *)hungry);
  attributes_of("with_shared", (void *)with_shared);
  cudaFuncSetAttribute(with_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 200000);
  attributes_of("with_shared, allowed more", (void *)with_shared);
  cudaFuncAttributes a;
  cudaFuncGetAttributes(&a, paired);
  SHOW(a.clusterDimMustBeSet), SHOW(a.requiredClusterWidth), SHOW(a.requiredClusterHeight);
  SHOW((cudaFuncGetAttributes(&a, hungry), a.numRegs));
  SHOW((cudaOccupancyMaxPotentialBlockSize(&value, &threads, hungry), threads));
  cudaLaunchConfig_t config = clusters(16, 2);
  SHOW((cudaOccupancyMaxPotentialClusterSize(&value, empty, &config), value));
  SHOW((cudaOccupancyMaxActiveClusters(&value, empty, &config), value > 0));

  for (int code : {0,   1,   2,   3,   4,   9,   12,  13,  17,  21,  52,  98,  100, 101, 209, 215,
                   400, 600, 700, 701, 702, 710, 712, 713, 715, 716, 719, 720, 801, 912, 999, 12345})
    printf("%d %s: %s\n", code, cudaGetErrorName((cudaError_t)code), cudaGetErrorString((cudaError_t)code));
  void *function;
  cudaDriverEntryPointQueryResult found;
  TRY(cudaGetDriverEntryPointByVersion("cuNoSuchFunction", &function, 12000, 0, &found));
  SHOW(found), SHOW(function);
  TRY(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, 0, &found));
  void *data;
  cudaMalloc(&data, 4096);
  alignas(128) CUtensorMap map;
  for (cuuint64_t stride : {64, 72}) {
    cuuint64_t sizes[] = {16, 16};
    cuuint32_t box[] = {16, 8}, steps[] = {1, 1};
    SHOW(((decltype(&cuTensorMapEncodeTiled))function)(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, data, sizes, &stride,
                                                       box, steps, {}, {}, {}, {}));
  }
  SHOW(cudaGetLastError());
}

// Each line has the status, and whether the map is then the old one or the same as a new one.
void moved_maps() {
  void *encode, *replace;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, 0);
  cudaGetDriverEntryPointByVersion("cuTensorMapReplaceAddress", &replace, 12000, 0);
  const auto move_to = (decltype(&cuTensorMapReplaceAddress))replace;
  char *data;
  cudaMalloc(&data, 4096);
  alignas(128) static char host[256];
  auto encode_at = [&](void *map, char *address, CUtensorMapInterleave interleave = {}) {
    cuuint64_t sizes[] = {8, 4, 4}, strides[] = {32, 128};
    cuuint32_t box[] = {8, 2, 2}, steps[] = {1, 1, 1};
    return ((decltype(&cuTensorMapEncodeTiled))encode)((CUtensorMap *)map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 3, address, sizes,
                                                       strides, box, steps, interleave, CU_TENSOR_MAP_SWIZZLE_32B, {}, {});
  };
  for (auto interleave : {CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_INTERLEAVE_32B})
    for (char *address : {data + 32, data + 16, data + 8, host, (char *)0, (char *)(1ul << 56), (char *)(1ul << 57)}) {
      alignas(128) CUtensorMap old = {}, moved = {}, fresh = {};
      encode_at(&old, data, interleave), encode_at(&moved, data, interleave), encode_at(&fresh, address, interleave);
      int status = move_to(&moved, address);
      printf("%d %d %d\n", status, !memcmp(&moved, &old, sizeof old), !memcmp(&moved, &fresh, sizeof fresh));
    }
  SHOW(move_to((CUtensorMap *)host, data));
  SHOW(move_to((CUtensorMap *)(host + 16), data));
  SHOW(encode_at(host + 64, data)), SHOW(encode_at(host + 32, data));
}

void describe(const char *name, const void *pointer) {
  cudaPointerAttributes a;
  cudaError_t status = cudaPointerGetAttributes(&a, pointer);
  printf("%s: status %d, type %d, device %d, on device %d, on host %d\n", name, status, a.type, a.device,
         a.devicePointer == pointer, a.hostPointer == pointer);
}

void memory() {
  static char host[4096], other[4096];
  char *device, *second, *managed, *pinned, *pointer = host;
  size_t pitch;
  cudaMalloc(&device, 1024), cudaMalloc(&second, 1024), cudaMallocManaged(&managed, 1024), cudaMallocHost(&pinned, 1024);
  TRY(cudaMalloc(&pointer, 0));
  SHOW(pointer);
  pointer = host;
  TRY(cudaMalloc(&pointer, 1ull << 50));
  SHOW(pointer == nullptr);
  TRY(cudaMalloc(&pointer, ~0ull));
  TRY(cudaMalloc((void **)nullptr, 8));
  TRY(cudaMallocManaged(&pointer, 0));
  TRY(cudaMallocManaged(&pointer, 8, 0));
  TRY(cudaMallocHost(&pointer, 0));
  TRY(cudaHostAlloc(&pointer, 8, 64));
  for (size_t width : {0, 1, 512, 513}) SHOW((cudaMallocPitch(&pointer, &pitch, width, 3), pitch));
  SHOW((size_t)device % 256);
  describe("device", device + 1), describe("managed", managed), describe("pinned", pinned), describe("host", host);
  describe("managed variable", &managed_variable);

  TRY(cudaMemcpy(device, host, 1024, cudaMemcpyHostToDevice));
  TRY(cudaMemcpy(device, host, 1025, cudaMemcpyHostToDevice));
  TRY(cudaMemcpy(host, device + 1, 1024, cudaMemcpyDeviceToHost));
  TRY(cudaMemcpy(nullptr, host, 8, cudaMemcpyHostToDevice));
  TRY(cudaMemcpy(device, nullptr, 8, cudaMemcpyHostToDevice));
  TRY(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  TRY(cudaMemcpy(device, host, 8, (cudaMemcpyKind)7));
  TRY(cudaMemcpy2D(device, 16, host, 32, 17, 2, cudaMemcpyHostToDevice));
  TRY(cudaMemcpy2D(device, 16, host, 32, 17, 1, cudaMemcpyHostToDevice));
  TRY(cudaMemcpy2D(device, 512, host, 32, 16, 3, cudaMemcpyHostToDevice));
  TRY(cudaMemset(device, 1, 1025));
  TRY(cudaMemset(host, 1, 8));
  TRY(cudaMemset(pinned, 1, 8));
  TRY(cudaMemset(nullptr, 1, 0));
  TRY(cudaMemset2D(device, 16, 1, 17, 2));

  for (int i = 0; i < 256; ++i) host[i] = i;
  cudaMemset(device, 0x163, 1024);
  cudaMemcpy3DParms box = {};
  box.srcPtr = {host, 8, 8, 4}, box.srcPos = {1, 1, 1}, box.dstPtr = {device, 4, 4, 3}, box.dstPos = {1, 0, 0};
  box.extent = {2, 2, 2}, box.kind = cudaMemcpyDefault;
  TRY(cudaMemcpy3D(&box));
  TRY(cudaMemset2D(device, 8, 0, 1, 3));
  TRY(cudaMemcpy2D(other, 3, device, 4, 3, 6, cudaMemcpyDeviceToHost));
  for (int i = 0; i < 18; ++i) printf("%d%c", other[i], i < 17 ? ' ' : '\n');

  int values[5] = {};
  TRY(cudaMemcpyFromSymbol(values, numbers, 8, 8));
  SHOW(values[1]);
  TRY(cudaMemcpyFromSymbol(values, numbers, 20));
  TRY(cudaMemcpyToSymbol(numbers, values, 8, 12));
  TRY(cudaMemcpyToSymbol(numbers, values, 8, 0, cudaMemcpyDeviceToHost));
  TRY(cudaMemcpyToSymbol(host, values, 4));
  TRY(cudaMemcpyToSymbol(managed_variable, values, 4));
  SHOW(managed_variable);
  SHOW((cudaGetSymbolSize(&pitch, numbers), pitch));
  TRY(cudaGetSymbolAddress((void **)&pointer, numbers));
  TRY(cudaFree(pointer));

  TRY(cudaHostGetDevicePointer(&pointer, pinned, 0));
  TRY(cudaHostGetDevicePointer(&pointer, host, 0));
  TRY(cudaHostRegister(host, 4096, 0));
  TRY(cudaHostRegister(host, 4096, 0));
  TRY(cudaHostUnregister(host));
  TRY(cudaHostUnregister(host));
  TRY(cudaFree(nullptr));
  TRY(cudaFree(host));
  TRY(cudaFree(device + 8));
  TRY(cudaFree(pinned));
  TRY(cudaFreeHost(device));
  TRY(cudaFreeHost(host));
  TRY(cudaFreeHost(pinned));
  TRY(cudaFree(managed));
  TRY(cudaFree(second));
  TRY(cudaFree(second));
  TRY(cudaMemcpy(second, host, 8, cudaMemcpyHostToDevice));
  TRY(cudaFreeAsync(device, nullptr));
  TRY(cudaMallocAsync(&pointer, 64, nullptr));
  TRY(cudaFree(pointer));

  cudaMemcpyToSymbol(numbers, values, 16);
  cudaMalloc(&device, 8);
  TRY(cudaDeviceReset());
  TRY(cudaFree(device));
  SHOW((cudaMemcpyFromSymbol(values, numbers, 16), values[0]));
}

void directions() {
  static char host[8], other[8];
  char *device, *second, *managed, *pinned;
  cudaMalloc(&device, 8), cudaMalloc(&second, 8), cudaMallocManaged(&managed, 16), cudaMallocHost(&pinned, 16);
  const char *names[] = {"host", "pinned", "managed", "device"};
  char *targets[] = {host, pinned, managed, device}, *sources[] = {other, pinned + 8, managed + 8, second};
  for (int to = 0; to < 4; ++to)
    for (int from = 0; from < 4; ++from) {
      printf("%s to %s, by each cudaMemcpyKind:", names[from], names[to]);
      for (int kind = 0; kind < 5; ++kind) printf(" %d", cudaMemcpy(targets[to], sources[from], 8, (cudaMemcpyKind)kind));
      printf("\n");
    }
}

// Copies and fills of boxes. Each prints its status, and each line ends with a hash of all that was written.
void boxes() {
  static unsigned char host[1024];
  unsigned char *device;
  cudaMallocManaged(&device, sizeof host);
  for (int i = 0; i < sizeof host; ++i) host[i] = i % 251;
  auto for_each_extent = [&](auto write) {
    unsigned hash = 0;
    for (size_t width : {4, 9})
      for (size_t height : {1, 2, 5})
        for (size_t depth : {1, 2}) {
          memset(device, 0, sizeof host);
          printf(" %d", write(cudaExtent{width, height, depth}));
          cudaDeviceSynchronize();
          for (int i = 0; i < sizeof host; ++i) hash = hash * 31 + device[i];
        }
    printf(", %08x\n", hash);
  };
  auto copy = [](cudaPitchedPtr to, cudaPos to_corner, cudaPitchedPtr from, cudaPos from_corner, cudaExtent extent) {
    cudaMemcpy3DParms box = {nullptr, from_corner, from, nullptr, to_corner, to, extent, cudaMemcpyDefault};
    return cudaMemcpy3D(&box);
  };
  for (size_t pitch : {0, 8})
    for (size_t rows : {0, 4}) {
      printf("pitch %zu, %zu rows\n", pitch, rows);
      const cudaPitchedPtr from = {host, pitch, 0, rows}, to = {device, pitch, 0, rows};
      for (cudaPos at : {cudaPos{0, 0, 0}, cudaPos{4, 2, 1}, cudaPos{5, 0, 0}, cudaPos{0, 3, 0}, cudaPos{0, 5, 1}}) {
        printf("from %zu,%zu,%zu:", at.x, at.y, at.z);
        for_each_extent([&](cudaExtent extent) { return copy({device, 16, 0, 8}, {}, from, at, extent); });
        printf("to %zu,%zu,%zu:", at.x, at.y, at.z);
        for_each_extent([&](cudaExtent extent) { return copy(to, at, {host, 16, 0, 8}, {}, extent); });
      }
      printf("from outside a row:");
      for_each_extent([&](cudaExtent extent) { return copy(to, {}, {host, 16, 0, 8}, {13, 0, 0}, extent); });
      printf("to outside a row:");
      for_each_extent([&](cudaExtent extent) { return copy({device, 16, 0, 8}, {13, 0, 0}, from, {}, extent); });
      printf("cudaMemcpy2D:");
      for_each_extent([&](cudaExtent e) { return cudaMemcpy2D(device, pitch, host, 16, e.width, e.height, cudaMemcpyDefault); });
      printf("cudaMemset2D:");
      for_each_extent([&](cudaExtent e) { return cudaMemset2D(device, pitch, 3, e.width, e.height); });
      printf("cudaMemset3D:");
      for_each_extent([&](cudaExtent extent) { return cudaMemset3D(to, 3, extent); });
    }
}

// Boxes that step backwards, have many rows, or leave their memory. A hash of both memories follows each.
void far_boxes() {
  constexpr size_t SIZE = 1 << 18, BACK = ~size_t{7}, LAST = ~size_t{0};
  static unsigned char host[SIZE], copy[SIZE];
  unsigned char *device;
  cudaMalloc(&device, SIZE);
  auto hash_and_reset = [&] {
    unsigned hash = 0;
    cudaMemcpy(copy, device, SIZE, cudaMemcpyDefault);
    for (size_t i = 0; i < SIZE; ++i) hash = (hash * 31 + host[i]) * 31 + copy[i], host[i] = i % 251, copy[i] = i % 241;
    cudaMemcpy(device, copy, SIZE, cudaMemcpyDefault);
    return hash;
  };
  hash_and_reset();
  const cudaMemcpyKind ANY = cudaMemcpyDefault;
  auto copy_layer = [&](unsigned char *to, size_t to_z, unsigned char *from, size_t from_z,
                        cudaMemcpyKind kind = cudaMemcpyDefault) {
    cudaMemcpy3DParms box = {nullptr, {0, 0, from_z}, {from, 8, 8, 4}, nullptr, {0, 0, to_z}, {to, 8, 8, 4}, {8, 4, 1}, kind};
    return cudaMemcpy3D(&box);
  };
#define TRY_AND_HASH(...) TRY(__VA_ARGS__); printf("%08x\n", hash_and_reset())
  TRY_AND_HASH(cudaMemcpy2D(device, 8, host + 1024, BACK, 6, 16, ANY));
  TRY_AND_HASH(cudaMemcpy2D(host + 1024, BACK, device, 8, 6, 16, ANY));
  TRY_AND_HASH(cudaMemcpy2D(device + 1024, BACK, host, 8, 6, 16, ANY));
  TRY_AND_HASH(cudaMemcpy2D(host, 8, device + 1024, BACK, 6, 16, ANY));
  TRY_AND_HASH(cudaMemcpy2D(device, 8, device + 1024, BACK, 6, 16, ANY));
  TRY_AND_HASH(cudaMemset2D(device + 1024, BACK, 1, 6, 16));
  TRY_AND_HASH(cudaMemcpy2D(device, 5, host, 8, 3, 30000, ANY));
  TRY_AND_HASH(cudaMemcpy2D(host, 5, device, 8, 3, 30000, ANY));
  TRY_AND_HASH(cudaMemcpy2D(device, 80000, host, 70001, 70000, 3, ANY));
  TRY_AND_HASH(cudaMemset2D(device, 5, 1, 3, 30000));
  TRY_AND_HASH(copy_layer(device + 1024, LAST, host, 0));
  TRY_AND_HASH(copy_layer(device, 0, host + 1024, LAST));
  TRY_AND_HASH(copy_layer(host + 1024, LAST, device, 0));
  TRY_AND_HASH(copy_layer(device, LAST, host, 0));
  TRY_AND_HASH(copy_layer(device, 1ul << 40, host, 0));
  TRY_AND_HASH(copy_layer(device - 32, 1, host, 0, cudaMemcpyHostToDevice));
  TRY_AND_HASH(copy_layer(device + SIZE, LAST, host, 0, cudaMemcpyHostToDevice));
  TRY_AND_HASH(cudaMemset2D(device + 1024, LAST, 1, 8, 2));
  TRY_AND_HASH(cudaMemcpy2D(host, 8, device + 1024, LAST, 8, 2, ANY));
  cudaHostRegister(host + 4096, 4096, 0);
  TRY_AND_HASH(copy_layer(host + 4096, 128, device, 0));
  TRY_AND_HASH(copy_layer(host + 16, 255, device, 0));
  TRY_AND_HASH(copy_layer(host, 128, device, 0, cudaMemcpyDeviceToDevice));
  TRY_AND_HASH(cudaMemcpy2D(host + 4096, 1024, device, 8, 4, 4, cudaMemcpyDeviceToDevice));
  TRY_AND_HASH(cudaMemcpy2D(host + 4096, 1024, device, 8, 4, 5, cudaMemcpyDeviceToDevice));
  TRY_AND_HASH(cudaMemcpy(device, host + 4096, 4097, ANY));
  TRY_AND_HASH(cudaMemcpy(device, host + 4095, 4098, ANY));
}

void odd_arguments() {
  static int host[3];
  int *device;
  cudaMalloc(&device, 64);
  cudaMemcpy3DParms box = {};
  box.kind = (cudaMemcpyKind)7;
  TRY(cudaMemcpy3D(&box));
  box.extent = {4, 1, 1};
  TRY(cudaMemcpy3D(&box));
  box.kind = cudaMemcpyDefault, box.dstPtr = {device, 8, 8, 4};
  TRY(cudaMemcpy3D(&box));
  TRY(cudaMemcpy3D(nullptr));
  TRY(cudaMemcpy(device, host, 0, (cudaMemcpyKind)7));
  TRY(cudaMemcpy2D(device, 8, host, 8, 4, 0, (cudaMemcpyKind)7));
  TRY(cudaMemcpy2D(device, 8, nullptr, 8, 9, 2, cudaMemcpyDefault));
  TRY(cudaMemset3D({nullptr, 0, 0, 0}, 1, {0, 1, 1}));

  cudaPitchedPtr array = {nullptr, 7, 7, 7};
  TRY(cudaMalloc3D(nullptr, {1, 1, 1}));
  TRY(cudaMalloc3D(&array, {1, 1ul << 32, 2}));
  SHOW(array.xsize);
  TRY(cudaMalloc3D(&array, {1, 1ul << 32, 1ul << 32}));
  SHOW(array.ptr), SHOW(array.pitch), SHOW(array.xsize), SHOW(array.ysize);
  TRY(cudaLaunchHostFunc(nullptr, nullptr, nullptr));
  TRY(cudaStreamAddCallback(nullptr, nullptr, nullptr, 0));

  cudaHostRegister(host, 8, 0);
  TRY(cudaMemset(host, 1, 8));
  TRY(cudaMemset(host, 2, 12));
  cudaDeviceSynchronize();
  SHOW(host[1]), SHOW(host[2]);
}

void streams() {
  cudaStream_t stream;
  cudaEvent_t start, end, untimed;
  int least, greatest;
  float time;
  cudaDeviceGetStreamPriorityRange(&least, &greatest);
  SHOW(least), SHOW(greatest);
  TRY(cudaStreamCreateWithFlags(&stream, 8));
  TRY(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -100));
  SHOW((cudaStreamGetPriority(stream, &least), least));
  TRY(cudaStreamDestroy(nullptr));
  TRY(cudaStreamSynchronize(cudaStreamPerThread));
  TRY(cudaEventCreateWithFlags(&start, 64));
  cudaEventCreate(&start), cudaEventCreate(&end), cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
  TRY(cudaEventQuery(start));
  TRY(cudaStreamWaitEvent(stream, start));
  TRY(cudaEventElapsedTime(&time, start, end));
  TRY(cudaEventRecord(nullptr));
  cudaEventRecord(start, stream), cudaEventRecord(untimed, stream);
  cudaLaunchHostFunc(stream, [](void *text) { puts((char *)text); }, (void *)"host function");
  cudaEventRecord(end, stream);
  TRY(cudaEventSynchronize(end));
  TRY(cudaEventElapsedTime(&time, start, untimed));
  TRY(cudaEventElapsedTime(&time, start, end));
  TRY(cudaStreamDestroy(stream));
}

void printing() {
  int *device, value;
  cudaMalloc(&device, 4);
  puts("before 1"), say<<<1, 1>>>(1), puts("after 1");
  cudaDeviceSynchronize(), puts("synchronized");
  say<<<1, 1>>>(2), puts("after 2");
  cudaMemcpy(&value, device, 4, cudaMemcpyDeviceToHost), puts("copied");
  say<<<1, 1>>>(3), say<<<1, 1>>>(4), puts("after 4");
  cudaStreamSynchronize(nullptr), puts("stream synchronized");
  say<<<1, 1>>>(5), puts("after 5");
  cudaFree(device), puts("freed");
  say<<<1, 1>>>(6), puts("after 6");
  cudaDeviceReset(), puts("reset");
  say<<<1, 1>>>(7), puts("after 7, with no wait");
}

void fault(std::string kind) {
  int *device, value;
  cudaStream_t stream;
  cudaMalloc(&device, 16);
  if (kind == "null") store<<<1, 1>>>(nullptr, 1);
  if (kind == "misaligned") store<<<1, 1>>>((int *)((char *)device + 2), 1);
  if (kind == "assert") fail_assertion<<<1, 1>>>(0);
  if (kind == "trap") trap<<<1, 1>>>();
  if (kind == "breakpoint") breakpoint<<<1, 1>>>();
  if (kind == "uncooperative") cudaMemset(device, 0, 16), meet<<<2, 1>>>(device);
  SHOW(cudaGetLastError());
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaGetLastError());
  SHOW(cudaGetLastError());
  SHOW(cudaPeekAtLastError());
  if (kind != "null") return;
  LAUNCH(empty<<<1, 1>>>());
  TRY(cudaMemcpy(&value, device, 4, cudaMemcpyDeviceToHost));
  TRY(cudaMemset(device, 0, 4));
  TRY(cudaStreamCreate(&stream));
  TRY(cudaFree(device));
  TRY(cudaMalloc(&device, 4));
  TRY(cudaGetDevice(&value));
  TRY(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 0));
  TRY(cudaDeviceReset());
  TRY(cudaMalloc(&device, 4));
}

int main(int, char **argv) {
  std::string group = argv[1];
  if (group != "printing") setlinebuf(stdout);
  if (group == "launches") launches();
  else if (group == "properties") properties();
  else if (group == "moved_maps") moved_maps();
  else if (group == "memory") memory();
  else if (group == "directions") directions();
  else if (group == "boxes") boxes();
  else if (group == "far_boxes") far_boxes();
  else if (group == "odd_arguments") odd_arguments();
  else if (group == "streams") streams();
  else if (group == "printing") printing();
  else fault(group);
}
