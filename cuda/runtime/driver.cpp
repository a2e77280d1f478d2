// The few driver functions that programs of the runtime also use, whether they link them or look them up.
#include <cuda.h>
#include <string.h>

#include "channel.h"

#define FORWARD_DRIVER(...) (CUresult) FORWARD(__VA_ARGS__)

extern "C" {

CUresult cuInit(unsigned flags) { return FORWARD_DRIVER(flags); }
CUresult cuDriverGetVersion(int *version) { return FORWARD_DRIVER(version); }
CUresult cuDeviceGetCount(int *count) { return FORWARD_DRIVER(count); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return FORWARD_DRIVER(device, ordinal); }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  return FORWARD_DRIVER(value, attribute, device);
}

CUresult cuGetErrorName(CUresult error, const char **name) {
  static char names[1000][64];
  *name = (unsigned)error < 1000 ? names[error] : nullptr;
  CUresult status = FORWARD_DRIVER(*name, sizeof names[0], (int)error);
  if (status != CUDA_SUCCESS) *name = nullptr;
  return status;
}
CUresult cuGetErrorString(CUresult error, const char **description) {
  CUresult status = cuGetErrorName(error, description);
  if (status == CUDA_SUCCESS) *description = cudaGetErrorString((cudaError_t)error);
  return status;
}

// CUTLASS fills its workspaces with these.
#define FILL(bits, type)                                                                       \
  CUresult cuMemsetD##bits##Async(CUdeviceptr to, type value, size_t count, CUstream stream) { \
    return (CUresult)call("cuMemset", {to, (unsigned)value, sizeof value, count, stream});     \
  }
FILL(8, unsigned char)
FILL(16, unsigned short)
FILL(32, unsigned)

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *element_strides, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill) {
  return FORWARD_DRIVER(map, type, rank, address, sizes, strides, box, element_strides, interleave, swizzle, promotion,
                        fill);
}
CUresult cuTensorMapReplaceAddress(CUtensorMap *map, void *address) { return FORWARD_DRIVER(map, address); }
}

// Null if the driver has no such function. One that only we lack ends the program.
static void *find_driver_function(const char *name) {
#define ENTRY(function) {#function, (void *)function}
  const struct {
    const char *name;
    void *function;
  } table[] = {
      ENTRY(cuInit),
      ENTRY(cuDriverGetVersion),
      ENTRY(cuDeviceGetCount),
      ENTRY(cuDeviceGet),
      ENTRY(cuDeviceGetAttribute),
      ENTRY(cuGetErrorName),
      ENTRY(cuGetErrorString),
      ENTRY(cuGetProcAddress),
      ENTRY(cuGetProcAddress_v2),
      ENTRY(cuMemsetD8Async),
      ENTRY(cuMemsetD16Async),
      ENTRY(cuMemsetD32Async),
      ENTRY(cuTensorMapEncodeTiled),
      ENTRY(cuTensorMapReplaceAddress),
  };
  for (const auto &entry : table)
    if (strcmp(entry.name, name) == 0) return entry.function;
  call("unknownDriverFunction", {name});
  return nullptr;
}

extern "C" {

CUresult cuGetProcAddress(const char *name, void **function, int, cuuint64_t, CUdriverProcAddressQueryResult *result) {
  *function = find_driver_function(name);
  if (result) *result = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult *result) {
  *function = find_driver_function(name);
  if (result) *result = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult *result) {
  return cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, result);
}

// CCCL opens the driver's library itself. The linker sends the program's dlopen and dlsym here.
void *__real_dlopen(const char *path, int flags);
void *__real_dlsym(void *library, const char *name);
int __real_dlclose(void *library);
static char driver_library;

void *__wrap_dlopen(const char *path, int flags) {
  if (path && strstr(path, "libcuda.so")) return &driver_library;
  if (path) call("openLibrary", {path});
  return __real_dlopen(path, flags);
}
void *__wrap_dlsym(void *library, const char *name) {
  return library == &driver_library ? find_driver_function(name) : __real_dlsym(library, name);
}
int __wrap_dlclose(void *library) { return library == &driver_library ? 0 : __real_dlclose(library); }
}

ALSO_PER_THREAD(cuMemsetD8Async);
ALSO_PER_THREAD(cuMemsetD16Async);
ALSO_PER_THREAD(cuMemsetD32Async);
ALSO_NAMED(cudaGetDriverEntryPointByVersion, _ptsz);
ALSO_NAMED(cudaGetDriverEntryPoint, _ptsz);
