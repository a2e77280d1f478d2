// Tensors in device memory, and what fragprobe must hear of them. The other end is kernel/runtime/tensors.py.
#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <vector>

namespace fragprobe {

// Raises what torch raises for a CUDA error.
void check(int status);

// With exit code 3.
[[noreturn]] void refuse(const std::string &message);

// Each allocation is one of the device's, of just that size, and starts unwritten.
c10::Allocator *device_allocator();
c10::Allocator *pinned_allocator();
void install_allocators();

// In device memory, or pinned.
bool is_shared(const at::Tensor &tensor);

// The same bytes as a CPU tensor. The program's own addresses for them stay closed to the host, as on a card.
at::Tensor on_the_host(const at::Tensor &shared);

// A tensor like `model` over other bytes.
at::Tensor with_storage(const at::Tensor &model, c10::Storage storage);

// A device storage with these bytes, which count as written once `Work::end` has been told of them.
c10::Storage copy_to_device(const c10::Storage &storage);

// Keeps the bytes that fit, and whether they are defined.
void resize_storage(const c10::Storage &storage, size_t size);

// Stand-ins for an undefined element, which mostly holds 0. NaN spreads through arithmetic, but comparisons treat it like 0.
// The others are a byte that is repeated.
enum class Garbage { NAN_OR_NEXT_INTEGER, MODERATE = 0x42, LARGE = 0x7B, LARGE_AND_NEGATIVE = 0xFB };

// One operation, as work on the present stream.
class Work {
 public:
  // What it does with its inputs. In the last two cases it waits for the stream.
  enum Use { COMPUTES, COPIES_TO_HOST_LATER, COPIES_TO_HOST, RETURNS_TO_HOST };

  // Checks the bounds and the order of the reads.
  Work(const std::string &name, const std::vector<at::Tensor> &inputs, Use use);

  bool has_undefined_inputs() const { return has_undefined_; }

  // A copy of an input on the host, laid out alike, whose undefined elements hold something else.
  at::Tensor with_other_garbage(const at::Tensor &input, Garbage garbage) const;

  // A result that the host gets at once depends on an undefined element.
  void report_use() const;

  // Each output has a mask of its undefined elements, or none.
  void end(const std::vector<at::Tensor> &outputs, const std::vector<at::Tensor> &masks, bool waits) const;

 private:
  std::string name_;
  std::vector<int64_t> inputs_;
  bool has_undefined_ = false;
};

}  // namespace fragprobe
