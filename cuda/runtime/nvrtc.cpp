// Have the real NVRTC keep the PTX, with its lines, in each cubin.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "channel.h"
#include "lookups.h"
#include "options.h"

namespace fragprobe {

// A process may have several, such as torch's and CuPy's. Number 0 is the one that it is linked to.
constexpr int MAX_NVRTCS = 4;
static void *opened_nvrtcs[MAX_NVRTCS];

template <int number>
struct Nvrtc {
  template <class... Arguments>
  static int real(const char *name, Arguments... arguments) {
    constexpr int INTERNAL_ERROR = 11;
    void *function = real_symbol(number ? opened_nvrtcs[number] : RTLD_NEXT, name);
    for (const char *file : {"libnvrtc.so.13", "libnvrtc.so.12"})  // which may be private to another library
      if (void *library = function ? nullptr : dlopen(file, RTLD_LAZY | RTLD_NOLOAD)) function = real_symbol(library, name);
    return function ? ((int (*)(Arguments...))function)(arguments...) : INTERNAL_ERROR;
  }

  static int compile(void *program, int count, const char *const *options) {
    if (count < 0 || (count && !options)) return real("nvrtcCompileProgram", program, count, options);
    bool has_lines = false;
    for (const char *option : {"-G", "--device-debug", "-lineinfo", "--generate-line-info"})
      has_lines |= is_among(option, count, options);
    const char *words[count + 1];
    memcpy(words, options, count * sizeof *words);
    words[count] = "-lineinfo";
    return real("nvrtcCompileProgram", program, count + !has_lines, (const char **)words);
  }

  // Gives the size of the cubin with its PTX, and writes that unless `out` is null.
  static int cubin_with_ptx(void *program, size_t *size, char *out) {
    size_t ptx_size = 0;
    if (int status = real("nvrtcGetCUBINSize", program, size)) return status;
    if (*size == 0 || real("nvrtcGetPTXSize", program, &ptx_size) || ptx_size <= 1)
      return out ? real("nvrtcGetCUBIN", program, out) : 0;
    char *cubin = (char *)malloc(*size), *ptx = (char *)malloc(ptx_size);
    int status = real("nvrtcGetCUBIN", program, cubin);
    if (!status) status = real("nvrtcGetPTX", program, ptx);
    if (!status) call("addPtx", {cubin, *size, ptx, size, out});
    free(cubin), free(ptx);
    return status;
  }

  static int cubin_size(void *program, size_t *size) { return cubin_with_ptx(program, size, nullptr); }

  static int cubin(void *program, char *out) {
    size_t size;
    return cubin_with_ptx(program, &size, out);
  }

  static void *replacement(const char *name) {
    if (strcmp(name, "nvrtcCompileProgram") == 0) return (void *)compile;
    if (strcmp(name, "nvrtcGetCUBINSize") == 0) return (void *)cubin_size;
    return strcmp(name, "nvrtcGetCUBIN") == 0 ? (void *)cubin : nullptr;
  }
};

void *nvrtc_replacement(void *library, const char *name) {
  void *(*const replacements[MAX_NVRTCS])(const char *) = {Nvrtc<0>::replacement, Nvrtc<1>::replacement,
                                                           Nvrtc<2>::replacement, Nvrtc<3>::replacement};
  void *nvrtc = replacements[0](name) ? library_with(library, "nvrtcCreateProgram") : nullptr;
  for (int number = 1; nvrtc && number < MAX_NVRTCS; ++number) {
    void *present = __sync_val_compare_and_swap(&opened_nvrtcs[number], nullptr, nvrtc);
    if (!present || present == nvrtc) return replacements[number](name);
  }
  return nullptr;  // its cubins are refused for their lack of PTX
}

}  // namespace fragprobe

extern "C" {

int nvrtcCompileProgram(void *program, int count, const char *const *options) {
  return fragprobe::Nvrtc<0>::compile(program, count, options);
}

int nvrtcGetCUBINSize(void *program, size_t *size) { return fragprobe::Nvrtc<0>::cubin_size(program, size); }

int nvrtcGetCUBIN(void *program, char *out) { return fragprobe::Nvrtc<0>::cubin(program, out); }
}
