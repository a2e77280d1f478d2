// Stand in front of a function of the C library. Ours is weak, since a program may use its name.
#pragma once

#include <dlfcn.h>

extern "C" void *__real_dlsym(void *library, const char *name);

#define REPLACE(Result, name, parameters)                                              \
  extern "C" Result replaced_##name parameters __asm__(#name) __attribute__((weak)); \
  Result replaced_##name parameters

// Declares `next`, which is the library's own.
#define NEXT(name) static const auto next = (decltype(&replaced_##name))__real_dlsym(RTLD_NEXT, #name)
