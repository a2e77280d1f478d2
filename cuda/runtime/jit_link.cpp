// Have the real nvJitLink keep the PTX in each cubin. The other end is runtime/jit_link.py.
//
// Link-time optimisation gives either PTX or a cubin. So such a link has a twin, which is asked for PTX.
#include <stdlib.h>
#include <string.h>

#include "channel.h"
#include "lookups.h"
#include "options.h"

namespace fragprobe {
namespace jit_link {

static void *library;

template <class... Arguments>
static int real(const char *name, Arguments... arguments) {
  return ((int (*)(Arguments...))real_symbol(library, name))(arguments...);
}

static int create(void **link, unsigned count, const char **options) {
  if (int status = real("nvJitLinkCreate", link, count, options)) return status;
  void *twin = nullptr;
  if (is_among("-lto", count, options) && !is_among("-ptx", count, options)) {
    const char *words[count + 2] = {"-ptx", "-lineinfo"};
    memcpy(words + 2, options, count * sizeof *words);
    bool has_lines = is_among("-g", count, options) || is_among("-lineinfo", count, options);
    if (has_lines) words[1] = words[0];
    if (real("nvJitLinkCreate", &twin, count + 2 - has_lines, words + has_lines)) twin = nullptr;
  }
  call("beginJitLink", {*link, twin});
  return 0;
}

static void *twin_of(void *link) { return (void *)call_for_word("twinOfJitLink", {link}, {}); }

static int add_data(void *link, int kind, const void *data, size_t size, const char *name) {
  if (int status = real("nvJitLinkAddData", link, kind, data, size, name)) return status;
  if (call_for_word("addDataToJitLink", {link, kind, data, size}, {}))
    real("nvJitLinkAddData", twin_of(link), kind, data, size, name);
  return 0;
}

static int add_file(void *link, int kind, const char *path) {
  if (int status = real("nvJitLinkAddFile", link, kind, path)) return status;
  if (call_for_word("addFileToJitLink", {link, kind, path}, {})) real("nvJitLinkAddFile", twin_of(link), kind, path);
  return 0;
}

// If the twin fails, its kernels are refused for their lack of PTX.
static int complete(void *link) {
  if (int status = real("nvJitLinkComplete", link)) return status;
  void *twin = twin_of(link);
  size_t size;
  if (twin && !real("nvJitLinkComplete", twin) && !real("nvJitLinkGetLinkedPtxSize", twin, &size)) {
    char *ptx = (char *)malloc(size);
    constexpr int PTX = 2;
    if (!real("nvJitLinkGetLinkedPtx", twin, ptx)) call("addDataToJitLink", {link, PTX, ptx, size});
    free(ptx);
  }
  return 0;
}

// Gives the size of the cubin with its PTX, and writes that unless `out` is null.
static int cubin_with_ptx(void *link, size_t *size, void *out) {
  if (int status = real("nvJitLinkGetLinkedCubinSize", link, size)) return status;
  char *cubin = (char *)malloc(*size);
  int status = real("nvJitLinkGetLinkedCubin", link, cubin);
  if (!status) call("addPtxOfJitLink", {link, cubin, *size, size, out});
  free(cubin);
  return status;
}

static int cubin_size(void *link, size_t *size) { return cubin_with_ptx(link, size, nullptr); }

static int cubin(void *link, void *out) {
  size_t size;
  return cubin_with_ptx(link, &size, out);
}

static int destroy(void **link) {
  void *twin = link && *link ? (void *)call_for_word("endJitLink", {*link}, {}) : nullptr;
  if (twin) real("nvJitLinkDestroy", &twin);
  return real("nvJitLinkDestroy", link);
}

}  // namespace jit_link

void *jit_link_replacement(void *library, const char *name) {
  using namespace jit_link;
  void *opened = library_with(library, "nvJitLinkCreate");
  void *first = __sync_val_compare_and_swap(&jit_link::library, nullptr, opened);
  if (!opened || (first && first != opened)) return nullptr;  // the cubins of a second one are refused
  struct { const char *name; void *function; } replacements[] = {
      {"Create", (void *)create},     {"AddData", (void *)add_data},    {"AddFile", (void *)add_file},
      {"Complete", (void *)complete}, {"GetLinkedCubin", (void *)cubin}, {"GetLinkedCubinSize", (void *)cubin_size},
      {"Destroy", (void *)destroy}};
  for (auto each : replacements)
    if (strcmp(name + strlen("nvJitLink"), each.name) == 0) return each.function;
  return nullptr;
}

}  // namespace fragprobe
