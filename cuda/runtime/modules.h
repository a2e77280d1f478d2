#pragma once

#include <stddef.h>

namespace fragprobe {

// As `_REGISTRATION` in runtime/symbols.py.
struct Registration {
  enum Kind : size_t { MODULE, END_OF_MODULE, NAME, MANAGED_VARIABLE } kind;
  const void *module, *address, *name;
};

// Those that fragprobe has not heard of yet. The caller frees them.
Registration *take_registrations(size_t &count);

// Another library may get the addresses of one that is unloaded. See launches.cpp.
void forget_signatures();

}  // namespace fragprobe
