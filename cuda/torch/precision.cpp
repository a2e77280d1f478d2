#include "precision.h"

#include <string_view>
#include <unordered_map>

namespace fragprobe {
namespace {

enum class Sums {
  NONE,
  PLAIN,
  WITH_STATISTICS,  // its arguments may be in f32 already
  KEEPS_STATISTICS  // and so are its results after the first
};

Sums sums_of(std::string_view name) {
  static const auto *table = [] {
    auto *table = new std::unordered_map<std::string_view, Sums>;
    for (auto each : {"mm", "bmm", "addmm", "_addmm_activation", "baddbmm", "addbmm", "addmv", "dot", "vdot", "convolution",
                      "convolution_backward", "sum", "nansum", "mean", "prod", "cumsum", "cumprod", "_logcumsumexp", "trace",
                      "var", "std", "var_mean", "std_mean", "norm", "linalg_vector_norm", "_softmax", "_log_softmax",
                      "_softmax_backward_data", "_log_softmax_backward_data", "native_group_norm", "native_group_norm_backward",
                      "nll_loss_forward", "nll_loss2d_forward", "mse_loss", "smooth_l1_loss", "huber_loss",
                      "binary_cross_entropy", "embedding_dense_backward", "avg_pool2d", "avg_pool3d", "_adaptive_avg_pool2d",
                      "_adaptive_avg_pool3d", "_adaptive_avg_pool2d_backward", "_adaptive_avg_pool3d_backward"})
      (*table)[each] = Sums::PLAIN;
    for (auto each : {"native_layer_norm", "native_batch_norm", "_native_batch_norm_legit"}) (*table)[each] = Sums::KEEPS_STATISTICS;
    for (auto each : {"native_layer_norm_backward", "native_batch_norm_backward"}) (*table)[each] = Sums::WITH_STATISTICS;
    return table;
  }();
  name.remove_prefix(strlen("aten::"));
  if (name.ends_with('_')) name.remove_suffix(1);
  return table->count(name) ? table->at(name) : Sums::NONE;
}

bool is_narrow(c10::ScalarType type) { return type == c10::kHalf || type == c10::kBFloat16; }

bool is_float_tensor(const c10::IValue &value) {
  return value.isTensor() && value.toTensor().defined() && value.toTensor().is_floating_point();
}

struct Types {
  c10::ScalarType input, result, weight;
};

// None if the operation needs no help, or if CUDA would refuse its types, as the CPU then does too.
std::optional<Types> narrow_types(const c10::FunctionSchema &schema, const torch::jit::Stack &stack, Sums sums) {
  std::optional<c10::ScalarType> input, result, weight;
  for (size_t i = 0; i < stack.size(); ++i) {
    const std::string &name = schema.arguments()[i].name();
    if (name.ends_with("dtype") && !stack[i].isNone()) result = stack[i].toScalarType();
    if (name == "half_to_float" && stack[i].toBool()) result = c10::kFloat;
    if (!is_float_tensor(stack[i]) || schema.arguments()[i].is_out()) continue;
    c10::ScalarType type = stack[i].toTensor().scalar_type();
    if (name == "weight") weight = type;
    if (input && type != *input && (sums == Sums::PLAIN || type != c10::kFloat)) return {};
    input = input.value_or(type);
  }
  if (!input || sums == Sums::NONE) return {};
  Types types = {*input, result.value_or(*input), weight.value_or(*input)};
  bool converts_its_input = schema.argumentIndexWithName("dtype") && types.input != types.result;
  bool has_narrow = is_narrow(types.input) || is_narrow(types.result);
  return has_narrow && !converts_its_input ? std::optional(types) : std::nullopt;
}

}  // namespace

void run_on_cpu(const c10::OperatorHandle &operation, torch::jit::Stack &stack) {
  const c10::FunctionSchema &schema = operation.schema();
  const c10::DispatchKeySet CPU(c10::DispatchKey::CPU);
  Sums sums = sums_of(schema.name());
  std::optional<Types> types = sums == Sums::NONE ? std::nullopt : narrow_types(schema, stack, sums);
  if (!types) return operation.redispatchBoxed(CPU, &stack);

  torch::jit::Stack given = stack;
  for (size_t i = 0; i < stack.size(); ++i) {
    const std::string &name = schema.arguments()[i].name();
    if (name.ends_with("dtype") && !stack[i].isNone()) stack[i] = c10::kFloat;
    if (name == "half_to_float") stack[i] = false;
    if (is_float_tensor(stack[i])) stack[i] = stack[i].toTensor().to(c10::kFloat);
  }
  torch::jit::Stack wide = stack;
  operation.redispatchBoxed(CPU, &stack);
  for (size_t i = 0; i < given.size(); ++i) {
    if (!is_changed(schema.arguments()[i]) || !is_float_tensor(given[i])) continue;
    const at::Tensor &target = given[i].toTensor(), &values = wide[i].toTensor();
    if (target.sizes() != values.sizes()) target.resize_(values.sizes());
    target.copy_(values);
  }
  for (size_t i = 0; i < stack.size(); ++i) {
    if (!is_float_tensor(stack[i]) || (i > 0 && sums == Sums::KEEPS_STATISTICS)) continue;
    stack[i] = stack[i].toTensor().to(i > 0 && sums == Sums::WITH_STATISTICS ? types->weight : types->result);
  }
}

bool is_changed(const c10::Argument &argument) {
  bool is_statistic = argument.name() == "running_mean" || argument.name() == "running_var";  // which no schema admits
  return is_statistic || (argument.alias_info() && argument.alias_info()->isWrite());
}

}  // namespace fragprobe
