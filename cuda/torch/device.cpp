// What torch's CPU build lacks to have a device "cuda": streams, events, generators, and the functions of libc10_cuda.
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/ops/empty.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

#include <map>
#include <mutex>

#include "../runtime/process.h"
#include "memory.h"

namespace c10::cuda {
namespace {

const Device GPU(kCUDA, 0);
constexpr size_t STREAMS_IN_POOL = 32;
thread_local StreamId present_stream_id;

// A stream's id is its handle.
CUDAStream stream_with_id(StreamId id) { return CUDAStream(Stream(Stream::UNSAFE, GPU, id)); }

}  // namespace

void c10_cuda_check_implementation(const int32_t status, const char *file, const char *function, const uint32_t line, const bool) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  throw AcceleratorError({function, file, line}, status, std::string("CUDA error: ") + cudaGetErrorString((cudaError_t)status));
}

DeviceIndex device_count() noexcept { return 1; }
DeviceIndex device_count_ensure_non_zero() { return 1; }
DeviceIndex current_device() { return 0; }
cudaError_t GetDeviceCount(int *count) { return *count = 1, cudaSuccess; }
cudaError_t GetDevice(DeviceIndex *device) { return *device = 0, cudaSuccess; }
cudaError_t SetDevice(DeviceIndex device, const bool) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }
cudaError_t MaybeSetDevice(DeviceIndex device) { return SetDevice(device); }
void set_device(DeviceIndex device, const bool) { C10_CUDA_CHECK(SetDevice(device)); }
DeviceIndex ExchangeDevice(DeviceIndex device) { return set_device(device), 0; }
DeviceIndex MaybeExchangeDevice(DeviceIndex device) { return ExchangeDevice(device); }
void SetTargetDevice() {}
void device_synchronize() { C10_CUDA_CHECK(cudaDeviceSynchronize()); }
void warn_or_error_on_sync() {}
bool hasPrimaryContext(DeviceIndex) { return true; }

cudaStream_t CUDAStream::stream() const { return (cudaStream_t)id(); }
bool CUDAStream::query() const { return synchronize(), true; }  // all work has run by now
void CUDAStream::synchronize() const { C10_CUDA_CHECK(cudaStreamSynchronize(stream())); }

CUDAStream getDefaultCUDAStream(DeviceIndex) { return stream_with_id(0); }
CUDAStream getCurrentCUDAStream(DeviceIndex) { return stream_with_id(present_stream_id); }
void setCurrentCUDAStream(CUDAStream stream) { present_stream_id = stream.id(); }
CUDAStream getStreamFromExternal(cudaStream_t stream, DeviceIndex) { return stream_with_id((StreamId)stream); }
CUDAStream getStreamFromPool(const bool is_urgent, DeviceIndex) { return getStreamFromPool(-(int)is_urgent); }

// As in torch, the streams of each priority are handed out in turn.
CUDAStream getStreamFromPool(const int priority, DeviceIndex) {
  static std::map<int, std::pair<std::array<std::atomic<cudaStream_t>, STREAMS_IN_POOL>, std::atomic<size_t>>> pools;
  static std::mutex mutex;
  auto &[streams, turn] = (std::lock_guard(mutex), pools[std::min(priority, 0)]);
  std::atomic<cudaStream_t> &slot = streams[turn++ % STREAMS_IN_POOL];
  if (cudaStream_t stream; !slot) {
    C10_CUDA_CHECK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority));
    slot = stream;
  }
  return getStreamFromExternal(slot, 0);
}

namespace {

struct Guard : c10::impl::DeviceGuardImplInterface {
  static cudaStream_t handle(Stream stream) { return CUDAStream(stream).stream(); }

  DeviceType type() const override { return kCUDA; }
  DeviceIndex deviceCount() const noexcept override { return 1; }
  Device getDevice() const override { return GPU; }
  void setDevice(Device device) const override { set_device(std::max<DeviceIndex>(device.index(), 0)); }
  void uncheckedSetDevice(Device) const noexcept override {}
  Device exchangeDevice(Device device) const override { return setDevice(device), GPU; }
  void synchronizeDevice(const DeviceIndex) const override { device_synchronize(); }

  Stream getStream(Device) const override { return getCurrentCUDAStream(); }
  Stream getDefaultStream(Device) const override { return getDefaultCUDAStream(); }
  Stream getNewStream(Device, int priority) const override { return getStreamFromPool(priority); }
  Stream getStreamFromGlobalPool(Device, bool is_urgent) const override { return getStreamFromPool(is_urgent); }
  Stream exchangeStream(Stream stream) const override { return stream_with_id(std::exchange(present_stream_id, stream.id())); }
  void *getStreamNativeHandle(const Stream stream) const override { return handle(stream); }
  bool queryStream(const Stream &stream) const override { return CUDAStream(stream).query(); }
  void synchronizeStream(const Stream &stream) const override { CUDAStream(stream).synchronize(); }

  void record(void **event, const Stream &stream, const DeviceIndex, const EventFlag flag) const override {
    unsigned flags = flag == EventFlag::PYTORCH_DEFAULT ? cudaEventDisableTiming : cudaEventDefault;
    if (!*event) C10_CUDA_CHECK(cudaEventCreateWithFlags((cudaEvent_t *)event, flags));
    C10_CUDA_CHECK(cudaEventRecord((cudaEvent_t)*event, handle(stream)));
  }

  void block(void *event, const Stream &stream) const override {
    if (event) C10_CUDA_CHECK(cudaStreamWaitEvent(handle(stream), (cudaEvent_t)event));
  }

  void synchronizeEvent(void *event) const override {
    if (event) C10_CUDA_CHECK(cudaEventSynchronize((cudaEvent_t)event));
  }

  bool queryEvent(void *event) const override { return synchronizeEvent(event), true; }

  void destroyEvent(void *event, const DeviceIndex) const noexcept override {
    if (event && !fragprobe::has_forked() && cudaEventDestroy((cudaEvent_t)event)) cudaGetLastError();
  }

  double elapsedTime(void *start, void *end, const DeviceIndex) const override {
    float milliseconds;
    C10_CUDA_CHECK(cudaEventElapsedTime(&milliseconds, (cudaEvent_t)start, (cudaEvent_t)end));
    return milliseconds;
  }
};

C10_REGISTER_GUARD_IMPL(CUDA, Guard);

// Its state is that of torch's own for CUDA. See BorrowedGenerator in operations.cpp.
struct SeedAndOffset : GeneratorImpl {
  std::array<uint64_t, 2> state = {default_rng_seed_val, 0};

  SeedAndOffset() : GeneratorImpl(GPU, DispatchKeySet(DispatchKey::CUDA)) {}

  void set_current_seed(uint64_t seed) override { state = {seed, 0}; }
  uint64_t current_seed() const override { return state[0]; }
  uint64_t seed() override { return set_current_seed(c10::detail::getNonDeterministicRandom(true)), state[0]; }
  uint64_t get_offset() const override { return state[1]; }

  void set_offset(uint64_t offset) override {
    TORCH_CHECK(offset % 4 == 0, "offset must be a multiple of 4");
    state[1] = offset;
  }

  intrusive_ptr<TensorImpl> get_state() const override {
    at::Tensor bytes = at::empty({sizeof state}, kByte);
    memcpy(bytes.data_ptr(), &state, sizeof state);
    return bytes.getIntrusivePtr();
  }

  void set_state(const TensorImpl &bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof state, "RNG state is wrong size");
    memcpy(&state, bytes.data(), sizeof state);
  }

  GeneratorImpl *clone_impl() const override {
    auto *copy = new SeedAndOffset;
    copy->state = state;
    return copy;
  }
};

at::Generator &default_generator() {
  static auto *generator = [] {
    auto *made = new at::Generator(at::make_generator<SeedAndOffset>());
    return made->seed(), made;
  }();
  return *generator;
}

}  // namespace
}  // namespace c10::cuda

namespace at {

// torch looks for it once, by this name, while it is imported.
struct CUDAHooks : CUDAHooksInterface {
  CUDAHooks(CUDAHooksArgs) {}

  void init() const override {}
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasCUDA() const override { return true; }
  bool hasCUDART() const override { return true; }
  long versionCUDART() const override { return CUDART_VERSION; }
  std::string showConfig() const override { return "  - fragprobe's stand-in for CUDA\n"; }
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
  int getNumGPUs() const override { return 1; }
  DeviceIndex deviceCount() const override { return 1; }
  DeviceIndex getCurrentDevice() const override { return 0; }
  DeviceIndex current_device() const override { return 0; }
  void deviceSynchronize(DeviceIndex) const override { c10::cuda::device_synchronize(); }
  Device getDeviceFromPtr(void *) const override { return {kCUDA, 0}; }
  bool isPinnedPtr(const void *data) const override { return fragprobe::is_device_address(data); }
  Allocator *getPinnedMemoryAllocator() const override { return fragprobe::pinned_allocator(); }
  Allocator *getCUDADeviceAllocator() const override { return fragprobe::device_allocator(); }
  const Generator &getDefaultGenerator(DeviceIndex) const override { return c10::cuda::default_generator(); }
  Generator getNewGenerator(DeviceIndex) const override { return make_generator<c10::cuda::SeedAndOffset>(); }
};

REGISTER_CUDA_HOOKS(CUDAHooks);

}  // namespace at

TORCH_LIBRARY(fragprobe, library) {
  library.def("default_generator", [] { return c10::cuda::default_generator(); });
}

// cuda.core looks it up, to give a tensor to a kernel of Numba's or its own.
extern "C" int32_t aoti_torch_get_current_cuda_stream(int32_t, void **stream) {
  return *stream = c10::cuda::getCurrentCUDAStream().stream(), 0;
}
