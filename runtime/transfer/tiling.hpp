#pragma once

#include <map>

#include "runtime/transfer/pipeline.hpp"

namespace shunt {

/// Where a kernel's operands are for one run on a device. A route has host memory if it is to be transferred.
struct KernelRoutes {
  std::map<size_t, Route> inputs;  ///< by value
  std::vector<Route> outputs;
  std::vector<Route> updated;  ///< what each output holds beforehand; its buffer is the output's
};

/// Cuts the kernel into stages that upload what each tile is the first to read, and download what it
/// finishes. It stays whole if a tile would break the limits. A device that is not measured has no profile.
std::vector<Stage> make_stages(const KernelGraph& graph, const Kernel& kernel, const KernelRoutes& routes,
                               const DeviceProfile* profile = nullptr, const Limits& limits = {});

/// See Route::moves_in_strips.
bool comes_back_in_strips(const Kernel& kernel, const Output& output);

/// If the host memory that the stages download to is new, has each stage back its part with pages first.
void add_first_touches(std::span<Stage> stages, const Route& output, size_t bytes);

/// The parts of a kernel with a matrix as its output whose downloads come after the first `committed`.
std::vector<Box> uncommitted_tiles(const Kernel& kernel, std::span<const Stage> stages, size_t committed);

}  // namespace shunt
