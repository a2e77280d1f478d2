// Attach the program to the fragprobe that started it, and leave a note if it crashes.
#include "process.h"

#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <initializer_list>

namespace fragprobe {

// Shared with fragprobe, which reads it once the program has ended. See runtime/process.py.
struct LastNote {
  uint64_t called_after_fork;
  void *fault_address;
  Stack stack;
};

static LastNote *last_note;
static int socket_to_fragprobe;
static bool is_forked;

bool has_forked() { return is_forked; }

int trace_stack(Stack &stack) { return backtrace(stack, sizeof stack / sizeof *stack); }

static void note_signal(int number, siginfo_t *info, void *) {
  if (!is_forked) {
    last_note->fault_address = number == SIGSEGV && info->si_code > 0 ? info->si_addr : nullptr;
    trace_stack(last_note->stack);
  }
  if (number == SIGXCPU) fflush(stdout);  // the time limit: if this hangs, fragprobe kills the program
  raise(number);
}

static void watch_signals() {
  Stack unused;
  trace_stack(unused);  // the first use loads a library, which a signal handler must not do
  static char spare[1 << 16];  // for the handler, if the main thread has overflowed its stack
  stack_t spare_stack = {spare, 0, sizeof spare};
  sigaltstack(&spare_stack, nullptr);
  for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGXCPU}) {
    struct sigaction action;
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_DFL) continue;  // a sanitizer came first
    action.sa_sigaction = note_signal;
    action.sa_flags = SA_SIGINFO | SA_RESETHAND | SA_ONSTACK;
    sigaction(number, &action, nullptr);
  }
}

static void leave_in_forked_process() {
  is_forked = true;
  close(socket_to_fragprobe);
}

static void attach() {
  const char *setting = getenv("FRAGPROBE_RUNTIME");
  int note, memory;
  size_t base, size;
  if (!setting || sscanf(setting, "%d %d %d %zu %zu", &socket_to_fragprobe, &note, &memory, &base, &size) != 5) {
    fputs("This program has no CUDA runtime unless `fragprobe run` itself starts it.\n", stderr);
    _exit(3);
  }
  unsetenv("FRAGPROBE_RUNTIME");
  last_note = (LastNote *)mmap(nullptr, sizeof(LastNote), PROT_READ | PROT_WRITE, MAP_SHARED, note, 0);
  // The host cannot touch device memory. fragprobe opens up the pages of managed and pinned allocations.
  if (last_note == MAP_FAILED || mmap((void *)base, size, PROT_NONE, MAP_SHARED, memory, 0) != (void *)base) {
    fputs("fragprobe cannot map device memory into the program.\n", stderr);
    _exit(3);
  }
  close(note);
  close(memory);
  fcntl(socket_to_fragprobe, F_SETFD, FD_CLOEXEC);
  pthread_atfork(nullptr, nullptr, leave_in_forked_process);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  rlimit no_core_file = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  watch_signals();
}

int channel() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, attach);
  if (is_forked) {
    last_note->called_after_fork = true;
    _exit(3);
  }
  return socket_to_fragprobe;
}

__attribute__((constructor(101))) static void attach_before_the_program_starts() { channel(); }

}  // namespace fragprobe
