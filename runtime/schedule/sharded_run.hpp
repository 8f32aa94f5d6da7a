#pragma once

#include "core/partition/rank_work.hpp"
#include "runtime/device/device_ring.hpp"
#include "runtime/schedule/run_context.hpp"

namespace shunt {

/// Runs one kernel on a group of devices, on the shards that they hold. Its results stay in shards, unless
/// they must be merged. The three steps throw a RankError, which they have noted, and then nothing has been
/// computed.
class ShardedRun {
 public:
  ShardedRun(const RunContext& context, const KernelGraph& graph, const Kernel& kernel,
             std::span<std::shared_ptr<Storage>> storages, std::span<Device* const> group);

  /// The rest needs this.
  [[nodiscard]] bool is_possible() const;
  void prepare();
  void fetch(const std::function<HostCopy(size_t value)>& on_host);
  /// Fills in the storages of the outputs.
  void compute();

 private:
  struct Input {
    size_t value;
    ShardSpec sharding;                             ///< none if each rank has all of it
    std::vector<Pool::Block> blocks;                ///< by rank; null until it is there
    std::vector<std::vector<Mover::Piece>> pieces;  ///< by rank, if it comes over peer links
    std::optional<HostCopy> host;

    [[nodiscard]] bool is_missing() const { return std::ranges::count(blocks, nullptr) > 0; }
  };
  using Blocks = std::vector<Pool::Block>;

  [[nodiscard]] Input in_shards(size_t value) const;
  [[nodiscard]] Input find(size_t value, ShardSpec wanted) const;
  void on_each_rank(const std::function<void(size_t rank)>& task, DeviceRing* ring = nullptr) const;
  void fetch_for(size_t rank, Input& input) const;
  void keep(const Input& input);
  void keep_shards(size_t value, ShardSpec sharding, const Blocks& blocks,
                   const std::optional<HostCopy>& host);
  [[nodiscard]] Pool::Block allocate(size_t rank, const Value& value) const;
  void launch(size_t rank, const KernelGraph& part, const Blocks& blocks) const;
  [[nodiscard]] Blocks run_rank(size_t rank, DeviceRing& ring) const;
  [[nodiscard]] HostCopy download_output(size_t rank, const Pool::Block& block, const Value& value) const;

  const RunContext& context_;
  const KernelGraph& graph_;
  const Kernel& kernel_;
  std::span<std::shared_ptr<Storage>> storages_;
  std::span<Device* const> group_;
  Mover mover_;
  ShardedLayout layout_;
  std::vector<Input> inputs_;     ///< each value and sharding once
  std::vector<size_t> input_of_;  ///< by operand
  std::vector<RankWork> work_;
};

}  // namespace shunt
