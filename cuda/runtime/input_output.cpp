// A system call fails on a protected page, with no signal. So these pass it a copy of such a buffer, and the
// copying is then checked like any access by the host. They are weak, since a program may use their names.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "guards.h"

extern "C" void *__real_dlsym(void *library, const char *name);

namespace {

// The bytes of some buffers, side by side in memory that is never protected.
class Staged {
 public:
  Staged(const iovec *parts, int count) : parts(parts), count(count) {
    bool is_needed = false;
    for (int i = 0; i < count; ++i) {
      is_needed |= fragprobe::may_be_guarded(parts[i].iov_base, parts[i].iov_len);
      whole.iov_len += parts[i].iov_len;
    }
    if (is_needed && posix_memalign(&whole.iov_base, DIRECT_ALIGNMENT, whole.iov_len)) whole.iov_base = nullptr;
  }
  ~Staged() {
    if (whole.iov_base) free(whole.iov_base);
  }

  void gather() { move(whole.iov_len, false); }
  void scatter(ssize_t size) { move(size < 0 ? 0 : size, true); }

  iovec whole = {};  // null if the buffers need no copy

 private:
  static constexpr size_t DIRECT_ALIGNMENT = 4096;  // for O_DIRECT
  const iovec *parts;
  int count;

  void move(size_t size, bool is_to_parts) {
    char *own = (char *)whole.iov_base;
    for (int i = 0; own && i < count && size; ++i) {
      size_t length = parts[i].iov_len < size ? parts[i].iov_len : size;
      is_to_parts ? memcpy(parts[i].iov_base, own, length) : memcpy(own, parts[i].iov_base, length);
      own += length, size -= length;
    }
  }
};

// `transfer` takes the buffer, and returns how many items of `item` bytes it has moved.
template <class Transfer>
ssize_t through_copy(bool is_input, void *buffer, size_t size, size_t item, Transfer transfer) {
  iovec part = {buffer, size};
  Staged staged(&part, 1);
  if (!is_input) staged.gather();
  ssize_t count = transfer(staged.whole.iov_base ? staged.whole.iov_base : buffer);
  if (is_input) staged.scatter(count * (ssize_t)item);
  return count;
}

}  // namespace

#define REPLACE(name, parameters)                                                    \
  extern "C" ssize_t staged_##name parameters __asm__(#name) __attribute__((weak)); \
  ssize_t staged_##name parameters
#define NEXT(name) static const auto next = (decltype(&staged_##name))__real_dlsym(RTLD_NEXT, #name)

#define STAGE(name, is_input, size, item, parameters, arguments)                                        \
  REPLACE(name, parameters) {                                                                           \
    NEXT(name);                                                                                         \
    return through_copy(is_input, buffer, size, item, [&](void *buffer) { return next arguments; }); \
  }
#define STAGE_BYTES(name, is_input, more_parameters, ...) \
  STAGE(name, is_input, size, 1, (int file, void *buffer, size_t size, EXPAND more_parameters), (file, buffer, size, __VA_ARGS__))
#define EXPAND(...) __VA_ARGS__
#define STAGE_ITEMS(name, is_input) \
  STAGE(name, is_input, item * count, item, (void *buffer, size_t item, size_t count, FILE *file), (buffer, item, count, file))
#define STAGE_PARTS(name, is_input)                                                          \
  REPLACE(name, (int file, const iovec *parts, int count)) {                                 \
    NEXT(name);                                                                              \
    Staged staged(parts, count);                                                             \
    if (!is_input) staged.gather();                                                          \
    ssize_t size = staged.whole.iov_base ? next(file, &staged.whole, 1) : next(file, parts, count); \
    if (is_input) staged.scatter(size);                                                      \
    return size;                                                                             \
  }

STAGE(read, true, size, 1, (int file, void *buffer, size_t size), (file, buffer, size))
STAGE(write, false, size, 1, (int file, void *buffer, size_t size), (file, buffer, size))
STAGE_BYTES(pread, true, (off_t at), at)
STAGE_BYTES(pread64, true, (off_t at), at)
STAGE_BYTES(pwrite, false, (off_t at), at)
STAGE_BYTES(pwrite64, false, (off_t at), at)
STAGE_BYTES(recv, true, (int flags), flags)
STAGE_BYTES(send, false, (int flags), flags)
STAGE_ITEMS(fread, true)
STAGE_ITEMS(fwrite, false)
STAGE_PARTS(readv, true)
STAGE_PARTS(writev, false)
