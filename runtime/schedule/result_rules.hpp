#pragma once

#include "runtime/check/host_matrix.hpp"
#include "runtime/schedule/graph_values.hpp"

namespace shunt {

/// What is asked of a kernel's inputs before it is offloaded, and of its outputs before they count. A reason
/// is for the report, and null if there is none.
class ResultRules {
 public:
  ResultRules(const RunContext& context, GraphValues& values)
      : context_(context), values_(values), graph_(values.graph()) {}

  const char* reason_to_decline(const Kernel& kernel, const Device& device);
  [[nodiscard]] bool is_judged(const Kernel& kernel) const;
  [[nodiscard]] bool holds_back(const Kernel& kernel, const Device& device) const;
  [[nodiscard]] Screening screening_of(const Kernel& kernel, const Output& output,
                                       const Device& device) const;
  [[nodiscard]] bool passes_screening(const Kernel& kernel, const Device& device,
                                      std::span<const HostCopy> outputs) const;
  const char* reason_to_reject(const Kernel& kernel, const Device& device, std::span<const HostCopy> outputs);
  /// Throws the Error of a value that fails its check, or a Restart if the device may merely have declined.
  void check_outputs(const Kernel& kernel, const Device& device);

 private:
  [[nodiscard]] bool fallback_uses(ResultCheck::Algorithm algorithm) const;
  [[nodiscard]] bool runs_the_same_code(const Device& device) const;
  HostMatrix old_matrix(const Kernel& kernel, const Output& output);

  const RunContext& context_;
  GraphValues& values_;
  const KernelGraph& graph_;
};

}  // namespace shunt
