#include "runtime/schedule/result_rules.hpp"

#include "runtime/check/spectral_check.hpp"
#include "runtime/device/downloads.hpp"

namespace shunt {

bool ResultRules::fallback_uses(ResultCheck::Algorithm algorithm) const {
  return algorithm == (context_.result_check != nullptr ? context_.result_check->algorithm()
                                                        : ResultCheck::Algorithm::same);
}

// The CPU backend's routines are LAPACK's own.
bool ResultRules::runs_the_same_code(const Device& device) const {
  return device.on_host() && fallback_uses(ResultCheck::Algorithm::same);
}

/// As it was before the kernel updated it.
HostMatrix ResultRules::old_matrix(const Kernel& kernel, const Output& output) {
  const size_t value = output.updates.value_or(0);
  HostMatrix matrix(values_.on_host(value), kernel, output, graph_.values[value]);
  // An array's value is whole, even if the routine reads only a triangle of it.
  if (std::string_view(kernel.operation->name) == "syevd")
    matrix.side = kernel.modes[1] == 'U' ? Triangle::Side::upper : Triangle::Side::lower;
  return matrix;
}

const char* ResultRules::reason_to_decline(const Kernel& kernel, const Device& device) {
  if (const char* rejection =
          context_.result_check != nullptr ? context_.result_check->reason_to_decline() : nullptr)
    return rejection;
  if (!kernel.operation->routine.finds_spectrum || runs_the_same_code(device)) return nullptr;
  const HostMatrix matrix = old_matrix(kernel, kernel.outputs[0]);
  const Stopwatch stopwatch;
  // There the gradings of two matrices multiply, so each gets the stricter limit.
  const bool is_generalised = std::string_view(kernel.operation->name) == "sygvd";
  const bool is_by_division =
      kernel.modes.starts_with('V') && fallback_uses(ResultCheck::Algorithm::same) && !is_generalised;
  if (is_graded(matrix, is_by_division) ||
      (is_generalised && is_graded(old_matrix(kernel, kernel.outputs[1]), is_by_division)))
    return "the matrix is graded, and its small values would be less accurate elsewhere";
  if (!device.on_host()) context_.recorder.add_check(device, stopwatch.elapsed());
  return nullptr;
}

bool ResultRules::is_judged(const Kernel& kernel) const {
  return kernel.operation->routine.finds_spectrum ||
         (context_.result_check != nullptr && !kernel.operation->tiling);
}

// An output waits in scratch memory if it may be refused, or if half of it would spoil its old value.
bool ResultRules::holds_back(const Kernel& kernel, const Device& device) const {
  if (is_judged(kernel)) return true;
  if (!kernel.outputs[0].updates || values_.works_in_place(kernel.outputs[0])) return false;
  return device.on_host() ? context_.refuses_non_finite
                          : !kernel.operation->tiling ||
                                kernel.operation->tiling->pieces == Operation::Tiling::Pieces::none;
}

Screening ResultRules::screening_of(const Kernel& kernel, const Output& output, const Device& device) const {
  const DType parts = real_type_of(graph_.values[output.value].dtype);
  if (!context_.refuses_non_finite || !is_floating(parts)) return {};
  return {bytes_of(parts), output.updates && !holds_back(kernel, device)};
}

/// For outputs that came through no pipeline, which would have screened them.
bool ResultRules::passes_screening(const Kernel& kernel, const Device& device,
                                   std::span<const HostCopy> outputs) const {
  // The square of each element of a Cholesky factor goes into a pivot, and the result check has seen those.
  if (std::string_view(kernel.operation->name) == "potrf") return true;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Output& output = kernel.outputs[i];
    const Value& value = graph_.values[output.value];
    const size_t number_bytes = output.overwritten ? 0 : screening_of(kernel, output, device).number_bytes;
    if (number_bytes != 0 && has_non_finite(outputs[i], value, kernel.extents[output.axes[0]], number_bytes))
      return false;
  }
  return true;
}

/// For a kernel that is judged. There is an entry for each of its outputs, which has not been delivered.
const char* ResultRules::reason_to_reject(const Kernel& kernel, const Device& device,
                                          std::span<const HostCopy> outputs) {
  if (const char* rejection =
          context_.result_check != nullptr ? context_.result_check->reason_to_reject(outputs) : nullptr)
    return rejection;
  if (!kernel.operation->routine.finds_spectrum) return nullptr;
  if (*reinterpret_cast<const int32_t*>(outputs.back().data) != 0) return "the device declined this matrix";

  const Stopwatch stopwatch;
  SpectralProblem problem{.routine = kernel.operation->name,
                          .has_vectors = kernel.operation->routine.has_job_mode && kernel.modes[0] != 'N'};
  if (problem.routine == "sygvd") problem.type = kernel.modes[2] - '0';
  for (size_t i = 0; i + 1 < outputs.size(); ++i) {
    const Output& output = kernel.outputs[i];
    if (output.updates) problem.before.push_back(old_matrix(kernel, output));
    problem.after.emplace_back(outputs[i], kernel, output, graph_.values[output.value]);
  }
  const bool is_to_be_best = fallback_uses(ResultCheck::Algorithm::best_for_small_values);
  const char* rejection = nullptr;
  if (!is_plausible(problem)) {
    rejection = "the device's result for the matrix failed its check";
  } else if ((is_to_be_best || problem.routine == "gesdd") && !runs_the_same_code(device) &&
             may_have_lost_small_values(problem, is_to_be_best)) {
    rejection = "the matrix has small values that would be less accurate elsewhere";
  }
  if (!device.on_host()) context_.recorder.add_check(device, stopwatch.elapsed());
  return rejection;
}

void ResultRules::check_outputs(const Kernel& kernel, const Device& device) {
  for (const Output& output : kernel.outputs) {
    const Value& value = graph_.values[output.value];
    if (!value.check) continue;
    const void* data = values_.on_host(output.value).data;
    const int64_t found =
        value.dtype == int32 ? *static_cast<const int32_t*>(data) : *static_cast<const int64_t*>(data);
    if (found == value.check->expected) continue;
    // A device may decline a matrix that nothing is wrong with.
    if (!kernel.is_fused() && !kernel.lowered && &device != &context_.fallback)
      throw Restart{{{device.id() + " declined this matrix"}}};
    if (value.check->complaint) throw Error(value.check->complaint(found), value.check->kind);
  }
}

}  // namespace shunt
