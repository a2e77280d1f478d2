// Attach the process to the fragprobe that it runs under, and leave a note of how it ends.
#include "process.h"

#include <elf.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <initializer_list>

#include "python.h"

namespace fragprobe {

// Shared with fragprobe, which reads it once the program has ended. See runtime/process.py.
struct LastNote {
  enum : uint64_t { NONE, CALL_AFTER_FORK, NO_ROOM_FOR_MEMORY, CLOSED_CHANNEL, LINKED_STATICALLY } problem;
  int64_t status;  // minus the signal, if one ended it
  void *fault_address;
  Stack stack;
};

static LastNote *last_note;
static int socket_to_fragprobe;
static char *device_memory;
static size_t device_memory_size;
static bool is_attached, is_forked, was_started_by_fragprobe;

bool has_forked() { return is_forked; }

bool has_device() { return is_attached; }

int trace_stack(Stack &stack, bool needs_native) {
  const PythonLines *lines = python_lines();
  int count = lines ? lines->count : 0;
  int depth = needs_native || !count ? backtrace(stack, sizeof stack / sizeof *stack - count) : 0;
  for (int i = 0; i < count; ++i) stack[depth++] = lines->words[i];
  return depth;
}

static void note_signal(int number, siginfo_t *info, void *) {
  if (is_attached) {
    last_note->status = -number;
    last_note->fault_address = number == SIGSEGV && info->si_code > 0 ? info->si_addr : nullptr;
    trace_stack(last_note->stack);
  }
  if (number == SIGXCPU) fflush(stdout);  // the time limit: if this hangs, fragprobe kills the program
  raise(number);
}

static void note_exit(int status, void *) {
  if (is_attached) last_note->status = status & 255;
}

static void watch_signals() {
  Stack unused;
  trace_stack(unused);  // the first use loads a library, which a signal handler must not do
  static char spare[1 << 16];  // for the handler, if the main thread has overflowed its stack
  stack_t spare_stack = {spare, 0, sizeof spare}, present;
  if (sigaltstack(nullptr, &present) == 0 && present.ss_flags & SS_DISABLE) sigaltstack(&spare_stack, nullptr);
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
  if (is_attached) close(socket_to_fragprobe);
  is_forked = true, is_attached = false;
}

// A program that `run` starts inherits its socket. Under `exec`, each process connects to the command's.
constexpr char INHERITED_SOCKET[] = "FRAGPROBE_RUNTIME", SOCKET_NAME[] = "FRAGPROBE_SOCKET";

[[noreturn]] static void give_up(const char *problem) {
  fprintf(stderr, "%s: %s\n", program_invocation_short_name, problem);
  _exit(3);
}

// These two make system calls of their own, since a global variable of the program may be called `socket`.
static int connect_to(const char *name) {
  sockaddr_un address = {AF_UNIX};
  strncpy(address.sun_path + 1, name, sizeof address.sun_path - 2);  // it is no file, and so leaves none behind
  size_t size = offsetof(sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
  int connection = syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  long failed;
  do failed = syscall(SYS_connect, connection, &address, size);
  while (failed && errno == EINTR);
  ucred peer;
  socklen_t peer_size = sizeof peer;
  if (failed || getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) || peer.uid != geteuid())
    give_up("CUDA cannot reach the `fragprobe exec` that this process runs under. It has ended, or is another user's.");
  return connection;
}

struct Greeting {
  char *base;
  size_t size;
};

static Greeting receive_greeting(int (&files)[2]) {
  Greeting greeting;
  iovec data = {&greeting, sizeof greeting};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof files)];
  msghdr message = {nullptr, 0, &data, 1, control, sizeof control};
  long size;
  do size = syscall(SYS_recvmsg, socket_to_fragprobe, &message, MSG_CMSG_CLOEXEC);
  while (size < 0 && errno == EINTR);
  if (size != sizeof greeting || !CMSG_FIRSTHDR(&message)) give_up("fragprobe cannot give this process a device.");
  memcpy(files, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof files);
  return greeting;
}

static void attach() {
  if (const char *inherited = getenv(INHERITED_SOCKET)) {
    socket_to_fragprobe = atoi(inherited);
    was_started_by_fragprobe = true;
    unsetenv(INHERITED_SOCKET);
    fcntl(socket_to_fragprobe, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
  } else if (const char *name = getenv(SOCKET_NAME)) {
    socket_to_fragprobe = connect_to(name);
  } else {
    give_up("This program has no CUDA runtime unless `fragprobe run` itself starts it.");
  }
  int files[2];
  auto [base, size] = receive_greeting(files);
  last_note = (LastNote *)mmap(nullptr, sizeof(LastNote), PROT_READ | PROT_WRITE, MAP_SHARED, files[0], 0);
  // The host cannot touch device memory. fragprobe opens up the pages of managed and pinned allocations.
  if (last_note == MAP_FAILED) give_up("fragprobe cannot share memory with this process.");
  if (!is_forked && mmap(base, size, PROT_NONE, MAP_SHARED, files[1], 0) != base) {
    last_note->problem = LastNote::NO_ROOM_FOR_MEMORY;
    _exit(3);
  }
  for (int file : files) close(file);
  device_memory = base, device_memory_size = size;
  is_attached = true;
  if (is_forked) return;
  pthread_atfork(nullptr, nullptr, leave_in_forked_process);
  rlimit no_core_file = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  on_exit(note_exit, nullptr);
  watch_signals();
}

bool is_device_address(const void *address) { return (uintptr_t)address - (uintptr_t)device_memory < device_memory_size; }

void *open_to_host(const void *address) {
  static char *second_mapping;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    second_mapping = (char *)mremap(device_memory, 0, device_memory_size, MREMAP_MAYMOVE);
    if (second_mapping != MAP_FAILED && mprotect(second_mapping, device_memory_size, PROT_READ | PROT_WRITE) == 0) return;
    last_note->problem = LastNote::NO_ROOM_FOR_MEMORY;
    _exit(3);
  });
  return second_mapping + ((char *)address - device_memory);
}

int channel() {
  if (is_forked && was_started_by_fragprobe) {
    last_note->problem = LastNote::CALL_AFTER_FORK;
    _exit(3);
  }
  if (!is_attached) attach();
  return socket_to_fragprobe;
}

void report_closed_channel() {
  if (!was_started_by_fragprobe) is_forked = true, attach();  // our first server has taken the process to have ended
  last_note->problem = LastNote::CLOSED_CHANNEL;
  _exit(3);
}

// Such a program can open this library as its driver, but gives it no thread-local variables.
static bool is_linked_statically() {
  const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
  for (size_t i = 0; i < getauxval(AT_PHNUM); ++i)
    if (segments[i].p_type == PT_INTERP) return false;
  return segments && getenv(SOCKET_NAME);
}

// So that `run` can say where even a program that makes no call has crashed.
__attribute__((constructor)) static void attach_before_the_program_starts() {
  if (getenv(INHERITED_SOCKET)) channel();
  if (!is_linked_statically()) return;
  is_forked = true, attach();  // which then needs no such variables
  last_note->problem = LastNote::LINKED_STATICALLY;
  _exit(3);
}

}  // namespace fragprobe
