// Launches, and what a program can ask or set about a kernel.
#include <pthread.h>
#include <stdint.h>
#include <string.h>

#include "channel.h"

namespace {

struct Chevrons {  // what stood between <<< and >>>
  uint3 grid, block;
  size_t shared;
  cudaStream_t stream;
};

// A launch's arguments may launch kernels themselves.
constexpr int MAX_NESTED_LAUNCHES = 64;
thread_local Chevrons pending[MAX_NESTED_LAUNCHES];
thread_local int pending_count;
thread_local bool has_chevrons;  // whether the next launch is one that returns no error to the program

struct LaunchAttributes {
  dim3 cluster = {0, 0, 0};
  bool is_cooperative = false, is_programmatic = false;
  cudaEvent_t programmatic_event = nullptr, start_event = nullptr;
};

LaunchAttributes read_attributes(const cudaLaunchConfig_t *config) {
  LaunchAttributes found;
  for (unsigned i = 0; i < config->numAttrs; ++i) {
    const cudaLaunchAttributeValue &value = config->attrs[i].val;
    switch (config->attrs[i].id) {
      case cudaLaunchAttributeClusterDimension:
        found.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
        break;
      case cudaLaunchAttributeCooperative: found.is_cooperative = value.cooperative; break;
      case cudaLaunchAttributeProgrammaticStreamSerialization:
        found.is_programmatic = value.programmaticStreamSerializationAllowed;
        break;
      case cudaLaunchAttributeProgrammaticEvent: found.programmatic_event = value.programmaticEvent.event; break;
      case cudaLaunchAttributeLaunchCompletionEvent: found.start_event = value.launchCompletionEvent.event; break;
      default: call("launchHint", {(int)config->attrs[i].id});
    }
  }
  return found;
}

// Where a kernel's parameters lie, as `describe_parameters` in runtime/launches.py writes it.
constexpr int MAX_PARAMETERS = 64, MAX_SIGNATURES = 1024;
struct Signature {
  const void *function;  // set last, so that other threads need no lock
  uint16_t size, count;  // both 0 if there is no room
  struct { uint16_t offset, size; } parameters[MAX_PARAMETERS];
};
Signature signatures[MAX_SIGNATURES];
int signature_count;

const Signature *find_signature(const void *function) {
  int count = __atomic_load_n(&signature_count, __ATOMIC_RELAXED);
  for (int i = 0; i < count && i < MAX_SIGNATURES; ++i)
    if (__atomic_load_n(&signatures[i].function, __ATOMIC_ACQUIRE) == function) return &signatures[i];
  return nullptr;
}

void learn_signature(const void *function) {
  if (__atomic_load_n(&signature_count, __ATOMIC_RELAXED) >= MAX_SIGNATURES) return;
  int place = __atomic_fetch_add(&signature_count, 1, __ATOMIC_RELAXED);
  if (place >= MAX_SIGNATURES) return;
  call("describeParameters", {function, &signatures[place].size, MAX_PARAMETERS, fragprobe::MAX_ATTACHED});
  __atomic_store_n(&signatures[place].function, function, __ATOMIC_RELEASE);
}

// Whether the bytes are in the frame of a caller, and so can surely be read.
bool is_on_stack(const void *bytes, size_t size) {
  static thread_local uintptr_t lowest = UINTPTR_MAX, end;
  pthread_attr_t attributes;
  if (!end && pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void *start;
    size_t room;
    pthread_attr_getstack(&attributes, &start, &room);
    pthread_attr_destroy(&attributes);
    lowest = (uintptr_t)start, end = lowest + room;
  }
  uintptr_t here = (uintptr_t)__builtin_frame_address(0), start = (uintptr_t)bytes;
  return lowest <= here && here <= start && start <= end && size <= end - start;
}

// Nothing if a pointer may be bad. fragprobe then asks for the arguments, once it has accepted the launch.
fragprobe::Attachment pack(const Signature *signature, void **arguments, unsigned char *packed) {
  if (!signature || !is_on_stack(arguments, signature->count * sizeof *arguments)) return {};
  memset(packed, 0, signature->size);
  for (int i = 0; i < signature->count; ++i) {
    if (!is_on_stack(arguments[i], signature->parameters[i].size)) return {};
    memcpy(packed + signature->parameters[i].offset, arguments[i], signature->parameters[i].size);
  }
  return {packed, signature->size};
}

cudaError_t launch(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared,
                   cudaStream_t stream, LaunchAttributes attributes = {}) {
  bool is_silent = has_chevrons;
  has_chevrons = false;
  const Signature *signature = find_signature(function);
  unsigned char packed[fragprobe::MAX_ATTACHED];
  cudaError_t status = call("launch", {function, grid, block, arguments, shared, stream, attributes.cluster,
                                       attributes.is_cooperative, attributes.is_programmatic, is_silent},
                            pack(signature, arguments, packed));
  if (status == cudaSuccess && !signature) learn_signature(function);
  if (status == cudaSuccess && attributes.programmatic_event)
    status = call("recordEarlyEvent", {attributes.programmatic_event, stream, true});
  if (status == cudaSuccess && attributes.start_event)
    status = call("recordEarlyEvent", {attributes.start_event, stream, false});
  return status;
}

}  // namespace

extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  if (pending_count == MAX_NESTED_LAUNCHES) fragprobe::missing("launches that are nested more than 64 deep");
  pending[pending_count++] = {grid, block, shared, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void *stream) {
  if (pending_count == 0) return FORWARD();
  Chevrons chevrons = pending[--pending_count];
  *grid = chevrons.grid;
  *block = chevrons.block;
  *shared = chevrons.shared;
  *(cudaStream_t *)stream = chevrons.stream;
  has_chevrons = true;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared,
                             cudaStream_t stream) {
  return launch(function, grid, block, arguments, shared, stream);
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                               cudaStream_t stream) {
  return launch(kernel, grid, block, arguments, shared, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                                        size_t shared, cudaStream_t stream) {
  LaunchAttributes attributes;
  attributes.is_cooperative = true;
  return launch(function, grid, block, arguments, shared, stream, attributes);
}

// A null configuration crashes the real runtime, here and in cudaOccupancyMaxActiveClusters. So it does ours.
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function, void **arguments) {
  return launch(function, config->gridDim, config->blockDim, arguments, config->dynamicSmemBytes, config->stream,
                read_attributes(config));
}
cudaError_t cudaLaunchKernelExC_ptsz(const cudaLaunchConfig_t *config, const void *function, void **arguments) {
  cudaLaunchConfig_t own = *config;
  own.stream = fragprobe::per_thread(own.stream);
  return cudaLaunchKernelExC(&own, function, arguments);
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

cudaError_t cudaFuncSetAttribute(const void *function, cudaFuncAttribute attribute, int value) {
  return FORWARD(function, attribute, value);
}
cudaError_t cudaFuncSetCacheConfig(const void *function, cudaFuncCache config) { return FORWARD(function, config); }
cudaError_t cudaFuncSetSharedMemConfig(const void *function, cudaSharedMemConfig) { return FORWARD(function); }

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function, int threads,
                                                          size_t shared) {
  return FORWARD(blocks, function, threads, shared);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *function, int threads,
                                                                   size_t shared, unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared);
}
cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t *shared, const void *function, int blocks, int threads) {
  return FORWARD(shared, function, blocks, threads);
}
cudaError_t cudaOccupancyMaxActiveClusters(int *clusters, const void *function, const cudaLaunchConfig_t *config) {
  return FORWARD(clusters, function, config->blockDim, config->dynamicSmemBytes, read_attributes(config).cluster);
}
cudaError_t cudaOccupancyMaxPotentialClusterSize(int *size, const void *function, const cudaLaunchConfig_t *) {
  return FORWARD(size, function);
}
}

ALSO_PER_THREAD(cudaLaunchKernel);
ALSO_PER_THREAD(__cudaLaunchKernel);
ALSO_PER_THREAD(cudaLaunchCooperativeKernel);
