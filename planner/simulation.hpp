#pragma once

#include "planner/choices.hpp"
#include "planner/topology.hpp"

namespace shunt {

/// For each kernel, an index into its choices.
using Assignment = std::vector<size_t>;

/// Follows a problem's values from device to device, to tell how long a placement takes.
class Simulation {
 public:
  explicit Simulation(const Problem& problem);

  [[nodiscard]] const std::vector<std::span<const Choice>>& choices() const { return choices_; }

  /// Its time as the search compares it: with its margin, and perhaps optimistically.
  Seconds cost_of(const Assignment& assignment);
  Plan plan_of(const Assignment& assignment);
  /// Each kernel where it finishes soonest, given those before it, or in the favoured form if that is
  /// possible.
  [[nodiscard]] Assignment greedy(std::optional<Form> favoured = std::nullopt);

 private:
  /// What each trial needs of a kernel, close together.
  struct Flow {
    SmallVector<size_t, 3> reads;
    SmallVector<size_t, 1> writes;
    double download_bytes = 0;
    bool has_result_for_host = false;
  };
  struct Load {
    Seconds seconds = 0;
    Seconds optimistic = 0;
    Seconds cost = 0;
    Seconds staging = 0;  ///< of one core
    double staged_bytes = 0;
  };

  [[nodiscard]] const std::optional<LinkProfile>& link_of(size_t device) const {
    return problem_.devices[device].profile->link;
  }
  [[nodiscard]] std::optional<Seconds> by_peers(size_t value, const Choice& choice) const;
  Load take_sharded_step(size_t index, const Choice& choice, bool downloads, Plan::Step& step);
  /// Corrects the step's modelled time, and adds the time for its transfers that this leaves out.
  Load weigh(const Choice& choice, Seconds transfers, Plan::Step& step);
  Load take_step(size_t index, const Choice& choice, bool downloads, Plan::Step& step);
  void advance(size_t index, const Choice& choice, bool downloads);
  /// Gives the cost, and fills the plan in. If that has no steps, it gets none.
  Seconds run(const Assignment& assignment, Plan& plan);
  /// Gives the factor by which the time shrinks.
  double try_side_by_side(const Assignment& assignment, Plan& plan);

  const Problem& problem_;
  const KernelGraph& graph_;
  Topology topology_;
  std::vector<double> bytes_;  ///< to move, by value
  std::vector<Flow> flows_;
  std::vector<Choice> all_choices_;
  std::vector<std::span<const Choice>> choices_;
  std::vector<SmallVector<size_t, 3>> predecessors_;  ///< empty until they are needed
  bool may_be_outdated_ = false;  ///< whether any trial has met a time that is much slower than its model

  // Kept between trials, since new memory of this size is slow to touch.
  std::vector<DeviceSet> read_on_;
  std::vector<Problem::Location> now_;
  std::vector<Load> loads_;
};

}  // namespace shunt
