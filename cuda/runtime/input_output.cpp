// A system call fails on a protected page, with no signal. So these pass it a copy of such a buffer, and the
// copying is then checked like any access by the host.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "guards.h"
#include "replacing.h"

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

// `transfer` takes the buffers, and returns how many items of `item` bytes it has moved.
template <class Transfer>
ssize_t through_copy(bool is_input, const iovec *parts, int count, size_t item, Transfer transfer) {
  Staged staged(parts, count);
  if (!is_input) staged.gather();
  ssize_t moved = staged.whole.iov_base ? transfer(&staged.whole, 1) : transfer(parts, count);
  if (is_input) staged.scatter(moved * (ssize_t)item);
  return moved;
}

}  // namespace

#define STAGE(name, is_input, size, item, parameters, arguments)              \
  REPLACE(ssize_t, name, parameters) {                                        \
    NEXT(name);                                                               \
    iovec whole = {buffer, size};                                             \
    return through_copy(is_input, &whole, 1, item, [&](const iovec *part, int) { \
      buffer = part->iov_base;                                                \
      return next arguments;                                                  \
    });                                                                       \
  }
#define STAGE_BYTES(name, is_input, more_parameters, ...) \
  STAGE(name, is_input, size, 1, (int file, void *buffer, size_t size, EXPAND more_parameters), (file, buffer, size, __VA_ARGS__))
#define EXPAND(...) __VA_ARGS__
#define STAGE_ITEMS(name, is_input) \
  STAGE(name, is_input, item * count, item, (void *buffer, size_t item, size_t count, FILE *file), (buffer, item, count, file))
#define STAGE_PARTS(name, is_input, parameters, arguments)                                                      \
  REPLACE(ssize_t, name, parameters) {                                                                          \
    NEXT(name);                                                                                                 \
    return through_copy(is_input, parts, count, 1, [&](const iovec *parts, int count) { return next arguments; }); \
  }
#define STAGE_PARTS_AT(name, is_input) \
  STAGE_PARTS(name, is_input, (int file, const iovec *parts, int count, off_t at), (file, parts, count, at))

STAGE(read, true, size, 1, (int file, void *buffer, size_t size), (file, buffer, size))
STAGE(write, false, size, 1, (int file, void *buffer, size_t size), (file, buffer, size))
STAGE_BYTES(pread, true, (off_t at), at)
STAGE_BYTES(pread64, true, (off_t at), at)
STAGE_BYTES(pwrite, false, (off_t at), at)
STAGE_BYTES(pwrite64, false, (off_t at), at)
STAGE_BYTES(recv, true, (int flags), flags)
STAGE_BYTES(send, false, (int flags), flags)
STAGE_BYTES(recvfrom, true, (int flags, sockaddr *peer, socklen_t *length), flags, peer, length)
STAGE_BYTES(sendto, false, (int flags, const sockaddr *peer, socklen_t length), flags, peer, length)
STAGE_ITEMS(fread, true)
STAGE_ITEMS(fwrite, false)
STAGE_ITEMS(fread_unlocked, true)
STAGE_ITEMS(fwrite_unlocked, false)
STAGE(getrandom, true, size, 1, (void *buffer, size_t size, unsigned flags), (buffer, size, flags))
STAGE_PARTS(readv, true, (int file, const iovec *parts, int count), (file, parts, count))
STAGE_PARTS(writev, false, (int file, const iovec *parts, int count), (file, parts, count))
STAGE_PARTS_AT(preadv, true)
STAGE_PARTS_AT(preadv64, true)
STAGE_PARTS_AT(pwritev, false)
STAGE_PARTS_AT(pwritev64, false)

REPLACE(ssize_t, recvmsg, (int file, msghdr *message, int flags)) {
  NEXT(recvmsg);
  msghdr own = *message;
  ssize_t size = through_copy(true, own.msg_iov, own.msg_iovlen, 1, [&](const iovec *parts, int count) {
    own.msg_iov = (iovec *)parts, own.msg_iovlen = count;
    return next(file, &own, flags);
  });
  own.msg_iov = message->msg_iov, own.msg_iovlen = message->msg_iovlen;
  *message = own;
  return size;
}

REPLACE(ssize_t, sendmsg, (int file, const msghdr *message, int flags)) {
  NEXT(sendmsg);
  msghdr own = *message;
  return through_copy(false, own.msg_iov, own.msg_iovlen, 1, [&](const iovec *parts, int count) {
    own.msg_iov = (iovec *)parts, own.msg_iovlen = count;
    return next(file, &own, flags);
  });
}
