#pragma once

#include "core/partition/blocks.hpp"
#include "runtime/memory/pool.hpp"
#include "runtime/transfer/tiling.hpp"

namespace shunt {

/// The stages that take a kernel through a device in blocks, and the buffers that they use.
struct Stream {
  /// The routes have the host's side of every operand, and no buffer.
  Stream(const KernelGraph& graph, const Kernel& kernel, const Blocking& blocking, const KernelRoutes& routes,
         const std::function<Pool::Block(size_t bytes)>& allocate);

  std::vector<Stage> stages;
  std::vector<Pool::Block> buffers;
};

}  // namespace shunt
