// The calls with a struct that is passed by value, or whose layout depends on the toolkit.
#include "channel.h"

extern "C" {

cudaError_t cudaMalloc3D(cudaPitchedPtr *out, cudaExtent extent) {
  if (!out) return call("invalidValue", {});
  size_t rows = extent.height * extent.depth;  // which overflows in the real runtime too
  cudaError_t status = FORWARD(&out->ptr, &out->pitch, extent.width, rows);
  if (status == cudaSuccess) out->xsize = extent.width, out->ysize = extent.height;
  return status;
}

cudaError_t cudaMalloc3DArray(cudaArray_t *out, const cudaChannelFormatDesc *format, cudaExtent extent, unsigned flags) {
  return FORWARD(out, format, {extent.width, extent.height, extent.depth}, flags);
}

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

#define FILL_3D(name, stream, ...)                                                                              \
  cudaError_t name(cudaPitchedPtr to, int value, cudaExtent extent, ##__VA_ARGS__) {                            \
    return FORWARD({(size_t)to.ptr, to.pitch, to.ysize}, value, {extent.width, extent.height, extent.depth}, stream); \
  }
FILL_3D(cudaMemset3D, -1)  // BLOCKING in runtime/transfers.py
FILL_3D(cudaMemset3D_ptds, -1)
FILL_3D(cudaMemset3DAsync, stream, cudaStream_t stream)
FILL_3D(cudaMemset3DAsync_ptsz, stream, cudaStream_t stream)

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *out, const void *pointer) {
  if (!out) return call("invalidValue", {});
  *out = {};
  return FORWARD(pointer, FIELD(out, type), FIELD(out, device), FIELD(out, devicePointer), FIELD(out, hostPointer));
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *out, const void *function) {
  if (!out) return call("invalidValue", {});
  *out = {};
  return FORWARD(function, FIELD(out, sharedSizeBytes), FIELD(out, constSizeBytes), FIELD(out, localSizeBytes),
                 FIELD(out, maxThreadsPerBlock), FIELD(out, numRegs), FIELD(out, ptxVersion),
                 FIELD(out, binaryVersion), FIELD(out, maxDynamicSharedSizeBytes), FIELD(out, preferredShmemCarveout),
                 FIELD(out, clusterDimMustBeSet), FIELD(out, requiredClusterWidth), FIELD(out, requiredClusterHeight),
                 FIELD(out, requiredClusterDepth), FIELD(out, clusterSchedulingPolicyPreference),
                 FIELD(out, nonPortableClusterSizeAllowed));
}

#define TWO_FIELDS(name) FIELD(out, name[0]), FIELD(out, name[1])
#define THREE_FIELDS(name) TWO_FIELDS(name), FIELD(out, name[2])

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *out, int device) {
  if (!out) return call("invalidValue", {});
  *out = {};
  return call("cudaGetDeviceProperties", {
      device, out->name,
#if CUDART_VERSION < 13000
      FIELD(out, clockRate), FIELD(out, memoryClockRate), FIELD(out, deviceOverlap), FIELD(out, maxTexture1DLinear),
#endif
      FIELD(out, maxTexture1D), TWO_FIELDS(maxTexture2D), THREE_FIELDS(maxTexture3D), THREE_FIELDS(maxTexture3DAlt),
      TWO_FIELDS(maxTexture1DLayered), THREE_FIELDS(maxTexture2DLayered), FIELD(out, maxTextureCubemap),
      TWO_FIELDS(maxTextureCubemapLayered), THREE_FIELDS(maxTexture2DLinear), FIELD(out, maxSurface1D),
      TWO_FIELDS(maxSurface2D), THREE_FIELDS(maxSurface3D), TWO_FIELDS(maxSurface1DLayered),
      THREE_FIELDS(maxSurface2DLayered), FIELD(out, maxSurfaceCubemap), TWO_FIELDS(maxSurfaceCubemapLayered),
      FIELD(out, surfaceAlignment),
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
      FIELD(out, clusterLaunch), FIELD(out, persistingL2CacheMaxSize), FIELD(out, accessPolicyMaxWindowSize)});
}
}
