// CUDA's kernels add up numbers of 16 bits in f32. Some of torch's for the CPU round after every step, or are very slow.
// Their integers differ too, where C++ leaves the result open.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace fragprobe {

// Whether an operation may write to this argument.
bool is_changed(const c10::Argument &argument);

// Runs an operation on CPU tensors, and replaces its arguments with its results. A result that is one of the arguments
// may come back as a copy.
void run_on_cpu(const c10::OperatorHandle &operation, torch::jit::Stack &stack);

}  // namespace fragprobe
