// Copies and fills. Each is passed on in its three-dimensional form.
#include "channel.h"

namespace {

using fragprobe::Argument;

// What stands for the stream in a call that has none. See runtime/copies.py.
const cudaStream_t BLOCKING = (cudaStream_t)-1, BLOCKING_PER_THREAD = (cudaStream_t)-2;

#define WITHOUT_STREAM(name, parameters, ...)                                         \
  cudaError_t name parameters { return name##Async(__VA_ARGS__, BLOCKING); }          \
  cudaError_t name##_ptds parameters { return name##Async(__VA_ARGS__, BLOCKING_PER_THREAD); }

// An array: where it starts, the bytes from one row to the next, and the rows from one layer to the next.
Argument array(const void *start, size_t pitch, size_t rows) { return {(size_t)start, pitch, rows}; }
Argument array(cudaPitchedPtr given) { return array(given.ptr, given.pitch, given.ysize); }

Argument triple(cudaPos at) { return {at.x, at.y, at.z}; }
Argument triple(cudaExtent extent) { return {extent.width, extent.height, extent.depth}; }

}  // namespace

extern "C" {

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return call("copy", {array(to, to_pitch, height), array(from, from_pitch, height), {width, height, 1}, kind, stream});
}
WITHOUT_STREAM(cudaMemcpy2D, (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, cudaMemcpyKind kind),
               to, to_pitch, from, from_pitch, width, height, kind)
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, size, from, size, size, 1, kind, stream);
}
WITHOUT_STREAM(cudaMemcpy, (void *to, const void *from, size_t size, cudaMemcpyKind kind),
               to, from, size, kind)

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms *copy, cudaStream_t stream) {
  // No cudaArray can exist, so a struct that names one was not zeroed.
  if (!copy || copy->srcArray || copy->dstArray) return call("invalidValue", {});
  return call("copy", {array(copy->dstPtr), array(copy->srcPtr), triple(copy->extent), copy->kind, stream,
                       triple(copy->dstPos), triple(copy->srcPos)});
}
WITHOUT_STREAM(cudaMemcpy3D, (const cudaMemcpy3DParms *copy), copy)

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return FORWARD(symbol, from, size, offset, kind, stream);
}
WITHOUT_STREAM(cudaMemcpyToSymbol, (const void *symbol, const void *from, size_t size, size_t offset, cudaMemcpyKind kind),
               symbol, from, size, offset, kind)
cudaError_t cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size, size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream) {
  return FORWARD(to, symbol, size, offset, kind, stream);
}
WITHOUT_STREAM(cudaMemcpyFromSymbol, (void *to, const void *symbol, size_t size, size_t offset, cudaMemcpyKind kind),
               to, symbol, size, offset, kind)

cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream) {
  return call("fill", {array(to), value, triple(extent), stream});
}
WITHOUT_STREAM(cudaMemset3D, (cudaPitchedPtr to, int value, cudaExtent extent),
               to, value, extent)
cudaError_t cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
  return call("fill", {array(to, pitch, height), value, {width, height, 1}, stream});
}
WITHOUT_STREAM(cudaMemset2D, (void *to, size_t pitch, int value, size_t width, size_t height),
               to, pitch, value, width, height)
cudaError_t cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t stream) {
  return cudaMemset2DAsync(to, size, value, size, 1, stream);
}
WITHOUT_STREAM(cudaMemset, (void *to, int value, size_t size),
               to, value, size)
}

ALSO_PER_THREAD(cudaMemcpyAsync);
ALSO_PER_THREAD(cudaMemcpy2DAsync);
ALSO_PER_THREAD(cudaMemcpy3DAsync);
ALSO_PER_THREAD(cudaMemcpyToSymbolAsync);
ALSO_PER_THREAD(cudaMemcpyFromSymbolAsync);
ALSO_PER_THREAD(cudaMemsetAsync);
ALSO_PER_THREAD(cudaMemset2DAsync);
ALSO_PER_THREAD(cudaMemset3DAsync);
