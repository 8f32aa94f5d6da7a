#pragma once

#include "frontends/blas/call.hpp"
#include "runtime/check/host_matrix.hpp"
#include "runtime/schedule/graph_run.hpp"

namespace shunt::blas {

/// The operation that does a routine's job. Several routines may share one.
const Operation& operation_for(Id id);

/// The graph of a call, without its data.
KernelGraph graph_for(const Original& original, const Call& call);

/// A call as a graph on the caller's memory. Each call borrows anew: the program may have written to the same
/// address since the last one.
class Lowered {
 public:
  Lowered(const Original& original, const Call& call);
  Lowered(const Lowered&) = delete;
  Lowered& operator=(const Lowered&) = delete;

  [[nodiscard]] const KernelGraph& graph() const { return graph_; }
  [[nodiscard]] const Kernel& kernel() const { return graph_.kernels.front(); }
  [[nodiscard]] const Destinations& destinations() const { return destinations_; }
  [[nodiscard]] const std::vector<int64_t>& pivots() const { return pivots_; }
  [[nodiscard]] HostMatrix output_in(const HostCopy& copy, size_t index) const {
    const Output& output = kernel().outputs[index];
    return {copy, kernel(), output, graph_.values[output.value]};
  }

  /// After another device has run the graph: writes what else the routine gives its caller. By then it is too
  /// late for the original, so a failure must not pass for a call that has ended.
  void deliver() const noexcept;

 private:
  std::vector<Call::Array> places_of_operands();
  void deliver_spectrum() const;
  void deliver_general_spectrum() const;

  const Original& original_;
  const Call& call_;
  KernelGraph graph_;
  Destinations destinations_;
  std::vector<int64_t> pivots_;
  int32_t info_ = 0;
  // For a call that asks for less, or takes them in another form.
  HostCopy all_values_;
  HostCopy all_vectors_;
};

}  // namespace shunt::blas
