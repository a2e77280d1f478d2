// Allocation, and questions about pointers.
#include "channel.h"

extern "C" {

cudaError_t cudaMalloc(void **pointer, size_t size) { return FORWARD(pointer, size); }
cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned flags) { return FORWARD(pointer, size, flags); }
cudaError_t cudaMallocHost(void **pointer, size_t size) { return FORWARD(pointer, size); }
cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned flags) { return FORWARD(pointer, size, flags); }
cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream) { return FORWARD(pointer, size, stream); }
cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
  return FORWARD(pointer, pitch, width, height);
}
cudaError_t cudaMalloc3D(cudaPitchedPtr *out, cudaExtent extent) {
  if (!out) return call("invalidValue", {});
  size_t rows = extent.height * extent.depth;  // which overflows in the real runtime too
  cudaError_t status = FORWARD(&out->ptr, &out->pitch, extent.width, rows);
  if (status == cudaSuccess) out->xsize = extent.width, out->ysize = extent.height;
  return status;
}

cudaError_t cudaFree(void *pointer) { return FORWARD(pointer); }
cudaError_t cudaFreeHost(void *pointer) { return FORWARD(pointer); }
cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) { return FORWARD(pointer, stream); }

cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned) { return FORWARD(pointer, size); }
cudaError_t cudaHostUnregister(void *pointer) { return FORWARD(pointer); }
cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned) { return FORWARD(device, host); }

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) { return FORWARD(free, total); }
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *out, const void *pointer) {
  if (!out) return call("invalidValue", {});
  *out = {};
  return FORWARD(pointer, FIELD(out, type), FIELD(out, device), FIELD(out, devicePointer), FIELD(out, hostPointer));
}

// Hints about managed memory. Their later parameters differ between toolkits, and do not matter here.
#define MANAGED_HINT(name)                                                     \
  cudaError_t hint_##name(const void *pointer, size_t size) __asm__(#name); \
  cudaError_t hint_##name(const void *pointer, size_t size) { return call("managedHint", {pointer, size}); }
MANAGED_HINT(cudaMemAdvise)
MANAGED_HINT(cudaMemAdvise_v2)
MANAGED_HINT(cudaMemPrefetchAsync)
MANAGED_HINT(cudaMemPrefetchAsync_ptsz)
MANAGED_HINT(cudaMemPrefetchAsync_v2)
MANAGED_HINT(cudaMemPrefetchAsync_v2_ptsz)

cudaError_t cudaStreamAttachMemAsync(cudaStream_t, void *pointer, size_t size, unsigned) {
  return call("managedHint", {pointer, size});
}
}

ALSO_PER_THREAD(cudaMallocAsync);
ALSO_PER_THREAD(cudaFreeAsync);
ALSO_NAMED(cudaStreamAttachMemAsync, _ptsz);
