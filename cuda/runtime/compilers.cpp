// Have the compilers that a command runs keep what fragprobe needs: the PTX with its lines, and a runtime that can be
// replaced. Every process under `exec` loads this library, so that works wherever a build finds its compiler.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <initializer_list>

#include "options.h"

namespace {

constexpr char PYTHON[] = "FRAGPROBE_PYTHON", WRAPPERS[] = "FRAGPROBE_WRAPPERS";  // see command/environment.py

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

}  // namespace
