// Send a call to fragprobe, and carry out its commands until the answer comes. See runtime/channel.py.
#include "channel.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guards.h"
#include "modules.h"
#include "process.h"
#include "python.h"

namespace fragprobe {

Argument::Argument(int value) { sprintf(text, "%d", value); }
Argument::Argument(unsigned value) { sprintf(text, "%u", value); }
Argument::Argument(unsigned long value) { sprintf(text, "%lu", value); }
Argument::Argument(unsigned long long value) { sprintf(text, "%llu", value); }
Argument::Argument(const void *pointer) : Argument((uintptr_t)pointer) {}
Argument::Argument(size_t x, size_t y, size_t z) { sprintf(text, "%zu,%zu,%zu", x, y, z); }
Argument::Argument(const char *name, const void *address, size_t size) {
  sprintf(text, "%s=%zu,%zu", name, (size_t)address, size);
}

enum Action : uint64_t {
  RETURN, READ, WRITE, MEASURE_STRING, ALLOW, FORBID, PRINT, TRACE_STACK, QUIT, READ_ROWS, WRITE_ROWS, PROTECT,
  TRY_TO_PROTECT, TRACE_LATER_STACKS, KEEP, FIND_FUNCTION, CALL, EXIT
};

struct Command {
  Action action;
  char *address;
  uint64_t size, rows, pitch;
};

static pthread_mutex_t one_call_at_a_time = PTHREAD_MUTEX_INITIALIZER;
static thread_local bool has_lock;

static bool has_announced_fork, has_announced_tests;

// Another thread may have held the lock, and the new process lacks that thread.
__attribute__((constructor)) static void prepare_for_fork() {
  pthread_atfork(nullptr, nullptr, [] { one_call_at_a_time = PTHREAD_MUTEX_INITIALIZER, has_announced_fork = false; });
}

bool is_calling() { return has_lock; }

// The program passed a bad host pointer. A real access tells fragprobe the address, which it can explain.
static void crash_in(const volatile char *data, size_t size) {
  for (size_t i = 0; i < size; ++i) (void)data[i];
  raise(SIGSEGV);  // the bytes are read-only
}

// Not through `send` and `recv`, since a global variable of the program with such a name replaces the function.
static void transfer(long system_call, char *data, size_t size) {
  while (size) {
    long count = syscall(system_call, channel(), data, size, MSG_NOSIGNAL, nullptr, nullptr);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0 && errno == EFAULT) crash_in(data, size);
    if (count < 0 && (errno == EBADF || errno == ENOTSOCK)) report_closed_channel();
    if (count <= 0) _exit(3);  // fragprobe has gone
    data += count;
    size -= count;
  }
}

static void send_all(const void *data, size_t size) { transfer(SYS_sendto, (char *)data, size); }
static void receive_all(void *data, size_t size) { transfer(SYS_recvfrom, (char *)data, size); }

static void send_number(uint64_t number) { send_all(&number, sizeof number); }

// The calls whose stack fragprobe wants each time. It comes with the request, which saves a round trip.
constexpr int MAX_TRACED = 32;
static const char *present_call, *traced_calls[MAX_TRACED];
static int traced_count;

static bool is_traced(const char *name) {
  for (int i = 0; i < traced_count; ++i)
    if (traced_calls[i] == name) return true;
  return false;
}

static char *append_bytes(char *end, const void *bytes, size_t size) {
  *end++ = '|';
  for (size_t i = 0; i < size; ++i)
    for (int shift : {4, 0}) *end++ = "0123456789abcdef"[((const unsigned char *)bytes)[i] >> shift & 15];
  return end;
}

static char *append_stack(char *end) {
  Stack stack = {};
  // A library's own frames are many, and say nothing.
  bool is_by_library = strncmp(present_call, "torch", 5) == 0 || strcmp(present_call, "allocateForLibrary") == 0;
  return append_bytes(end, stack, trace_stack(stack, !is_by_library) * sizeof *stack);
}

static void send_request(const char *name, std::initializer_list<Argument> arguments, Attachment attachment) {
  static char line[16384 + 2 * MAX_ATTACHED];
  static thread_local long thread;
  if (!thread) thread = syscall(SYS_gettid);
  char *end = line + sprintf(line, "%ld %s", thread, name);
  for (const Argument &argument : arguments) {
    *end++ = ' ';
    for (const char *letter = argument.text; *letter; ++letter) *end++ = *letter;
  }
  end = append_bytes(end, attachment.bytes, attachment.size);
  present_call = name;
  if (is_traced(name)) end = append_stack(end);
  *end++ = '\n';
  send_all(line, end - line);
}

// Through the program's own stdout, so that it follows what the host has printed so far.
static void print(size_t size) {
  char part[4096];
  while (size) {
    size_t count = size < sizeof part ? size : sizeof part;
    receive_all(part, count);
    fwrite(part, 1, count, stdout);
    size -= count;
  }
  fflush(stdout);
}

// Short rows travel together, since a system call for each would take long. See MOST_BYTES_IN_ROWS.
static char packed_rows[1 << 16];

static void send_rows(Command command) {
  for (uint64_t row = 0; row < command.rows; ++row)
    memcpy(packed_rows + row * command.size, command.address + row * command.pitch, command.size);
  send_all(packed_rows, command.rows * command.size);
}

static void receive_rows(Command command) {
  receive_all(packed_rows, command.rows * command.size);
  for (uint64_t row = 0; row < command.rows; ++row)
    memcpy(command.address + row * command.pitch, packed_rows + row * command.size, command.size);
}

static void send_stack() {
  Stack stack = {};
  trace_stack(stack);
  send_all(stack, sizeof stack);
}

static char *receive_copy(size_t size) {
  char *copy = (char *)malloc(size);
  if (!copy) abort();
  receive_all(copy, size);
  return copy;
}

static void send_function(size_t name_size) {
  char *name = receive_copy(name_size);
  send_number((uintptr_t)dlsym(RTLD_DEFAULT, name));
  free(name);
}

static int status_of_quitting = -1;

// Flushing needs Python's lock, whose holder may be waiting for ours. So that thread gets its turn, and quits too.
[[noreturn]] static void quit(int status) {
  status_of_quitting = status;
  has_lock = false;
  pthread_mutex_unlock(&one_call_at_a_time);
  flush_python_output();
  fflush(stdout);
  _exit(status);
}

static void obey(Command command) {
  switch (command.action) {
    case READ: return send_all(command.address, command.size);
    case WRITE: return receive_all(command.address, command.size);
    case READ_ROWS: return send_rows(command);
    case WRITE_ROWS: return receive_rows(command);
    case MEASURE_STRING: return send_number(strlen(command.address));
    case ALLOW: return send_number(mprotect(command.address, command.size, PROT_READ | PROT_WRITE) == 0);
    case FORBID: return (void)mprotect(command.address, command.size, PROT_NONE);
    case PROTECT: return (void)protect(command.address, command.size, command.rows);
    case TRY_TO_PROTECT: return send_number(protect(command.address, command.size, command.rows));
    case PRINT: return print(command.size);
    case KEEP: return send_number((uintptr_t)receive_copy(command.size));
    case FIND_FUNCTION: return send_function(command.size);
    case TRACE_STACK: return send_stack();
    case TRACE_LATER_STACKS:
      if (traced_count < MAX_TRACED && !is_traced(present_call)) traced_calls[traced_count++] = present_call;
      return;
    default: quit(command.size);
  }
}

// Returns the command that ends the exchange.
static Command ask(const char *name, std::initializer_list<Argument> arguments, Attachment attachment) {
  send_request(name, arguments, attachment);
  for (Command command;; obey(command)) {
    receive_all(&command, sizeof command);
    if (command.action == RETURN || command.action == CALL || command.action == EXIT) return command;
  }
}

static Command ask_in_turn(const char *name, std::initializer_list<Argument> arguments, Attachment attachment) {
  PythonLines lines;
  pthread_mutex_lock(&one_call_at_a_time);
  has_lock = true;
  if (status_of_quitting >= 0) quit(status_of_quitting);
  if (has_forked() && !has_announced_fork) has_announced_fork = true, ask("forked", {}, {});
  if (runs_tests() && !has_announced_tests) has_announced_tests = true, ask("runsTests", {}, {});
  size_t count;
  if (Registration *registrations = take_registrations(count)) {
    ask("register", {registrations, count}, {});
    free(registrations);
  }
  Command command = ask(name, arguments, attachment);
  has_lock = false;
  pthread_mutex_unlock(&one_call_at_a_time);
  return command;
}

uint64_t call_for_word(const char *name, std::initializer_list<Argument> arguments, Attachment attachment) {
  int programs_errno = errno;
  Command command = ask_in_turn(name, arguments, attachment);
  while (command.action == CALL) {  // without the lock, since the function may wait for another thread
    auto function = (uint64_t(*)(uint64_t, uint64_t, uint64_t))command.address;
    command = ask_in_turn("resume", {function(command.size, command.rows, command.pitch)}, {});
  }
  if (command.action == EXIT) flush_python_output(), exit(0);
  errno = programs_errno;
  return command.size;
}

cudaError_t call(const char *name, std::initializer_list<Argument> arguments, Attachment attachment) {
  return (cudaError_t)call_for_word(name, arguments, attachment);
}

void missing(const char *name) {
  call("missing", {name});
  _exit(3);
}

}  // namespace fragprobe
