#pragma once

namespace fragprobe {

// Return addresses, innermost first. The unused ones are null.
using Stack = void *[32];

int trace_stack(Stack &stack);  // returns its depth

// The socket that leads to fragprobe. The first use also maps device memory.
int channel();

// Whether this is a copy of the program, which cannot reach fragprobe.
bool has_forked();

}  // namespace fragprobe
