#pragma once

#include <signal.h>

namespace fragprobe {

// Handle SIGSEGV or SIGTRAP ahead of the program's own handler, even of one that it sets later.
void come_first(int number, void (*handler)(int, siginfo_t *, void *));

// From such a handler: do what the program has asked for.
void pass_on(int number, siginfo_t *info, void *context);

}  // namespace fragprobe
