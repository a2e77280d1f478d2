// Have the compilers that a command runs keep what fragprobe needs: the PTX with its lines, and a runtime that can be
// replaced. Every process under `exec` loads this library, so that works wherever a build finds its compiler.
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "channel.h"

namespace {

constexpr char PYTHON[] = "FRAGPROBE_PYTHON", WRAPPERS[] = "FRAGPROBE_WRAPPERS";  // see command/environment.py

bool is_among(const char *word, int count, const char *const *words) {
  for (int i = 0; i < count; ++i)
    if (strcmp(words[i], word) == 0) return true;
  return false;
}

bool is_linker(const char *name) {
  const char *last_part = strrchr(name, '-') ? strrchr(name, '-') + 1 : name;  // as in x86_64-linux-gnu-ld
  const char *linkers[] = {"ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold", "mold"};
  return is_among(last_part, sizeof linkers / sizeof *linkers, linkers);
}

// In place of this process.
void start(const char *program, std::initializer_list<const char *> first, int count, char **rest) {
  const char *words[first.size() + count + 1];
  memcpy(words, first.begin(), first.size() * sizeof *words);
  memcpy(words + first.size(), rest, (count + 1) * sizeof *words);
  execv(program, (char **)words);
  fprintf(stderr, "fragprobe cannot start %s: %s\n", program, strerror(errno));
  _exit(3);
}

__attribute__((constructor)) void wrap_compiler(int count, char **arguments) {
  const char *python = getenv(PYTHON), *wrappers = getenv(WRAPPERS), *name = program_invocation_short_name;
  if (!python || !wrappers) return;
  const char *wrapper = strncmp(name, "ptxas", 5) == 0 ? "assembler" : is_linker(name) ? "linker" : nullptr;
  bool lacks_lines = strcmp(name, "cicc") == 0 && !is_among("-g", count, arguments) &&
                     !is_among("-generate-line-info", count, arguments);
  char tool[4096] = {}, script[4096];
  if (!(wrapper || lacks_lines) || readlink("/proc/self/exe", tool, sizeof tool - 1) < 0) return;
  if (lacks_lines) start(tool, {arguments[0], "-generate-line-info"}, count - 1, arguments + 1);
  snprintf(script, sizeof script, "%s/%s.py", wrappers, wrapper);
  start(python, {python, "-I", "-S", script, tool}, count, arguments);
}

template <class... Arguments>
int nvrtc(const char *name, Arguments... arguments) {
  constexpr int INTERNAL_ERROR = 11;
  void *function = dlsym(RTLD_NEXT, name);
  for (const char *file : {"libnvrtc.so.13", "libnvrtc.so.12"})  // which may be private to another library
    if (void *library = function ? nullptr : dlopen(file, RTLD_LAZY | RTLD_NOLOAD)) function = dlsym(library, name);
  return function ? ((int (*)(Arguments...))function)(arguments...) : INTERNAL_ERROR;
}

// Gives the size of the cubin with its PTX, and writes that unless `out` is null.
int cubin_with_ptx(void *program, size_t *size, char *out) {
  size_t ptx_size = 0;
  if (int status = nvrtc("nvrtcGetCUBINSize", program, size)) return status;
  if (*size == 0 || nvrtc("nvrtcGetPTXSize", program, &ptx_size) || ptx_size <= 1)
    return out ? nvrtc("nvrtcGetCUBIN", program, out) : 0;
  char *cubin = (char *)malloc(*size), *ptx = (char *)malloc(ptx_size);
  int status = nvrtc("nvrtcGetCUBIN", program, cubin);
  if (!status) status = nvrtc("nvrtcGetPTX", program, ptx);
  if (!status) call("addPtx", {cubin, *size, ptx, size, out});
  free(cubin), free(ptx);
  return status;
}

}  // namespace

extern "C" {

int nvrtcCompileProgram(void *program, int count, const char *const *options) {
  if (count < 0 || (count && !options)) return nvrtc(__func__, program, count, options);
  bool has_lines = false;
  for (const char *option : {"-G", "--device-debug", "-lineinfo", "--generate-line-info"})
    has_lines |= is_among(option, count, options);
  const char *words[count + 1];
  memcpy(words, options, count * sizeof *words);
  words[count] = "-lineinfo";
  return nvrtc(__func__, program, count + !has_lines, (const char **)words);
}

int nvrtcGetCUBINSize(void *program, size_t *size) { return cubin_with_ptx(program, size, nullptr); }

int nvrtcGetCUBIN(void *program, char *out) {
  size_t size;
  return cubin_with_ptx(program, &size, out);
}
}
