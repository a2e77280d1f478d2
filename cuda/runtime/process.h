#pragma once

namespace fragprobe {

// Return addresses, innermost first. The unused ones are null.
using Stack = void *[32];

void trace_stack(Stack &stack);

// The socket that leads to fragprobe. The first use also maps device memory.
int channel();

// Whether this is a copy of the program, which cannot reach fragprobe.
bool has_forked();

}  // namespace fragprobe
