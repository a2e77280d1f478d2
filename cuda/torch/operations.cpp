// Run torch's own operations for the device "cuda" on the CPU. Its CUDA build has no PTX for them, and they are then a
// reference that does not depend on our engine.
//
// To learn which results depend on undefined elements, an operation that reads any runs again with other values in them.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <torch/library.h>

#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <set>

#include "memory.h"
#include "precision.h"

namespace fragprobe {
namespace {

using torch::jit::Stack;
using Tensors = std::vector<at::Tensor>;
using Names = std::set<std::string>;

const c10::DispatchKeySet CPU(c10::DispatchKey::CPU), CUDA(c10::DispatchKey::CUDA);

// These touch no elements, so the CPU's code works on a device tensor.
const Names ONLY_DESCRIBE = {"aten::set_", "aten::is_set_to"};
const Names OVERWRITE = {"aten::copy_", "aten::fill_", "aten::zero_"};
const Names TAKE_CPU_TENSORS = {"aten::copy_", "aten::index", "aten::_index_put_impl_", "aten::_ctc_loss", "aten::_ctc_loss_backward"};
// Integers in other arguments may be indices, which some of the CPU's kernels do not check.
const Names TAKE_ANY_INTEGER = {"self", "other", "src", "input"};
// Written for any device, but with code for each inside.
const Names HAVE_NO_CPU_KERNEL = {"aten::copy_", "aten::convolution", "aten::convolution_backward"};
const char *const ERRORS_OF_THE_CPU_ALONE[] = {"not implemented on the CPU", "FFT doesn't support tensors of type", "\"histogram_cpu\" not"};

c10::IValue map_tensors(const c10::IValue &value, const std::function<at::Tensor(const at::Tensor &)> &change) {
  if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value.toTensor();
  if (!value.isList() || value.isIntList()) return value;
  c10::impl::GenericList list = value.toList().copy();
  for (size_t i = 0; i < list.size(); ++i) list.set(i, map_tensors(list.get(i), change));
  return list;
}

void collect(const c10::IValue &value, Tensors &found) {
  map_tensors(value, [&](const at::Tensor &tensor) { return found.push_back(tensor), tensor; });
}

Tensors shared_among(Tensors tensors) {
  std::erase_if(tensors, std::not_fn(is_shared));
  return tensors;
}

// The CPU's default generator, while it stands in for one of the device. That one has only a seed and an offset.
class BorrowedGenerator {
 public:
  explicit BorrowedGenerator(at::Generator device) : cpu_(at::detail::getDefaultCPUGenerator()), state_(cpu_.get_state()) {
    TORCH_CHECK(device.device().is_cuda(), "Expected a 'cuda' device type for generator but found '", device.device().type(), "'");
    std::lock_guard lock(device.mutex());
    uint64_t seed = device.current_seed(), offset = device.get_offset();
    device.set_offset(offset + 4);
    std::seed_seq{seed, seed >> 32, offset}.generate(&seed_, &seed_ + 1);
  }

  void rewind() { cpu_.set_current_seed(seed_); }
  ~BorrowedGenerator() { cpu_.set_state(state_); }

 private:
  static inline std::recursive_mutex lender_;
  std::lock_guard<std::recursive_mutex> loan_{lender_};  // to one thread at a time
  at::Generator cpu_;
  at::Tensor state_;
  uint32_t seed_;
};

// Where two runs differ by more than the order of a sum explains.
at::Tensor differences(const at::Tensor &first, const at::Tensor &second) {
  auto bytes = [](const at::Tensor &tensor) { return tensor.resolve_conj().resolve_neg().flatten().unsqueeze(1).view(c10::kByte); };
  at::Tensor differ = bytes(first).ne(bytes(second)).any(1);
  if (!first.is_floating_point() || first.element_size() == 1) return differ;
  return differ.logical_and(first.isclose(second, 1e-2, 1e-2, true).logical_not().flatten());
}

class Call {
 public:
  Call(const c10::OperatorHandle &operation, Stack arguments)
      : operation_(operation), schema_(operation.schema()), name_(schema_.name()), given_(std::move(arguments)) {
    bool is_random = operation.hasTag(at::Tag::nondeterministic_seeded);
    bool overwrites = is_random ? !name_.starts_with("aten::rrelu") : OVERWRITE.count(name_);
    std::optional<at::Generator> generator;
    for (size_t i = 0; i < given_.size(); ++i) {
      const c10::Argument &argument = schema_.arguments()[i];
      bool changes = is_changed(argument);
      if (changes) collect(given_[i], changed_);
      if (!argument.is_out() && !(changes && overwrites)) collect(given_[i], read_);
      if (given_[i].isGenerator()) generator = std::exchange(given_[i], {}).toGenerator();
      if (given_[i].isDevice() && given_[i].toDevice().is_cuda()) given_[i] = c10::Device(c10::kCPU);
    }
    if (!TAKE_CPU_TENSORS.count(name_)) require_one_device();
    TORCH_CHECK((name_ != "aten::index" && name_ != "aten::_index_put_impl_") || read_[0].is_cuda(),
                "indices should be either on cpu or on the same device as the indexed tensor (cpu)");
    if (is_random) random_.emplace(generator ? *generator : at::globalContext().defaultGenerator(c10::kCUDA));
  }

  Stack run() {
    bool is_copy = name_ == "aten::copy_", is_blocking = is_copy && !given_[2].toBool();
    bool is_to_host = is_copy && changed_[0].is_cpu(), is_pageable = is_to_host && !is_shared(changed_[0]);
    Work::Use use = !is_to_host                   ? Work::COMPUTES
                    : is_blocking || is_pageable ? Work::COPIES_TO_HOST
                                                  : Work::COPIES_TO_HOST_LATER;
    Work work(name_, shared_among(read_), returns_to_host() ? Work::RETURNS_TO_HOST : use);
    bool waits = is_blocking && (is_to_host || read_[0].is_cpu());
    if (is_to_host) {  // which gets other values than the zeros that an undefined element happens to hold
      at::Tensor source = work.has_undefined_inputs() ? work.with_other_garbage(read_[0], Garbage::NAN_OR_NEXT_INTEGER) : on_the_host(read_[0]);
      (is_pageable ? changed_[0] : on_the_host(changed_[0])).copy_(source);
      work.end(shared_among(changed_), {}, waits);
      return {changed_[0]};
    }
    std::vector<Run> others = work.has_undefined_inputs() ? run_with_other_garbage(work) : std::vector<Run>();
    std::map<c10::StorageImpl *, c10::Storage> storages;  // by which torch tells that arguments overlap
    Run real = run_with([&](const at::Tensor &tensor, const c10::Argument &) {
      at::Tensor here = on_the_host(tensor);
      auto [entry, is_new] = storages.try_emplace(tensor.storage().unsafeGetStorageImpl(), here.storage());
      return is_new ? here : with_storage(tensor, entry->second);
    });
    Tensors masks = work.has_undefined_inputs() ? undefined_outputs(work, real, others) : Tensors();
    Tensors outputs = changed_;
    for (size_t i = 0; i < changed_.size(); ++i) take_over_resizing(changed_[i], real.outputs[i]);
    Stack results = device_results(real.results, outputs);
    work.end(outputs, masks, waits);
    return results;
  }

 private:
  struct Run {
    Stack results;
    Tensors outputs;  // the arguments that it has changed, and then the new tensors
  };

  void require_one_device() const {
    for (const Tensors *tensors : {&read_, &changed_})
      for (const at::Tensor &tensor : *tensors)
        TORCH_CHECK(tensor.is_cuda() || (tensor.dim() == 0 && tensors == &read_) || name_.starts_with("aten::_f"),
                    "Expected all tensors to be on the same device, but found at least two devices, cuda:0 and ", tensor.device(), "!");
  }

  // It gives a number, or a tensor whose size depends on the elements. Indices do that only if they are masks.
  bool returns_to_host() const {
    auto is_mask = [](const at::Tensor &index) { return index.scalar_type() == c10::kBool; };
    if (name_ == "aten::index") return std::any_of(read_.begin() + 1, read_.end(), is_mask);
    if (auto size = schema_.argumentIndexWithName("output_size"); size && !given_[*size].isNone()) return false;
    auto is_number = [](const c10::Argument &result) { return result.type()->str().find("Tensor") == std::string::npos; };
    return std::ranges::any_of(schema_.returns(), is_number) || operation_.hasTag(at::Tag::dynamic_output_shape);
  }

  Run run_with(const std::function<at::Tensor(const at::Tensor &, const c10::Argument &)> &stand_in) {
    Run run;
    for (size_t i = 0; i < given_.size(); ++i) {
      auto on_cpu = [&](const at::Tensor &tensor) { return is_shared(tensor) ? stand_in(tensor, schema_.arguments()[i]) : tensor; };
      run.results.push_back(map_tensors(given_[i], on_cpu));
      if (is_changed(schema_.arguments()[i])) collect(run.results[i], run.outputs);
    }
    if (random_) random_->rewind();
    run_on_cpu(operation_, run.results);
    for (size_t i = 0; i < run.results.size(); ++i)
      if (!schema_.returns()[i].alias_info()) collect(run.results[i], run.outputs);
    return run;
  }

  std::vector<Garbage> garbage_to_try() const {
    if (name_ == "aten::bincount") return {Garbage::NAN_OR_NEXT_INTEGER};  // its result is as long as its largest element
    if (name_ == "aten::copy_") return {Garbage::NAN_OR_NEXT_INTEGER, Garbage::MODERATE};  // the others become an int8 of 0
    return {Garbage::NAN_OR_NEXT_INTEGER, Garbage::LARGE, Garbage::LARGE_AND_NEGATIVE};
  }

  // None if the operation refuses NaN or the next integer.
  std::vector<Run> run_with_other_garbage(const Work &work) {
    std::vector<Run> runs;
    for (Garbage garbage : garbage_to_try()) {
      try {
        runs.push_back(run_with([&](const at::Tensor &tensor, const c10::Argument &argument) {
          bool is_integer = c10::isIntegralType(tensor.scalar_type(), false) && TAKE_ANY_INTEGER.count(argument.name());
          return work.with_other_garbage(tensor, is_integer || tensor.is_floating_point() ? garbage : Garbage::NAN_OR_NEXT_INTEGER);
        }));
      } catch (const std::exception &) {
        break;
      }
    }
    return runs;
  }

  Tensors undefined_outputs(const Work &work, const Run &real, const std::vector<Run> &others) const {
    if (others.empty() || std::ranges::any_of(others, [&](const Run &other) { return host_sees_difference(real, other); }))
      return work.report_use(), Tensors();
    Tensors masks(real.outputs.size());
    for (const Run &other : others)
      for (size_t i = 0; i < masks.size(); ++i) {
        if (real.outputs[i].numel() == 0) continue;
        at::Tensor differ = differences(real.outputs[i], other.outputs[i]);
        masks[i] = masks[i].defined() ? masks[i].logical_or(differ) : differ;
      }
    return masks;
  }

  // In a number or a size.
  static bool host_sees_difference(const Run &real, const Run &other) {
    auto is_same_number = [](const c10::IValue &first, const c10::IValue &second) {
      return !first.isScalar() || first == second || are_nan(first, second);
    };
    return !std::ranges::equal(real.results, other.results, is_same_number) ||
           !std::ranges::equal(real.outputs, other.outputs, &at::Tensor::is_same_size);
  }

  static bool are_nan(const c10::IValue &first, const c10::IValue &second) {
    return first.isDouble() && std::isnan(first.toDouble()) && std::isnan(second.toDouble());
  }

  // An operation may give its `out` another size.
  static void take_over_resizing(const at::Tensor &tensor, const at::Tensor &stand_in) {
    if (!tensor.is_cuda()) return;
    if (size_t size = stand_in.storage().nbytes(); size != tensor.storage().nbytes()) {
      resize_storage(tensor.storage(), size);
      memcpy(on_the_host(tensor).storage().mutable_data(), stand_in.storage().data(), size);
    }
    if (stand_in.sizes() != tensor.sizes() || stand_in.strides() != tensor.strides())
      tensor.unsafeGetTensorImpl()->set_sizes_and_strides(stand_in.sizes(), stand_in.strides(), stand_in.storage_offset());
  }

  Stack device_results(Stack results, Tensors &outputs) const {
    for (size_t i = 0; i < results.size(); ++i) {
      const c10::AliasInfo *alias = schema_.returns()[i].alias_info();
      for (size_t j = 0; alias && j < given_.size(); ++j)
        if (const c10::AliasInfo *own = schema_.arguments()[j].alias_info(); own && *own == *alias) results[i] = given_[j];
      if (alias) continue;
      results[i] = map_tensors(results[i], [&](const at::Tensor &tensor) {
        if (!tensor.has_storage() || tensor.is_quantized() || tensor.is_nested())
          refuse("fragprobe does not implement torch's sparse, quantized or nested tensors, which " + name_ + " makes.");
        at::Tensor stored = tensor._is_zerotensor() ? tensor.new_zeros(tensor.sizes()) : tensor;  // which has no bytes
        return outputs.emplace_back(with_storage(stored, copy_to_device(stored.storage())));
      });
    }
    return results;
  }

  const c10::OperatorHandle &operation_;
  const c10::FunctionSchema &schema_;
  const std::string &name_;
  Stack given_;
  Tensors read_, changed_;
  std::optional<BorrowedGenerator> random_;
};

void run_operation(const c10::OperatorHandle &operation, Stack *stack) {
  c10::impl::ExcludeDispatchKeyGuard plain(c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset);
  Stack arguments = torch::jit::pop(*stack, operation.schema().arguments().size());
  try {
    for (c10::IValue &result : Call(operation, std::move(arguments)).run()) stack->push_back(std::move(result));
  } catch (const c10::Error &error) {
    for (const char *words : ERRORS_OF_THE_CPU_ALONE)
      if (error.msg().find(words) != std::string::npos)
        refuse("fragprobe runs torch's own operations on the CPU, where " + operation.schema().name() + " lacks this: " + error.msg());
    throw;
  }
}

void describe(const c10::OperatorHandle &operation, Stack *stack) { operation.redispatchBoxed(CPU, stack); }

void lack_layout(const c10::OperatorHandle &operation, Stack *) {
  refuse("fragprobe does not implement torch's sparse, quantized or nested tensors, as in " + operation.schema().name() + ".");
}

void lack(const c10::OperatorHandle &operation, Stack *) {
  refuse("fragprobe runs torch's own operations on the CPU, where torch has no " + c10::toString(operation.operator_name()) + ".");
}

void prepare(std::optional<c10::Device> device, std::optional<bool> is_pinned) {
  TORCH_CHECK(!is_pinned.value_or(false), "Only dense CPU tensors can be pinned");
  if (device && device->index() > 0) check(cudaErrorInvalidDevice);
  at::globalContext().lazyInitDevice(c10::kCUDA);
}

// In its deterministic mode, torch promises NaN or the largest integer.
at::Tensor filled_if_promised(at::Tensor tensor) {
  if (!at::globalContext().deterministicAlgorithms() || !at::globalContext().deterministicFillUninitializedMemory()) return tensor;
  if (tensor.is_floating_point() || tensor.is_complex()) return tensor.fill_(NAN);
  return tensor.fill_(UINT64_MAX >> (64 - 8 * tensor.element_size() + tensor.is_signed()));
}

at::Tensor empty(c10::IntArrayRef sizes, std::optional<c10::ScalarType> type, std::optional<c10::Layout>,
                 std::optional<c10::Device> device, std::optional<bool> is_pinned, std::optional<c10::MemoryFormat> format) {
  prepare(device, is_pinned);
  return filled_if_promised(at::detail::empty_generic(sizes, device_allocator(), CUDA, c10::dtype_or_default(type), format));
}

at::Tensor empty_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides, std::optional<c10::ScalarType> type,
                         std::optional<c10::Layout>, std::optional<c10::Device> device, std::optional<bool> is_pinned) {
  prepare(device, is_pinned);
  return filled_if_promised(at::detail::empty_strided_generic(sizes, strides, device_allocator(), CUDA, c10::dtype_or_default(type)));
}

const at::Tensor &resize(const at::Tensor &tensor, c10::IntArrayRef sizes, std::optional<c10::MemoryFormat> format) {
  if (tensor.sizes() == sizes && !format) return tensor;
  at::detail::check_size_nonnegative(sizes);
  const c10::Storage &storage = tensor.storage();
  size_t size = at::detail::computeStorageNbytesContiguous(sizes, tensor.element_size(), tensor.storage_offset());
  if (size > storage.nbytes() && c10::multiply_integers(sizes)) resize_storage(storage, size);
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  if (format) tensor.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  return tensor;
}

// The CPU's code would enlarge the storage with the host's memcpy.
void set_storage(const c10::OperatorHandle &operation, Stack *stack) {
  auto given = torch::jit::last(*stack, 5);  // the tensor, a storage, an offset, sizes and strides
  std::vector<int64_t> sizes = given[3].toIntVector(), strides = given[4].toIntVector();
  size_t element = given[0].toTensor().element_size(), offset = given[2].toInt();
  size_t size = strides.empty() ? at::detail::computeStorageNbytesContiguous(sizes, element, offset)
                                : at::detail::computeStorageNbytes(sizes, strides, element, offset);
  c10::Storage storage = given[1].toStorage();
  if (storage.device().is_cuda() && size > storage.nbytes() && c10::multiply_integers(sizes)) resize_storage(storage, size);
  describe(operation, stack);
}

at::Tensor &forget_storage(at::Tensor &tensor) { return tensor.set_(c10::Storage({}, 0, device_allocator(), true), 0, {0}, {}); }

bool is_view(const c10::FunctionSchema &schema) {
  const c10::AliasInfo *alias = schema.returns().empty() ? nullptr : schema.returns()[0].alias_info();
  return alias && !alias->isWrite();
}

struct Silence : c10::WarningHandler {
  void process(const c10::Warning &) override {}
};

}  // namespace
}  // namespace fragprobe

TORCH_LIBRARY_FRAGMENT(fragprobe, library) {
  library.def("resize_storage", [](const at::Tensor &tensor, int64_t size) { fragprobe::resize_storage(tensor.storage(), size); });
}

// In torch's CUDA build, these take the place of its kernels, which it would warn of.
extern "C" void fragprobe_take_over_operations() {
  using namespace fragprobe;
  using Function = torch::CppFunction;
  Silence silence;
  c10::WarningUtils::WarningHandlerGuard guard(&silence);
  install_allocators();
  auto &library = *new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CUDA, __FILE__, __LINE__);
  for (const c10::OperatorName &name : c10::Dispatcher::singleton().getAllOpNames()) {
    c10::OperatorHandle operation = *c10::Dispatcher::singleton().findOp(name);
    if (!name.name.starts_with("aten::") || !operation.hasSchema()) continue;
    auto has = [&](c10::DispatchKey key) { return operation.hasKernelForDispatchKey(key); };
    bool runs_on_cpu = operation.hasComputedKernelForDispatchKey(c10::DispatchKey::CPU);
    if (runs_on_cpu && !has(c10::DispatchKey::CPU) && !has(c10::DispatchKey::CUDA) && !HAVE_NO_CPU_KERNEL.count(name.name)) continue;
    library.impl(c10::toString(name).c_str(),
                 !runs_on_cpu                                                    ? Function::makeFromBoxedFunction<lack>()
                 : is_view(operation.schema()) || ONLY_DESCRIBE.count(name.name) ? Function::makeFromBoxedFunction<describe>()
                                                                                 : Function::makeFromBoxedFunction<run_operation>());
  }
  auto &own = *new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CUDA, __FILE__, __LINE__);
  own.impl("empty.memory_format", empty).impl("empty_strided", empty_strided).impl("resize_", resize).impl("set_", forget_storage);
  own.impl("set_.source_Storage_storage_offset", Function::makeFromBoxedFunction<set_storage>());
  own.impl("record_stream", [](at::Tensor &, c10::Stream) {});
  using Key = c10::DispatchKey;
  for (Key key : {Key::SparseCUDA, Key::SparseCsrCUDA, Key::QuantizedCUDA, Key::NestedTensorCUDA})
    (new torch::Library(torch::Library::IMPL, "_", key, __FILE__, __LINE__))->fallback(Function::makeFromBoxedFunction<lack_layout>());
}
