// The stand-in CUDA runtime. It only passes each call on to fragprobe (fragprobe/kernel/runtime), which
// decides the answer. What is left here is the layout of CUDA's structs, which depends on the toolkit.
//
// Static constructors and destructors may call it, so it has no object that needs either.
#pragma once

#include <cuda_runtime_api.h>
#include <initializer_list>

namespace fragprobe {

// One argument of a call, as text: a number, or several with commas between them.
struct Argument {
  char text[96];

  Argument(int value);
  Argument(unsigned value);
  Argument(unsigned long value);
  Argument(unsigned long long value);
  Argument(const void *pointer);
  Argument(size_t x, size_t y, size_t z);
  Argument(dim3 size) : Argument(size.x, size.y, size.z) {}
  // An integer field of a struct, for fragprobe to fill in.
  Argument(const char *name, const void *address, size_t size);
};

// Bytes that go with a call, so that fragprobe need not ask for them.
struct Attachment {
  const unsigned char *bytes;
  size_t size;
};
constexpr size_t MAX_ATTACHED = 2048;

cudaError_t call(const char *name, std::initializer_list<Argument> arguments, Attachment attachment = {});

// Whether this thread is in `call`.
bool is_calling();

inline cudaStream_t per_thread(cudaStream_t stream) { return stream ? stream : cudaStreamPerThread; }
template <class Other>
Other per_thread(Other argument) { return argument; }

template <class Function, Function *function>
struct PerThread;
template <class Status, class... Parameters, Status (*function)(Parameters...)>
struct PerThread<Status(Parameters...), function> {
  static Status forward(Parameters... arguments) { return function(per_thread(arguments)...); }
};

// Ends the program, and has fragprobe report that it lacks this function.
[[noreturn]] void missing(const char *name);

}  // namespace fragprobe

using fragprobe::call;

#define FORWARD(...) call(__func__, {__VA_ARGS__})
#define FIELD(owner, name) {#name, &(owner)->name, sizeof((owner)->name)}

#define ALSO_NAMED(function, suffix) \
  extern "C" decltype(function) function##suffix __attribute__((alias(#function)))

// The form of a call to which the null stream is the thread's own default stream.
#define ALSO_PER_THREAD(function)                                                           \
  extern "C" decltype(&function) resolve_##function() {                                     \
    return fragprobe::PerThread<decltype(function), function>::forward;                     \
  }                                                                                         \
  extern "C" decltype(function) function##_ptsz __attribute__((ifunc("resolve_" #function)))
