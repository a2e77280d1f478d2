// The stand-in for CUDA's runtime, driver and libraries. It only passes each call on to fragprobe
// (fragprobe/kernel/runtime), which decides the answer. Most calls need no code here: see entry.cpp.
//
// Static constructors and destructors may call it, so it has no object that needs either.
#pragma once

#include <cuda_runtime_api.h>
#include <stdint.h>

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

uint64_t call_for_word(const char *name, std::initializer_list<Argument> arguments, Attachment attachment);
cudaError_t call(const char *name, std::initializer_list<Argument> arguments, Attachment attachment = {});

// Whether this thread is in `call`.
bool is_calling();

// Ends the program, and has fragprobe report that it lacks this function.
[[noreturn]] void missing(const char *name);

}  // namespace fragprobe

using fragprobe::call;

#define FORWARD(...) call(__func__, {__VA_ARGS__})
#define FIELD(owner, name) {#name, &(owner)->name, sizeof((owner)->name)}
