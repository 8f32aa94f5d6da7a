#pragma once

#include "planner/choices.hpp"
#include "planner/topology.hpp"

namespace shunt {

/// The kernel on the problem's group, with its inputs where they are now.
class ShardedStep {
 public:
  ShardedStep(const Problem& problem, const Topology& topology, const Kernel& kernel,
              std::span<const Problem::Location> now);

  /// Whether the kernel can be shared out so that it fits. The rest needs that.
  [[nodiscard]] bool is_possible() const { return is_possible_; }
  [[nodiscard]] bool was_asked_for() const { return layout_.was_asked_for; }

  /// Until each rank has its inputs.
  [[nodiscard]] Seconds fetching() const;
  [[nodiscard]] Seconds downloading() const;
  /// Its `modelled_seconds` leave those two out.
  [[nodiscard]] Plan::Step step(const Choice& choice) const;
  void advance(std::span<Problem::Location> now, bool downloads) const;

 private:
  [[nodiscard]] double bytes_of(const Operand& operand) const;
  [[nodiscard]] double travelling_bytes() const;
  [[nodiscard]] bool fits() const;
  [[nodiscard]] bool is_in_place(size_t input) const;
  [[nodiscard]] std::optional<Seconds> by_peers(size_t input) const;

  const Problem& problem_;
  const Topology& topology_;
  const Kernel& kernel_;
  std::span<const Problem::Location> now_;
  double ranks_;
  ShardedLayout layout_;
  bool is_possible_ = false;
};

}  // namespace shunt
