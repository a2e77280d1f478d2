// What extensions use of libc10_cuda and libtorch_cuda, beyond device.cpp, for torch's CPU build.
//
// It is a library of its own, so that an interface which has moved breaks only the extensions that need it.
#include <ATen/EmptyTensor.h>
#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/EmptyTensor.h>
#include <ATen/cuda/Exceptions.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include "memory.h"

namespace c10::cuda {

std::atomic<CUDACachingAllocator::CUDAAllocator *> CUDACachingAllocator::allocator;  // see allocator.cpp

std::ostream &operator<<(std::ostream &out, const CUDAStream &stream) { return out << stream.unwrap(); }
const char *get_cuda_check_suffix() noexcept { return ""; }

}  // namespace c10::cuda

namespace at::cuda {

cudaDeviceProp *getDeviceProperties(DeviceIndex device) {
  TORCH_CHECK(device == 0 || device == -1, "device=", (int)device, ", num_gpus=1");
  // A shared one would need a lock, under which a call that takes Python's could deadlock.
  static thread_local cudaDeviceProp properties = [] {
    cudaDeviceProp found;
    C10_CUDA_CHECK(cudaGetDeviceProperties(&found, 0));
    return found;
  }();
  return &properties;
}

cudaDeviceProp *getCurrentDeviceProperties() { return getDeviceProperties(0); }
int warp_size() { return getCurrentDeviceProperties()->warpSize; }
bool canDeviceAccessPeer(DeviceIndex, DeviceIndex) { return false; }
Allocator *getCUDADeviceAllocator() { return c10::cuda::CUDACachingAllocator::get(); }

#ifdef CUBLAS_VER_MAJOR
const char *blas::_cublasGetErrorEnum(cublasStatus_t status) { return cublasGetStatusName(status); }

// As in torch, each thread has one, and it follows the present stream.
cublasHandle_t getCurrentCUDABlasHandle(bool) {
  thread_local cublasHandle_t handle;
  if (!handle) TORCH_CUDABLAS_CHECK(cublasCreate(&handle));
  TORCH_CUDABLAS_CHECK(cublasSetStream(handle, c10::cuda::getCurrentCUDAStream()));
  return handle;
}

cublasLtHandle_t getCurrentCUDABlasLtHandle() {
  thread_local cublasLtHandle_t handle;
  if (!handle) TORCH_CUDABLAS_CHECK(cublasLtCreate(&handle));
  return handle;
}
#endif

const Generator &detail::getDefaultCUDAGenerator(DeviceIndex) { return globalContext().defaultGenerator(kCUDA); }
Generator detail::createCUDAGenerator(DeviceIndex) { return at::detail::getCUDAHooks().getNewGenerator(0); }

}  // namespace at::cuda

namespace at {

// Extensions cast device.cpp's generators to this class, so these may use only what every generator has.
DeviceType CUDAGeneratorImpl::device_type() { return kCUDA; }
uint64_t CUDAGeneratorImpl::philox_offset_per_thread() const { return get_offset(); }
void CUDAGeneratorImpl::set_philox_offset_per_thread(uint64_t offset) { set_offset(offset); }

std::pair<uint64_t, uint64_t> CUDAGeneratorImpl::philox_engine_inputs(uint64_t increment) {
  uint64_t offset = get_offset();
  set_offset(offset + (increment + 3) / 4 * 4);  // Philox makes four numbers at a time
  return {current_seed(), offset};
}

PhiloxCudaState CUDAGeneratorImpl::philox_cuda_state(uint64_t increment) {
  return std::make_from_tuple<PhiloxCudaState>(philox_engine_inputs(increment));
}

}  // namespace at

namespace at::detail {
namespace {

const DispatchKeySet ON_THE_DEVICE(DispatchKey::CUDA);

Allocator *allocator_of(std::optional<Device> device) {
  globalContext().lazyInitDevice(kCUDA);
  if (device && device->has_index()) c10::cuda::set_device(device->index());
  return fragprobe::device_allocator();
}

}  // namespace

TensorBase empty_cuda(IntArrayRef sizes, ScalarType type, std::optional<Device> device, std::optional<MemoryFormat> format) {
  return empty_generic(sizes, allocator_of(device), ON_THE_DEVICE, type, format);
}

TensorBase empty_cuda(IntArrayRef sizes, std::optional<ScalarType> type, std::optional<Layout>, std::optional<Device> device,
                      std::optional<bool>, std::optional<MemoryFormat> format) {
  return empty_cuda(sizes, dtype_or_default(type), device, format);
}

TensorBase empty_cuda(IntArrayRef sizes, const TensorOptions &options) {
  return empty_cuda(sizes, options.dtype().toScalarType(), options.device_opt(), options.memory_format_opt());
}

TensorBase empty_strided_cuda(IntArrayRef sizes, IntArrayRef strides, ScalarType type, std::optional<Device> device) {
  return empty_strided_generic(sizes, strides, allocator_of(device), ON_THE_DEVICE, type);
}

TensorBase empty_strided_cuda(IntArrayRef sizes, IntArrayRef strides, std::optional<ScalarType> type, std::optional<Layout>,
                              std::optional<Device> device, std::optional<bool>) {
  return empty_strided_cuda(sizes, strides, dtype_or_default(type), device);
}

TensorBase empty_strided_cuda(IntArrayRef sizes, IntArrayRef strides, const TensorOptions &options) {
  return empty_strided_cuda(sizes, strides, options.dtype().toScalarType(), options.device_opt());
}

}  // namespace at::detail

// Of torch's stable interface, where 0 means success.
extern "C" {

int32_t torch_c10_cuda_check_msg(int32_t status, const char *file, const char *function, uint32_t line, bool, char **message) {
  try {
    *message = nullptr;
    c10::cuda::c10_cuda_check_implementation(status, file, function, line, false);
  } catch (const c10::Error &error) {
    *message = strdup(error.what_without_backtrace());
  }
  return 0;
}

void torch_c10_cuda_free_error_msg(char *message) { free(message); }

#ifdef CUBLAS_VER_MAJOR
int32_t torch_get_current_cuda_blas_handle(void **handle) { return *handle = at::cuda::getCurrentCUDABlasHandle(), 0; }
#endif
}
