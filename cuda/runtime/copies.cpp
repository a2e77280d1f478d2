// Copies and fills. Each is passed on in its three-dimensional form.
#include "channel.h"

namespace {

using fragprobe::Argument;

// The stream of a call that has none, and that waits for the device. See runtime/copies.py.
const cudaStream_t BLOCKING = (cudaStream_t)-1;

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
cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
                         cudaMemcpyKind kind) {
  return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, BLOCKING);
}
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, size, from, size, size, 1, kind, stream);
}
cudaError_t cudaMemcpy(void *to, const void *from, size_t size, cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, size, kind, BLOCKING);
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms *copy, cudaStream_t stream) {
  // No cudaArray can exist, so a struct that names one was not zeroed.
  if (!copy || copy->srcArray || copy->dstArray) return call("invalidValue", {});
  return call("copy", {array(copy->dstPtr), array(copy->srcPtr), triple(copy->extent), copy->kind, stream,
                       triple(copy->dstPos), triple(copy->srcPos)});
}
cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms *copy) { return cudaMemcpy3DAsync(copy, BLOCKING); }

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return FORWARD(symbol, from, size, offset, kind, stream);
}
cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset, cudaMemcpyKind kind) {
  return cudaMemcpyToSymbolAsync(symbol, from, size, offset, kind, BLOCKING);
}
cudaError_t cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size, size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream) {
  return FORWARD(to, symbol, size, offset, kind, stream);
}
cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset, cudaMemcpyKind kind) {
  return cudaMemcpyFromSymbolAsync(to, symbol, size, offset, kind, BLOCKING);
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream) {
  return call("fill", {array(to), value, triple(extent), stream});
}
cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
  return cudaMemset3DAsync(to, value, extent, nullptr);
}
cudaError_t cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
  return call("fill", {array(to, pitch, height), value, {width, height, 1}, stream});
}
cudaError_t cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height) {
  return cudaMemset2DAsync(to, pitch, value, width, height, nullptr);
}
cudaError_t cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t stream) {
  return cudaMemset2DAsync(to, size, value, size, 1, stream);
}
cudaError_t cudaMemset(void *to, int value, size_t size) { return cudaMemsetAsync(to, value, size, nullptr); }
}

ALSO_NAMED(cudaMemcpy, _ptds);
ALSO_NAMED(cudaMemcpy2D, _ptds);
ALSO_NAMED(cudaMemcpy3D, _ptds);
ALSO_NAMED(cudaMemcpyToSymbol, _ptds);
ALSO_NAMED(cudaMemcpyFromSymbol, _ptds);
ALSO_NAMED(cudaMemset, _ptds);
ALSO_NAMED(cudaMemset2D, _ptds);
ALSO_NAMED(cudaMemset3D, _ptds);
ALSO_NAMED(cudaMemcpyAsync, _ptsz);
ALSO_NAMED(cudaMemcpy2DAsync, _ptsz);
ALSO_NAMED(cudaMemcpy3DAsync, _ptsz);
ALSO_NAMED(cudaMemcpyToSymbolAsync, _ptsz);
ALSO_NAMED(cudaMemcpyFromSymbolAsync, _ptsz);
ALSO_NAMED(cudaMemsetAsync, _ptsz);
ALSO_NAMED(cudaMemset2DAsync, _ptsz);
ALSO_NAMED(cudaMemset3DAsync, _ptsz);
