#pragma once

#include "core/partition/sharded_layout.hpp"

namespace shunt {

/// The kernels that one rank of a group runs for a sharded layout. Each is a graph of its own, whose values
/// are the kernel's inputs and then its outputs.
struct RankWork {
  /// `is_shard` says for each input whether the rank has its shard, or else all of it.
  RankWork(const KernelGraph& graph, const Kernel& kernel, const ShardedLayout& layout,
           const std::vector<bool>& is_shard, int64_t ranks, int64_t rank);

  Interval own;
  std::vector<KernelGraph> stages;  ///< one, or one for each block that goes round the ring
  std::vector<KernelGraph> sums;    ///< of a reduce-scatter, by block: a partial sum and a term make the next
};

}  // namespace shunt
