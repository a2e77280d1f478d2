#include "precision.h"

#include <cmath>
#include <set>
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

// Without its namespace, and alike for the form that works in place.
std::string_view short_name(std::string_view name) {
  name.remove_prefix(strlen("aten::"));
  if (name.ends_with('_')) name.remove_suffix(1);
  return name;
}

// A number of Python's.
bool is_number(const c10::IValue &value) { return value.isTensor() && value.toTensor().unsafeGetTensorImpl()->is_wrapped_number(); }

Sums sums_of(std::string_view name, const torch::jit::Stack &stack) {
  static const auto *table = [] {
    auto *table = new std::unordered_map<std::string_view, Sums>;
    for (auto each : {"mm", "bmm", "addmm", "_addmm_activation", "baddbmm", "addbmm", "addmv", "dot", "vdot", "convolution",
                      "convolution_backward", "sum", "nansum", "mean", "prod", "cumsum", "cumprod", "_logcumsumexp", "trace",
                      "var", "std", "var_mean", "std_mean", "norm", "linalg_vector_norm", "_softmax", "_log_softmax",
                      "_softmax_backward_data", "_log_softmax_backward_data", "native_group_norm", "native_group_norm_backward",
                      "nll_loss_forward", "nll_loss2d_forward", "mse_loss", "smooth_l1_loss", "huber_loss",
                      "binary_cross_entropy", "embedding_dense_backward", "avg_pool2d", "avg_pool3d", "_adaptive_avg_pool2d",
                      "_adaptive_avg_pool3d", "_adaptive_avg_pool2d_backward", "_adaptive_avg_pool3d_backward",
                      "avg_pool2d_backward", "avg_pool3d_backward", "grid_sampler_2d", "grid_sampler_2d_backward",
                      "grid_sampler_3d", "grid_sampler_3d_backward", "_upsample_bilinear2d_aa", "_upsample_bilinear2d_aa_backward",
                      "_upsample_bicubic2d_aa", "_upsample_bicubic2d_aa_backward", "multi_margin_loss", "multi_margin_loss_backward",
                      "multilabel_margin_loss_forward", "multilabel_margin_loss_backward", "linalg_matrix_exp", "rrelu_with_noise"})
      (*table)[each] = Sums::PLAIN;
    for (auto each : {"native_layer_norm", "native_batch_norm", "_native_batch_norm_legit", "_batch_norm_with_update"})
      (*table)[each] = Sums::KEEPS_STATISTICS;
    for (auto each : {"native_layer_norm_backward", "native_batch_norm_backward", "batch_norm_backward"})
      (*table)[each] = Sums::WITH_STATISTICS;
    return table;
  }();
  if (name == "add" || name == "sub" || name == "rsub")  // the CPU would round a number, or alpha, to 16 bits first
    return is_number(stack[0]) || is_number(stack[1]) || !stack[2].toScalar().equal(1) ? Sums::PLAIN : Sums::NONE;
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
  std::optional<c10::ScalarType> input, result, weight, out;
  for (size_t i = 0; i < stack.size(); ++i) {
    const std::string &name = schema.arguments()[i].name();
    if (name.ends_with("dtype") && !stack[i].isNone()) result = stack[i].toScalarType();
    if (name == "half_to_float" && stack[i].toBool()) result = c10::kFloat;
    if (stack[i].isTensor() && stack[i].toTensor().is_complex()) return {};
    if (!is_float_tensor(stack[i]) || is_number(stack[i])) continue;
    c10::ScalarType type = stack[i].toTensor().scalar_type();
    if (name == "out") out = type;
    if (schema.arguments()[i].is_out()) continue;
    if (name == "weight") weight = type;
    if (input && type != *input && (sums == Sums::PLAIN || type != c10::kFloat)) return {};
    input = input.value_or(type);
  }
  if (!input || sums == Sums::NONE) return {};
  Types types = {*input, result.value_or(*input), weight.value_or(*input)};
  bool converts_its_input = schema.argumentIndexWithName("dtype") && types.input != types.result;
  bool has_narrow = is_narrow(types.input) || is_narrow(types.result);
  return has_narrow && !converts_its_input && out.value_or(types.result) == types.result ? std::optional(types) : std::nullopt;
}

bool is_integer_tensor(const c10::IValue &value) { return value.isTensor() && c10::isIntegralType(value.toTensor().scalar_type(), false); }

// A card's integer quotient by zero is some number, and no error.
void avoid_division_by_zero(torch::jit::Stack &stack) {
  if (!is_integer_tensor(stack[0]) || !is_integer_tensor(stack[1]) || is_number(stack[1])) return;
  at::Tensor is_zero = stack[1].toTensor().eq(0);
  if (is_zero.any().item<bool>()) stack[1] = stack[1].toTensor().masked_fill(is_zero, 1);
}

// PTX's cvt saturates, and makes 0 of NaN unless a side has 64 bits. x86 gives the lowest integer for all of these.
void convert_as_on_a_card(const at::Tensor &target, const at::Tensor &source) {
  if (!source.is_floating_point() || (target.scalar_type() != c10::kInt && target.scalar_type() != c10::kLong)) return;
  bool is_long = target.scalar_type() == c10::kLong, is_double = source.scalar_type() == c10::kDouble;
  at::Tensor wide = is_double ? source : source.to(c10::kFloat);
  target.masked_fill_(wide.ge(std::ldexp(1.0, is_long ? 63 : 31)), is_long ? INT64_MAX : INT32_MAX);
  if (!is_long && !is_double) target.masked_fill_(wide.isnan(), 0);
}

}  // namespace

void run_on_cpu(const c10::OperatorHandle &operation, torch::jit::Stack &stack) {
  const c10::FunctionSchema &schema = operation.schema();
  const c10::DispatchKeySet CPU(c10::DispatchKey::CPU);
  static const std::set<std::string_view> PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "addbmm", "addmv", "dot"};
  std::string_view kind = short_name(schema.name());
  if (kind == "copy") {
    at::Tensor source = stack[1].toTensor();
    operation.redispatchBoxed(CPU, &stack);
    return convert_as_on_a_card(stack[0].toTensor(), source);
  }
  TORCH_CHECK_NOT_IMPLEMENTED(!PRODUCTS.count(kind) || !is_integer_tensor(stack[1]) || stack[1].toTensor().numel() == 0, "\"", kind,
                              "_cuda\" not implemented for '", stack[1].toTensor().scalar_type(), "'");
  bool rounds = kind == "div" && stack.size() > 2 && stack[2].isString();
  if (rounds || kind == "floor_divide" || kind == "remainder" || kind == "fmod") avoid_division_by_zero(stack);
  Sums sums = sums_of(kind, stack);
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
