#include "lookups.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include <initializer_list>

namespace fragprobe {

using LookUp = void *(*)(void *, const char *);

// A sanitizer comes here before anything has been set up, so this calls nothing else.
static LookUp next_dlsym() {
  static LookUp next;
  for (const char *version : {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"})
    if (!next) next = (LookUp)dlvsym(RTLD_NEXT, "dlsym", version);
  return next;
}

void *real_symbol(void *library, const char *name) { return next_dlsym()(library, name); }

void *library_with(void *library, const char *name) {
  Dl_info found;
  return dladdr(real_symbol(library, name), &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

// Another major version of the runtime has other structs. It is refused by name when it calls the driver.
static bool is_in_replaced_library(void *function) {
  Dl_info found;
  if (!dladdr(function, &found)) return false;
  char runtime[32];
  snprintf(runtime, sizeof runtime, "/libcudart.so.%d", CUDART_VERSION / 1000);
  for (const char *name : {(const char *)runtime, "/libcublas.so", "/libcublasLt.so", "/libcurand.so"})
    if (strstr(found.dli_fname, name)) return true;
  return false;
}

static void *replacement(void *library, const char *name) {
  if (strncmp(name, "nvrtc", 5) == 0) return nvrtc_replacement(library, name);
  if (strncmp(name, "nvJitLink", 9) == 0) return jit_link_replacement(library, name);
  void *real = strncmp(name, "cu", 2) == 0 ? real_symbol(library, name) : nullptr;
  return real && is_in_replaced_library(real) ? real_symbol(RTLD_DEFAULT, name) : nullptr;
}

static void *look_up_ours(void *library, const char *name) {
  void *ours = replacement(library, name);
  return ours ? ours : real_symbol(library, name);
}

extern "C" __attribute__((visibility("hidden"))) LookUp fragprobe_choose_dlsym(void *library, const char *name) {
  // We do not define nvJitLink's names, so a search of all libraries finds the real ones.
  if (library == RTLD_DEFAULT && name[0] == 'n' && name[1] == 'v' && name[2] == 'J' && replacement(library, name))
    return look_up_ours;
  return library == RTLD_NEXT || library == RTLD_DEFAULT ? next_dlsym() : look_up_ours;
}

}  // namespace fragprobe

// It ends in a jump, since the return address says what RTLD_NEXT and RTLD_DEFAULT mean.
asm(".pushsection .text; .balign 4; .globl dlsym; .type dlsym, %function; dlsym:"
#ifdef __x86_64__
    "push %rdi; push %rsi; push %rsi; call fragprobe_choose_dlsym; pop %rsi; pop %rsi; pop %rdi; jmp *%rax;"
#else
    "stp x0, x1, [sp, -32]!; str x30, [sp, 16]; bl fragprobe_choose_dlsym; mov x16, x0;"
    "ldr x30, [sp, 16]; ldp x0, x1, [sp], 32; br x16;"
#endif
    ".size dlsym, . - dlsym; .popsection");
