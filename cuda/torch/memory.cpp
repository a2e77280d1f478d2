#include "memory.h"

#include <ATen/EmptyTensor.h>
#include <ATen/core/CachingHostAllocator.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/cuda/CUDAStream.h>

#include <mutex>
#include <unordered_map>

#include "../runtime/channel.h"
#include "../runtime/process.h"

namespace fragprobe {

void check(int status) { C10_CUDA_CHECK((cudaError_t)status); }

void refuse(const std::string &message) {
  uint64_t words[24] = {(uintptr_t)message.c_str()};
  call("cannotRun", {}, {(const unsigned char *)words, sizeof words});
  TORCH_CHECK_NOT_IMPLEMENTED(false, message);
}

namespace {

const c10::Device GPU(c10::kCUDA, 0);
constexpr uint8_t BEFORE_TORCHS_OWN = 100;

cudaStream_t present_stream() { return c10::cuda::getCurrentCUDAStream().stream(); }

void *allocate_bytes(size_t size, bool is_pinned) {
  if (size == 0) return nullptr;
  void *address = (void *)call_for_word("allocateForLibrary", {size, (int)is_pinned, 1}, {});
  TORCH_CHECK_WITH(OutOfMemoryError, address, "CUDA out of memory. Tried to allocate ", size, " bytes.");
  return address;
}

void free_bytes(void *address) {
  if (address && !has_forked()) call("freeForLibrary", {address});
}

class DeviceAllocator : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t size) override {
    void *address = allocate_bytes(size, false);
    if (address) count(address, size);
    return {address, address, raw_deleter(), GPU};
  }

  c10::DeleterFnPtr raw_deleter() const override {
    return [](void *address) {
      if (!address || has_forked()) return;
      static_cast<DeviceAllocator *>(device_allocator())->count(address, 0);
      free_bytes(address);
    };
  }

  void copy_data(void *to, const void *from, size_t size) const override {
    check(cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, present_stream()));
  }

  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t) override {}
  void recordStream(const c10::DataPtr &, c10::Stream) override {}  // no address is used again soon

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex) override {
    std::lock_guard lock(mutex_);
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocation[0] = stats.segment[0] = stats.active[0] = allocations_;
    stats.allocated_bytes[0] = stats.reserved_bytes[0] = stats.active_bytes[0] = stats.requested_bytes[0] = bytes_;
    return stats;
  }

  void resetAccumulatedStats(c10::DeviceIndex) override {
    std::lock_guard lock(mutex_);
    allocations_.reset_accumulated(), bytes_.reset_accumulated();
  }

  void resetPeakStats(c10::DeviceIndex) override {
    std::lock_guard lock(mutex_);
    allocations_.reset_peak(), bytes_.reset_peak();
  }

  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex) override {
    std::pair<size_t, size_t> sizes;
    check(cudaMemGetInfo(&sizes.first, &sizes.second));
    return sizes;
  }

 private:
  // A size of 0 takes it away.
  void count(void *address, size_t size) {
    std::lock_guard lock(mutex_);
    if (size) {
      allocations_.increase(1), bytes_.increase(sizes_[address] = size);
    } else {
      allocations_.decrease(1), bytes_.decrease(sizes_[address]);
      sizes_.erase(address);
    }
  }

  std::mutex mutex_;
  std::unordered_map<void *, size_t> sizes_;
  c10::CachingAllocator::Stat allocations_, bytes_;
};

struct PinnedAllocator : at::HostAllocator {
  c10::DataPtr allocate(size_t size) override {
    void *address = allocate_bytes(size, true);
    return {address, address, free_bytes, c10::kCPU};
  }

  void copy_data(void *to, const void *from, size_t size) const override { default_copy_data(to, from, size); }
  bool record_event(void *, void *, c10::Stream) override { return true; }
  void empty_cache() override {}
  at::HostStats get_stats() override { return {}; }
  void reset_accumulated_stats() override {}
  void reset_peak_stats() override {}
};

// For each: its address, the size of an element, its mask, its rank, its sizes and its strides.
std::vector<int64_t> described(const std::vector<at::Tensor> &tensors, const std::vector<at::Tensor> &masks) {
  std::vector<int64_t> words;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const at::Tensor &tensor = tensors[i];
    if (tensor.numel() == 0) continue;
    const void *mask = i < masks.size() && masks[i].defined() ? masks[i].const_data_ptr() : nullptr;
    words.insert(words.end(), {(int64_t)tensor.const_data_ptr(), tensor.element_size(), (int64_t)mask, tensor.dim()});
    words.insert(words.end(), tensor.sizes().begin(), tensor.sizes().end());
    words.insert(words.end(), tensor.strides().begin(), tensor.strides().end());
  }
  return words;
}

// The name and the tensors come with the call, unless they are too many.
uint64_t tell(const char *call_name, const std::string &name, const std::vector<int64_t> &tensors, int detail) {
  std::string bytes = name + '\0' + std::string((const char *)tensors.data(), tensors.size() * sizeof(int64_t));
  Attachment attachment = {(const unsigned char *)bytes.data(), bytes.size() <= MAX_ATTACHED ? bytes.size() : 0};
  return call_for_word(call_name, {bytes.data(), bytes.size(), present_stream(), detail}, attachment);
}

}  // namespace

c10::Allocator *device_allocator() {
  static auto *allocator = new DeviceAllocator;  // tensors may outlive every static object
  return allocator;
}

c10::Allocator *pinned_allocator() {
  static auto *allocator = new PinnedAllocator;
  return allocator;
}

void install_allocators() {
  c10::SetAllocator(c10::kCUDA, device_allocator(), BEFORE_TORCHS_OWN);
  at::setHostAllocator(c10::kCUDA, static_cast<at::HostAllocator *>(pinned_allocator()), BEFORE_TORCHS_OWN);
}

bool is_shared(const at::Tensor &tensor) {
  return tensor.defined() && tensor.has_storage() && (tensor.is_cuda() || is_device_address(tensor.storage().data()));
}

at::Tensor with_storage(const at::Tensor &model, c10::Storage storage) {
  c10::DispatchKeySet keys(storage.device().is_cuda() ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU);
  at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, model.dtype());
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(model.sizes(), model.strides(), model.storage_offset());
  tensor._set_conj(model.is_conj());
  tensor._set_neg(model.is_neg());
  return tensor;
}

at::Tensor on_the_host(const at::Tensor &shared) {
  void *data = shared.storage().mutable_data();
  c10::DataPtr bytes(data ? open_to_host(data) : nullptr, c10::kCPU);
  return with_storage(shared, {{}, shared.storage().nbytes(), std::move(bytes), c10::GetCPUAllocator(), true});
}

c10::Storage copy_to_device(const c10::Storage &storage) {
  c10::Storage copy({}, storage.nbytes(), device_allocator(), true);
  if (copy.nbytes()) memcpy(open_to_host(copy.mutable_data()), storage.data(), copy.nbytes());
  return copy;
}

void resize_storage(const c10::Storage &storage, size_t size) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  c10::DataPtr bytes = device_allocator()->allocate(size);
  if (size_t kept = std::min(size, storage.nbytes())) device_allocator()->copy_data(bytes.get(), storage.data(), kept);
  storage.set_data_ptr_noswap(std::move(bytes));
  storage.set_nbytes(size);
}

Work::Work(const std::string &name, const std::vector<at::Tensor> &inputs, Use use) : name_(name), inputs_(described(inputs, {})) {
  constexpr uint64_t HAS_UNDEFINED = 1 << 16;  // which is no status
  if (inputs_.empty()) return;
  uint64_t answer = tell("torchRead", name_, inputs_, use);
  has_undefined_ = answer == HAS_UNDEFINED;
  if (!has_undefined_) check(answer);
}

at::Tensor Work::with_other_garbage(const at::Tensor &input, Garbage garbage) const {
  at::Tensor original = on_the_host(input);
  size_t size = input.element_size(), start = input.storage_offset() * size;
  size_t end = at::detail::computeStorageNbytes(input.sizes(), input.strides(), size, input.storage_offset());
  c10::Storage storage({}, end, c10::GetCPUAllocator(), true);
  if (input.numel() == 0) return with_storage(input, storage);
  std::vector<unsigned char> defined(end - start);
  check(call("torchDefined", {input.const_data_ptr(), defined.size(), defined.data()}));
  auto *bytes = (unsigned char *)memcpy((char *)storage.mutable_data() + start, original.const_data_ptr(), defined.size());
  bool has_nan = input.is_floating_point() || input.is_complex();
  for (size_t at = 0; at < defined.size(); at += size) {
    if (std::all_of(&defined[at], &defined[at] + size, [](unsigned char bits) { return bits == 0xFF; })) continue;
    if (garbage != Garbage::NAN_OR_NEXT_INTEGER) memset(bytes + at, (int)garbage, size);
    else if (has_nan) memset(bytes + at, 0xFF, size);
    else bytes[at] ^= 1;  // an index mostly stays within its bounds
  }
  return with_storage(input, storage);
}

void Work::report_use() const { check(tell("torchUse", name_, inputs_, 0)); }

void Work::end(const std::vector<at::Tensor> &outputs, const std::vector<at::Tensor> &masks, bool waits) const {
  std::vector<int64_t> words = described(outputs, masks);
  if (!words.empty()) check(tell("torchWrite", name_, words, waits));
}

}  // namespace fragprobe
