// Part of a program that mentions functions or variables that nothing defines. See build/stubs.py.
#include <setjmp.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "../channel.h"

using Initializer = void (*)(int, char **, char **);

extern "C" {
extern Initializer __init_array_start[], __init_array_end[];
extern char __start_fragprobe_unlinked[] __attribute__((weak)), __stop_fragprobe_unlinked[] __attribute__((weak));
int programs_main(int, char **, char **) __asm__("main");
}

namespace fragprobe {

static thread_local bool is_initializing;
static jmp_buf end_of_initializer;

// fragprobe answers only if the rest of the initializer can be skipped.
void unlinked(const char *name) {
  FORWARD(name, is_initializing);
  longjmp(end_of_initializer, 1);
}

static void initialize(Initializer initializer, int count, char **arguments, char **environment) {
  is_initializing = true;
  if (!setjmp(end_of_initializer)) initializer(count, arguments, environment);
  is_initializing = false;
}

// Takes over from the C library after the initializer `first`, so that a later one can be left half way.
void start_with_gaps(void *first, int count, char **arguments, char **environment) {
  mprotect(__start_fragprobe_unlinked, __stop_fragprobe_unlinked - __start_fragprobe_unlinked, PROT_NONE);
  Initializer *next = __init_array_start;
  while ((void *)*next != first) ++next;
  while (++next != __init_array_end) initialize(*next, count, arguments, environment);
  exit(programs_main(count, arguments, environment));
}

}  // namespace fragprobe
