#pragma once

namespace fragprobe {

// Return addresses, innermost first. The unused ones are null.
using Stack = void *[32];

// Returns its depth. It ends with the lines of Python, if there are any.
int trace_stack(Stack &stack, bool needs_native = true);

// The socket that leads to fragprobe. The first use connects it and maps device memory, so it needs the channel's lock.
int channel();

// End a program that has closed the socket, and let fragprobe know why.
[[noreturn]] void report_closed_channel();

// Or that of managed or pinned memory.
bool is_device_address(const void *address);

// Another address of the same byte, at which no guard stops the host.
void *open_to_host(const void *device_address);

// Whether this process has made a call.
bool has_device();

// Whether this is a copy of a process that had used CUDA. As on a card, it has no device.
bool has_forked();

}  // namespace fragprobe
