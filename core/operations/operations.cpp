#include "core/operations/operations.hpp"

#include <operation_table.hpp>

#include "core/kernel/custom_operation.hpp"

namespace shunt {

const std::vector<const Operation*>& routine_operations() {
  static const auto* const routines = [] {
    auto* found = new std::vector<const Operation*>;
    std::ranges::copy_if(all_operations, std::back_inserter(*found), &Operation::is_routine);
    return found;
  }();
  return *routines;
}

const Operation& routine_named(std::string_view name) { return *find_operation(name); }

const Operation* find_operation(std::string_view name) {
  const auto* found = std::ranges::find(all_operations, name, &Operation::name);
  return found != std::end(all_operations) ? *found : nullptr;
}

bool is_float32_product(const Kernel& kernel) {
  const std::string_view name = kernel.operation->name;
  return kernel.dtype == float32 &&
         (name == gemm_operation.name || name == gemm_batched_operation.name || name == "syrk");
}

double square_gemm_flops(double work, DType dtype) {
  // Solves work = 2 n^3 + 3 n^2 c for n, by an iteration that gains a factor of two or more each round.
  const double c = flops_per_byte * static_cast<double>(bytes_of(dtype));
  double n = std::cbrt(work / 2);
  for (int round = 0; round < 20; ++round) n = std::sqrt(work / ((2 * n) + (3 * c)));
  return 2 * n * n * n;
}

std::string description_of(const Kernel& kernel) {
  if (CustomOperation::of(kernel) != nullptr) {
    std::string text = std::string(kernel.name()) + " " + name_of(kernel.dtype);
    const std::vector<TensorType> operands = CustomOperation::operands_of(kernel);
    for (const TensorType& input : std::span(operands).first(kernel.inputs.size()))
      text += " " + to_string(input.shape);
    return text;
  }
  const Shape& all = kernel.extents;
  const Shape sizes = kernel.operation->is_routine() ? Shape{all[axis_m], all[axis_n], all[axis_k]} : all;
  const std::string steps = kernel.is_fused() ? " in " + std::to_string(kernel.steps.size()) + " steps" : "";
  return std::string(kernel.name()) + " " + name_of(kernel.dtype) + " " + to_string(sizes) + steps;
}

std::string timing_class_of(const Kernel& kernel, Form form) {
  constexpr std::array forms{"", " split", " tiled", " sharded"};
  if (form != Form::whole) return timing_class_of(kernel) + forms.at(static_cast<size_t>(form));
  std::string name = kernel.operation->name;
  if (kernel.is_fused()) return name + " " + std::to_string(kernel.signature());
  if (CustomOperation::of(kernel) != nullptr) return name;
  if (kernel.operation->routine.has_job_mode) name += {' ', kernel.modes[0]};
  if (kernel.precision != SHUNT_PRECISION_EXACT) name += " rounded";
  const auto [least, most] = std::ranges::minmax(std::span(kernel.extents).first(axis_k + 1));
  return most / 8 > least ? name + " thin" : name;
}

bool is_worth_learning(const Kernel& kernel) {
  constexpr double many_elements = 1 << 18;
  double elements = 1;
  for (const int64_t extent : kernel.extents) elements *= static_cast<double>(extent);
  return !kernel.is_fused() || elements >= many_elements || kernel.has_loops();
}

double workspace_bytes(const KernelGraph& graph, const Kernel& kernel) {
  size_t largest = 0;
  for (const Output& output : kernel.outputs) largest = std::max(largest, graph.values[output.value].bytes());
  return kernel.operation->routine.workspace * static_cast<double>(largest);
}

}  // namespace shunt
