// Extensions also allocate through CUDACachingAllocator. The CPU build has none, and that of the CUDA build shares out
// large blocks, which would hide an overrun. So this leads them to the allocator of memory.cpp.
#include <c10/cuda/CUDACachingAllocator.h>

#include "memory.h"

#define LACKS(Result, name, ...) \
  Result name(__VA_ARGS__) override { fragprobe::refuse("fragprobe does not implement torch's CUDACachingAllocator::" #name "."); }

namespace c10::cuda::CUDACachingAllocator {
namespace {

struct Adapter : CUDAAllocator {
  DeviceAllocator &ours = *static_cast<DeviceAllocator *>(fragprobe::device_allocator());

  DataPtr allocate(size_t size) override { return ours.allocate(size); }
  DeleterFnPtr raw_deleter() const override { return ours.raw_deleter(); }
  void *raw_alloc(size_t size) override { return ours.raw_allocate(size); }
  void *raw_alloc_with_stream(size_t size, cudaStream_t) override { return raw_alloc(size); }
  void raw_delete(void *address) override { ours.raw_deallocate(address); }
  void copy_data(void *to, const void *from, size_t size) const override { ours.copy_data(to, from, size); }
  void recordStream(const DataPtr &data, CUDAStream stream) override { ours.recordStream(data, stream); }
  void emptyCache(MempoolId_t pool) override { ours.emptyCache(pool); }
  DeviceStats getDeviceStats(DeviceIndex device) override { return ours.getDeviceStats(device); }
  void resetAccumulatedStats(DeviceIndex device) override { ours.resetAccumulatedStats(device); }
  void resetPeakStats(DeviceIndex device) override { ours.resetPeakStats(device); }

  void init(int) override {}
  bool initialized() override { return true; }
  bool isEnabled() const override { return true; }
  bool isHistoryEnabled() override { return false; }
  double getMemoryFraction(DeviceIndex) override { return 1; }
  std::string name() override { return "native"; }

  cudaError_t memcpyAsync(void *to, int, const void *from, int, size_t size, cudaStream_t stream, bool) override {
    return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
  }

  LACKS(void, enable, bool)
  LACKS(void, setMemoryFraction, double, DeviceIndex)
  LACKS(std::vector<StreamSegmentSize>, getExpandableSegmentSizes, DeviceIndex)
  LACKS(void, cacheInfo, DeviceIndex, size_t *)
  LACKS(void *, getBaseAllocation, void *, size_t *)
  LACKS(SnapshotInfo, snapshot, MempoolId_t, bool)
  LACKS(void, beginAllocateToPool, DeviceIndex, MempoolId_t, std::function<bool(cudaStream_t)>)
  LACKS(void, endAllocateToPool, DeviceIndex, MempoolId_t)
  LACKS(void, releasePool, DeviceIndex, MempoolId_t)
  LACKS(ShareableHandle, shareIpcHandle, void *)
  LACKS(std::shared_ptr<void>, getIpcDevPtr, std::string)
  LACKS(void, recordHistory, bool, CreateContextFn, size_t, RecordContext, bool, const std::vector<std::string> &)
  LACKS(void, attachOutOfMemoryObserver, OutOfMemoryObserver)
  LACKS(void, attachOomRejectionObserver, OomRejectionObserver)
  LACKS(void, attachAllocatorTraceTracker, AllocatorTraceTracker)
  LACKS(void, enablePeerAccess, DeviceIndex, DeviceIndex)
  LACKS(std::shared_ptr<AllocatorState>, getCheckpointState, DeviceIndex, MempoolId_t)
  LACKS(CheckpointDelta, setCheckpointPoolState, DeviceIndex, std::shared_ptr<AllocatorState>)
};

__attribute__((constructor)) void install_adapter() { allocator = new Adapter; }

}  // namespace
}  // namespace c10::cuda::CUDACachingAllocator
