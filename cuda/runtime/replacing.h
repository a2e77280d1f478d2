// Stand in front of a function of the C library.
#pragma once

#include <dlfcn.h>

#define REPLACE(Result, name, parameters)                        \
  extern "C" Result replaced_##name parameters __asm__(#name); \
  Result replaced_##name parameters

// Declares `next`, which is the library's own.
#define NEXT(name) static const auto next = (decltype(&replaced_##name))dlsym(RTLD_NEXT, #name)
