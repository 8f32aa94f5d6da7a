#include "backends/source/fused_variant.hpp"

#include <algorithm>

#include "backends/source/shortcuts.hpp"
#include "backends/source/step_printer.hpp"

namespace shunt::source {
namespace {

bool moves_along(const shunt_tensor& tensor, int first_axis, int end_axis) {
  return std::any_of(tensor.strides + first_axis, tensor.strides + end_axis,
                     [](int64_t stride) { return stride != 0; });
}

bool has_only_lists_of_terms(const shunt_kernel& kernel, int kept_rank) {
  return kept_rank > 0 && kernel.program->reduced_rank > 0 &&
         std::ranges::none_of(plugin::inputs_of(kernel), [&](const shunt_tensor& input) {
           return moves_along(input, 0, kept_rank) && moves_along(input, kept_rank, input.rank);
         });
}

// Neighbouring threads should read neighbouring elements, whichever axes those lie along.
bool reduces_along_memory(const shunt_kernel& kernel, int kept_rank) {
  int votes = 0;
  for (const shunt_tensor& input : plugin::inputs_of(kernel)) {
    if (!moves_along(input, 0, kept_rank) || !moves_along(input, kept_rank, input.rank)) continue;
    votes += (std::abs(input.strides[input.rank - 1]) == 1 ? 1 : 0) -
             (std::abs(input.strides[kept_rank - 1]) == 1 ? 1 : 0);
  }
  return votes >= 0;
}

// A long program does not wait for memory, and each copy of it takes time to compile. What a wide load brings
// from past the end must not serve as an index.
bool may_be_wide(const shunt_program& program) {
  constexpr int32_t most_steps = 96;
  constexpr int most_long_steps = 4;
  const auto steps = plugin::steps_of(program);
  return program.step_count <= most_steps && !plugin::has_statements(program) &&
         std::ranges::count_if(steps, is_long_step) <= most_long_steps &&
         std::ranges::find(steps, SHUNT_OP_GATHER, &shunt_step::opcode) == steps.end();
}

int64_t reach_of(const shunt_tensor& tensor) {
  int64_t reach = 0;
  for (int axis = 0; axis < tensor.rank; ++axis) reach += tensor.shape[axis] * std::abs(tensor.strides[axis]);
  return reach;
}

FusedVariant::Total total_for(const shunt_program& program, bool takes_terms_in_order) {
  using enum FusedVariant::Total;
  if (program.reduction == SHUNT_REDUCE_ARGMAX || program.reduction == SHUNT_REDUCE_ARGMIN)
    return with_position;
  if (!is_real(plugin::result_type_of(program))) return plain;
  if (program.reduction == SHUNT_REDUCE_PRODUCT) return with_exponent;
  return program.reduction == SHUNT_REDUCE_SUM && !takes_terms_in_order ? with_scaled_copy : plain;
}

int64_t bytes_of(FusedVariant::Total total, shunt_dtype dtype) {
  const auto value_bytes = static_cast<int64_t>(shunt_dtype_bytes(dtype));
  if (total == FusedVariant::Total::plain) return value_bytes;
  return total == FusedVariant::Total::with_scaled_copy ? 2 * value_bytes : 16;
}

}  // namespace

FusedVariant::FusedVariant(const shunt_kernel& kernel)
    : kept_rank(kernel.program->rank - kernel.program->reduced_rank),
      results(plugin::results_of(kernel).size()) {
  const shunt_program& program = *kernel.program;
  const bool reduces = program.reduction != SHUNT_REDUCE_NONE;
  is_over_all_pairs = has_only_lists_of_terms(kernel, kept_rank);
  takes_terms_in_order = is_over_all_pairs && plugin::elements_of(program, 0, kept_rank) >= 128;
  runs_along_rows =
      reduces && program.reduced_rank > 0 && !is_over_all_pairs && reduces_along_memory(kernel, kept_rank);
  wide_axis = (runs_along_rows ? program.rank : kept_rank) - 1;
  total = total_for(program, takes_terms_in_order);
  total_bytes = bytes_of(total, plugin::result_type_of(program));

  constexpr int64_t most_small = int64_t{1} << 30;  // with room for a step past the end
  has_small_indices = plugin::elements_of(program, 0, kept_rank) <= most_small &&
                      plugin::elements_of(program, kept_rank, program.rank) <= most_small &&
                      plugin::most_table_elements_of(program) <= most_small;
  has_subgroups = !reduces && std::ranges::any_of(plugin::steps_of(program), plugin::is_a_loop_of_sums);
  size_t widest_bytes = 1;
  for (const shunt_tensor& output : plugin::results_of(kernel)) {
    has_small_indices = has_small_indices && reach_of(output) <= most_small;
    if (!reduces) widest_bytes = std::max(widest_bytes, shunt_dtype_bytes(output.dtype));
  }
  for (const shunt_tensor& input : plugin::inputs_of(kernel)) {
    has_small_indices = has_small_indices && reach_of(input) <= most_small;
    if (wide_axis >= 0 && input.strides[wide_axis] == 1)
      widest_bytes = std::max(widest_bytes, shunt_dtype_bytes(input.dtype));
  }
  if (wide_axis < 0) return;
  // A thread takes one complex result, or it and its neighbours would not write together.
  if (!reduces && results > 1 && kernel.outputs[0].strides[wide_axis] == 2) {
    takes_pairs = !plugin::has_statements(program) &&
                  std::ranges::count(plugin::steps_of(program), SHUNT_OP_GATHER, &shunt_step::opcode) == 0;
    return;
  }
  if (!may_be_wide(program)) return;

  width = is_over_all_pairs ? 4 : std::min<int64_t>(4, pack_bytes / static_cast<int64_t>(widest_bytes));
  constexpr int64_t most_bytes_of_totals = 64;  // in local memory, for each thread
  while (reduces && width > 1 && totals() * total_bytes > most_bytes_of_totals) width /= 2;
  const bool packs_any = (!reduces && is_packed(kernel.outputs[0])) ||
                         std::ranges::any_of(plugin::inputs_of(kernel),
                                             [&](const shunt_tensor& input) { return is_packed(input); });
  if (!packs_any && !is_over_all_pairs) width = 1;
}

bool FusedVariant::is_packed(const shunt_tensor& tensor) const {
  // Over all pairs, such elements are loaded once, unless a test for alignment keeps that in the loop.
  if (width == 1 || is_over_all_pairs || tensor.strides[wide_axis] != 1) return false;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (axis != wide_axis && tensor.strides[axis] % width != 0) return false;
  }
  return width * static_cast<int64_t>(shunt_dtype_bytes(tensor.dtype)) <= pack_bytes;
}

bool FusedVariant::begins_a_pair(std::span<const shunt_tensor> tensors, size_t index) const {
  if (!takes_pairs || index + 1 >= tensors.size()) return false;
  const shunt_tensor& first = tensors[index];
  const shunt_tensor& second = tensors[index + 1];
  return (first.dtype == SHUNT_FLOAT32 || first.dtype == SHUNT_FLOAT64) && second.dtype == first.dtype &&
         first.strides[wide_axis] == 2 &&
         std::equal(first.strides, first.strides + first.rank, second.strides) &&
         (index == 0 || !begins_a_pair(tensors, index - 1));
}

int64_t FusedVariant::items_along(const shunt_program& program, int axis) const {
  return axis == wide_axis ? plugin::parts_of(program.shape[axis], width) : program.shape[axis];
}

std::string key_of_fused(const shunt_kernel& kernel) {
  const shunt_program& program = *kernel.program;
  const FusedVariant variant(kernel);
  std::string key;
  key.reserve(64 + (static_cast<size_t>(program.step_count) * (sizeof(shunt_step) + SHUNT_MAX_RANK)));
  const auto add = [&](auto... small_numbers) { (key.push_back(static_cast<char>(small_numbers)), ...); };
  add('f', program.rank, program.reduced_rank, program.reduction, variant.runs_along_rows,
      variant.takes_terms_in_order, variant.width, variant.has_small_indices, kernel.input_count,
      kernel.output_count, program.counter_count);
  const auto add_layout = [&](const shunt_tensor& tensor, bool is_packed) {
    add(is_packed);
    for (int axis = 0; axis < tensor.rank; ++axis)
      add(is_printed_stride(tensor.strides[axis]) ? tensor.strides[axis] : 2);
  };
  for (const shunt_tensor& input : plugin::inputs_of(kernel)) add_layout(input, variant.is_packed(input));
  for (const shunt_tensor& counter : plugin::counters_of(program)) add_layout(counter, false);
  if (program.reduction == SHUNT_REDUCE_NONE) {
    for (const shunt_tensor& output : plugin::results_of(kernel))
      add_layout(output, variant.is_packed(output));
  }
  for (const auto tensors : {plugin::inputs_of(kernel), plugin::results_of(kernel)}) {
    for (size_t index = 0; variant.takes_pairs && index < tensors.size(); ++index)
      add(variant.begins_a_pair(tensors, index));
  }
  for (const Shortcut shortcut : shortcuts_for(kernel, variant)) add(shortcut);
  return key.append(reinterpret_cast<const char*>(program.steps), plugin::steps_of(program).size_bytes());
}

}  // namespace shunt::source
