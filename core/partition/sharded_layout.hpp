#pragma once

#include "core/partition/parts.hpp"

/// How a group of devices runs one kernel on sharded values.
namespace shunt {

enum class Schedule {
  local,           ///< each rank works on its own shards
  all_gather,      ///< the rows of a product's left factor go round the ring
  reduce_scatter,  ///< the factors are sharded along the inner axis, and partial sums go round
};

/// An axis of a kernel that is shared out among the ranks.
struct ShardedAxis {
  size_t axis = 0;
  int64_t extent = 0;   ///< as in a ShardSpec, and so a divisor of the axis's own
  int64_t repeats = 1;  ///< the axis runs through all the shards this many times, and must be split first

  [[nodiscard]] Interval interval(const Kernel& kernel, int64_t count, int64_t index) const;
};

struct ShardedLayout {
  Schedule schedule = Schedule::local;
  ShardedAxis own;                    ///< each rank has one block of it
  ShardedAxis ring;                   ///< each stage has one block of it, unless the schedule is local
  SmallVector<ShardSpec, 3> inputs;   ///< none for one that every rank needs whole
  SmallVector<ShardSpec, 1> outputs;  ///< none for one whose parts are merged on the host
  SplitAxis::Merge merge = SplitAxis::Merge::none;
  bool was_asked_for = false;  ///< it follows from an operand's sharding, and not from the kernel alone
};

/// Whether it is of a kind that `sharded_layout_of` can share out.
bool may_be_sharded(const Kernel& kernel);

/// `shardings` says how each input is sharded now. With none, the result is sharded by rows. Nothing if the
/// kernel cannot be shared out among so many.
std::optional<ShardedLayout> sharded_layout_of(const KernelGraph& graph, const Kernel& kernel,
                                               std::span<const ShardSpec> shardings, int64_t ranks);

/// The kernel alone, with a value for each input and then for each output, and with `own` as an axis by
/// itself, to which `own` is then set.
KernelGraph isolated(const KernelGraph& graph, const Kernel& kernel, ShardedAxis& own);

/// Keeps a graph from `isolated` to an interval of an axis. Each value for which `is_shard` holds becomes the
/// dense shard of that interval, and the others are read and written where they lie.
void narrow(KernelGraph& part, size_t axis, Interval interval,
            const std::function<bool(size_t value)>& is_shard);

}  // namespace shunt
