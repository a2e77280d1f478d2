// Launches. They are the most frequent calls, so they bring their parameters with them.
#include <pthread.h>
#include <stdint.h>
#include <string.h>

#include "channel.h"
#include "modules.h"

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

struct Rare {  // what most launches lack
  const void *attributes;
  unsigned attribute_count;
  bool is_cooperative;
  void **extra;
};

// `name` is the call's, which says whether it is the driver's, and which stream is the null one.
cudaError_t launch(const char *name, const void *function, dim3 grid, dim3 block, void **arguments, size_t shared,
                   cudaStream_t stream, Rare rare = {}) {
  bool is_silent = has_chevrons;
  has_chevrons = false;
  const Signature *signature = find_signature(function);
  unsigned char packed[fragprobe::MAX_ATTACHED];
  cudaError_t status = call(name, {function, grid, block, arguments, shared, stream, rare.attributes,
                                   rare.attribute_count, rare.is_cooperative, rare.extra, is_silent},
                            pack(signature, arguments, packed));
  if (status == cudaSuccess && !signature) learn_signature(function);
  return status;
}

}  // namespace

void fragprobe::forget_signatures() {
  for (int i = 0; i < signature_count && i < MAX_SIGNATURES; ++i)
    __atomic_store_n(&signatures[i].function, (const void *)-1, __ATOMIC_RELAXED);
}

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

#define BOTH_FORMS(name, parameters, ...)                                \
  cudaError_t name parameters { return launch(__func__, __VA_ARGS__); } \
  cudaError_t name##_ptsz parameters { return launch(__func__, __VA_ARGS__); }

#define OF_THE_RUNTIME dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t stream
BOTH_FORMS(cudaLaunchKernel, (const void *function, OF_THE_RUNTIME), function, grid, block, arguments, shared, stream)
BOTH_FORMS(__cudaLaunchKernel, (cudaKernel_t kernel, OF_THE_RUNTIME), kernel, grid, block, arguments, shared, stream)
BOTH_FORMS(cudaLaunchCooperativeKernel, (const void *function, OF_THE_RUNTIME), function, grid, block, arguments, shared,
           stream, {nullptr, 0, true})

// A null configuration crashes the real runtime. So it does ours.
BOTH_FORMS(cudaLaunchKernelExC, (const cudaLaunchConfig_t *config, const void *function, void **arguments), function,
           config->gridDim, config->blockDim, arguments, config->dynamicSmemBytes, config->stream,
           {config->attrs, config->numAttrs})

#define OF_THE_DRIVER                                                                                    \
  const void *function, unsigned x, unsigned y, unsigned z, unsigned threads_x, unsigned threads_y, \
      unsigned threads_z, unsigned shared, cudaStream_t stream, void **arguments
BOTH_FORMS(cuLaunchKernel, (OF_THE_DRIVER, void **extra), function, {x, y, z}, {threads_x, threads_y, threads_z}, arguments,
           shared, stream, {nullptr, 0, false, extra})
BOTH_FORMS(cuLaunchCooperativeKernel, (OF_THE_DRIVER), function, {x, y, z}, {threads_x, threads_y, threads_z}, arguments,
           shared, stream, {nullptr, 0, true})

// A CUlaunchConfig differs from the runtime's only in the width of its shared memory's size.
BOTH_FORMS(cuLaunchKernelEx, (const cudaLaunchConfig_t *config, const void *function, void **arguments, void **extra),
           function, config->gridDim, config->blockDim, arguments, (unsigned)config->dynamicSmemBytes, config->stream,
           {config->attrs, config->numAttrs, false, extra})
}
