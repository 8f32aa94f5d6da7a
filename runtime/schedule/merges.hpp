#pragma once

#include "core/partition/parts.hpp"
#include "runtime/device/device.hpp"
#include "runtime/device/storage.hpp"

namespace shunt {

/// What one part of a split kernel has computed.
struct PartialResult {
  int64_t begin;                          ///< along the split axis
  std::vector<const std::byte*> outputs;  ///< each dense, unless it is a piece of the whole's
};

/// Makes the kernel's outputs from those of its parts, which are in order. `cpu` is used only for the kernels
/// of arrays. Returns the floating-point flags that adding up the parts of a routine has raised.
int merge_results(const KernelGraph& graph, const Kernel& kernel, SplitAxis::Merge merge,
                  std::span<const PartialResult> partials, std::span<const HostCopy> outputs,
                  const Device& cpu);

}  // namespace shunt
