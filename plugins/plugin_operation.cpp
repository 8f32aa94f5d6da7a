#include "plugins/plugin_operation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/base/report_counters.hpp"
#include "core/base/text.hpp"
#include "core/expressions/calls.hpp"
#include "core/operations/operations.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"

namespace shunt {
namespace {

constexpr size_t longest_name = sizeof(ReportCounters::Key::name) - 1;
constexpr int32_t most_operations = 256;
constexpr int32_t most_operands = 32;
constexpr int32_t most_attributes = 64;

/// So that a member which the plugin leaves unset shows.
constexpr shunt_tensor unset_tensor{.dtype = -1, .rank = -1};

void check_name(const char* name, size_t longest, std::string_view what) {
  const std::string_view text = name == nullptr ? "" : name;
  if (!text.empty() && text.size() <= longest &&
      text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos)
    return;
  throw Error(fmt::format("{} is \"{:.80}\", but must be 1 to {} lower-case letters, digits or '_'", what,
                          printable(text), longest));
}

void check_count(std::string_view member, int32_t count, int32_t least, int32_t most) {
  if (count < least || count > most)
    throw Error(fmt::format("its {} is {}, but must be from {} to {}", member, count, least, most));
}

void check_members(const shunt_operation& operation) {
  if (find_operation(operation.name) != nullptr) throw Error("that is the name of one of shunt's own");
  check_count("input_count", operation.input_count, 1, most_operands);
  check_count("output_count", operation.output_count, 1, most_operands);
  check_count("attribute_count", operation.attribute_count, 0, most_attributes);
  for (const auto& [member, is_null] :
       {std::pair("shape", operation.shape == nullptr),
        {"flops", operation.flops == nullptr},
        {"sample", operation.sample == nullptr},
        {"run_on_host", operation.run_on_host == nullptr},
        {"attributes", operation.attributes == nullptr && operation.attribute_count > 0}}) {
    if (is_null) throw Error(fmt::format("its member {} is null", member));
  }
  constexpr size_t longest_attribute = 64;
  std::set<std::string_view> names;
  for (int32_t index = 0; index < operation.attribute_count; ++index) {
    const char* name = operation.attributes[index].name;
    check_name(name, longest_attribute, fmt::format("the name of attribute {}", index));
    if (!names.insert(name).second) throw Error(fmt::format("it has two attributes named {}", name));
  }
}

/// `origin` names the tensor and what has described it.
TensorType type_of(const shunt_tensor& tensor, const std::string& origin) {
  const DType dtype{tensor.dtype};
  if (bytes_of(dtype) == 0)
    throw Error(fmt::format("{}: the dtype {} is not one that arrays hold", origin, tensor.dtype));
  if (tensor.rank < 0 || tensor.rank > SHUNT_MAX_RANK) {
    throw Error(
        fmt::format("{}: the rank is {}, but must be from 0 to {}", origin, tensor.rank, SHUNT_MAX_RANK));
  }
  Shape shape(std::vector<int64_t>(tensor.shape, tensor.shape + tensor.rank));
  check_shape(origin, shape);
  if (element_count(shape) == 0)
    throw Error(fmt::format("{}: the shape {} is empty", origin, to_string(shape)));
  return {dtype, std::move(shape)};
}

std::vector<TensorType> types_of(const CustomOperation& operation, std::span<const shunt_tensor> tensors,
                                 std::string_view function, std::string_view role) {
  std::vector<TensorType> types;
  types.reserve(tensors.size());
  for (const shunt_tensor& tensor : tensors) {
    types.push_back(
        type_of(tensor, fmt::format("{}: the {} of the plugin {} is wrong about {} {}", operation.name,
                                    function, operation.plugin(), role, types.size())));
  }
  return types;
}

}  // namespace

void check_operations(const shunt_plugin& table) {
  check_count("operation_count", table.operation_count, 0, most_operations);
  if (table.operation_count > 0 && table.operations == nullptr) throw Error("its list of operations is null");
  std::set<std::string_view> names;
  for (const shunt_operation* operation : operations_of(table)) {
    constexpr size_t least_bytes =
        offsetof(shunt_operation, run_on_host) + sizeof(shunt_operation::run_on_host);
    const size_t index = names.size();
    if (operation == nullptr) throw Error(fmt::format("its operation {} is null", index));
    if (operation->size < least_bytes) {
      throw Error(fmt::format("its operation {} has {} bytes, and the least is {}", index, operation->size,
                              least_bytes));
    }
    check_name(operation->name, longest_name, fmt::format("the name of its operation {}", index));
    if (!names.insert(operation->name).second)
      throw Error(fmt::format("it has two operations named {}", operation->name));
    try {
      check_members(*operation);
    } catch (const Error& fault) {
      throw Error(fmt::format("its operation {}: {}", operation->name, fault.what()));
    }
  }
}

std::vector<shunt_scalar> PluginOperation::defaults() const {
  std::vector<shunt_scalar> scalars(attributes().size());
  std::ranges::transform(attributes(), scalars.begin(), &shunt_attribute::otherwise);
  return scalars;
}

std::vector<Expression> PluginOperation::apply(std::span<const Expression> inputs,
                                               std::vector<shunt_scalar> scalars) const {
  if (std::ssize(inputs) != declared_.input_count) {
    throw Error(fmt::format("{}: takes {} array{}, but got {}", name, declared_.input_count,
                            declared_.input_count == 1 ? "" : "s", inputs.size()));
  }
  std::vector<shunt_tensor> given;
  for (const Expression& input : inputs) {
    if (element_count(input.shape) == 0) {
      throw Error(fmt::format("{}: takes no empty array, but input {} has the shape {}", name, given.size(),
                              to_string(input.shape)));
    }
    given.push_back(TensorType{input.dtype(), input.shape}.tensor());
  }
  std::vector<shunt_tensor> outputs(output_count(), unset_tensor);
  const shunt_kernel kernel{.size = sizeof kernel,
                            .operation = name,
                            .inputs = given.data(),
                            .outputs = outputs.data(),
                            .scalars = scalars.data(),
                            .input_count = declared_.input_count,
                            .output_count = declared_.output_count,
                            .scalar_count = declared_.attribute_count,
                            .modes = ""};
  try {
    call_checked(declared_.shape, &kernel, outputs.data());
  } catch (const DeviceError& complaint) {
    throw Error(fmt::format("{}: {}", name, printable(complaint.what())));
  }
  return expression::custom(*this, inputs, types_of(*this, outputs, "shape rule", "output"),
                            std::move(scalars));
}

std::optional<PluginOperation::Sample> PluginOperation::sample(int variant, int64_t elements) const {
  std::vector<shunt_tensor> inputs(static_cast<size_t>(declared_.input_count), unset_tensor);
  std::vector<shunt_scalar> scalars = defaults();
  if (declared_.sample(variant, elements, inputs.data(), scalars.data()) == 0) return std::nullopt;
  return Sample{types_of(*this, inputs, "sample", "input"), std::move(scalars)};
}

}  // namespace shunt
