// The device, its properties and limits, and errors.
#include "channel.h"

namespace {

// The text must outlive the call, so each has a place of its own.
const char *error_text(const char *function, cudaError_t error, char (&texts)[1001][128]) {
  char *text = texts[(unsigned)error < 1000 ? error : 1000];
  call(function, {text, sizeof texts[0], (int)error});
  return text;
}

}  // namespace

extern "C" {

cudaError_t cudaGetLastError() { return FORWARD(); }
cudaError_t cudaPeekAtLastError() { return FORWARD(); }
const char *cudaGetErrorName(cudaError_t error) {
  static char names[1001][128];
  return error_text(__func__, error, names);
}
const char *cudaGetErrorString(cudaError_t error) {
  static char descriptions[1001][128];
  return error_text(__func__, error, descriptions);
}

cudaError_t cudaRuntimeGetVersion(int *version) { return FORWARD(version); }
cudaError_t cudaDriverGetVersion(int *version) { return FORWARD(version); }
cudaError_t cudaGetDeviceCount(int *count) { return FORWARD(count); }
cudaError_t cudaGetDevice(int *device) { return FORWARD(device); }
cudaError_t cudaSetDevice(int device) { return FORWARD(device); }
cudaError_t cudaInitDevice(int device, unsigned, unsigned) { return cudaSetDevice(device); }
cudaError_t cudaChooseDevice(int *device, const cudaDeviceProp *) { return cudaGetDevice(device); }
cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) { return FORWARD(can, device, peer); }
cudaError_t cudaDeviceSynchronize() { return FORWARD(); }
cudaError_t cudaDeviceReset() { return FORWARD(); }
#if CUDART_VERSION < 13000
cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
cudaError_t cudaThreadExit() { return cudaDeviceReset(); }
#endif

cudaError_t cudaDeviceGetLimit(size_t *value, cudaLimit limit) { return FORWARD(value, limit); }
cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) { return FORWARD(limit, value); }

// Preferences that change no kernel's result.
cudaError_t cudaSetDeviceFlags(unsigned flags) { return FORWARD(flags); }
cudaError_t cudaGetDeviceFlags(unsigned *flags) { return FORWARD(flags); }
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache config) { return FORWARD(config); }
cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache *config) { return FORWARD(config); }

// As on a GPU when no profiler is attached.
cudaError_t cudaProfilerStart() { return cudaSuccess; }
cudaError_t cudaProfilerStop() { return cudaSuccess; }

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
  return FORWARD(value, attribute, device);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *out, int device) {
  if (!out) return call("invalidValue", {});
  *out = {};
  return call("cudaGetDeviceProperties", {
      device, out->name,
#if CUDART_VERSION < 13000
      FIELD(out, clockRate), FIELD(out, memoryClockRate), FIELD(out, deviceOverlap),
#endif
      FIELD(out, totalGlobalMem), FIELD(out, sharedMemPerBlock), FIELD(out, regsPerBlock), FIELD(out, warpSize),
      FIELD(out, memPitch), FIELD(out, maxThreadsPerBlock), FIELD(out, maxThreadsDim[0]),
      FIELD(out, maxThreadsDim[1]), FIELD(out, maxThreadsDim[2]), FIELD(out, maxGridSize[0]),
      FIELD(out, maxGridSize[1]), FIELD(out, maxGridSize[2]), FIELD(out, totalConstMem), FIELD(out, major),
      FIELD(out, minor), FIELD(out, textureAlignment), FIELD(out, texturePitchAlignment),
      FIELD(out, multiProcessorCount), FIELD(out, canMapHostMemory), FIELD(out, asyncEngineCount),
      FIELD(out, unifiedAddressing), FIELD(out, memoryBusWidth), FIELD(out, l2CacheSize),
      FIELD(out, maxThreadsPerMultiProcessor), FIELD(out, streamPrioritiesSupported),
      FIELD(out, globalL1CacheSupported), FIELD(out, localL1CacheSupported), FIELD(out, sharedMemPerMultiprocessor),
      FIELD(out, regsPerMultiprocessor), FIELD(out, managedMemory), FIELD(out, concurrentManagedAccess),
      FIELD(out, cooperativeLaunch), FIELD(out, sharedMemPerBlockOptin), FIELD(out, maxBlocksPerMultiProcessor),
      FIELD(out, reservedSharedMemPerBlock), FIELD(out, hostRegisterSupported), FIELD(out, memoryPoolsSupported),
      FIELD(out, clusterLaunch)});
}
}
