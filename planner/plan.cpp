#include "planner/plan.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "planner/simulation.hpp"

namespace shunt {
namespace {

// Refinement simulates the whole graph for each move that it tries.
constexpr size_t most_kernels_to_refine = 48;
constexpr size_t most_kernels_to_move_in_runs = 16;
constexpr size_t most_kernels_of_a_small_graph = 12;

class Search {
 public:
  Search(const Problem& problem, double most_to_try)
      : devices_(problem.devices.size()), has_a_group_(problem.group.any()), simulation_(problem) {
    double plans = 1;
    for (const std::span<const Choice> choices : choices_) plans *= static_cast<double>(choices.size());
    plans <= most_to_try ? try_all() : try_some();
  }

  Plan plan() { return simulation_.plan_of(assignment_); }

  std::vector<Alternative> alternatives_to(size_t kernel) {
    std::vector<Alternative> alternatives;
    Assignment other = assignment_;
    for (other[kernel] = 0; other[kernel] < choices_[kernel].size(); ++other[kernel]) {
      if (other[kernel] == assignment_[kernel]) continue;
      const Plan plan = simulation_.plan_of(other);
      if (std::isfinite(plan.seconds)) alternatives.push_back({plan.steps[kernel], plan.seconds});
    }
    return alternatives;
  }

 private:
  /// Keeps the assignment if it is the best so far.
  bool consider(const Assignment& assignment) {
    const Seconds cost = simulation_.cost_of(assignment);
    if (cost_ && cost >= *cost_) return false;
    cost_ = cost;
    assignment_ = assignment;
    return true;
  }

  // Greedy placement alone never makes an upload that only several later kernels repay.
  void try_some() {
    const bool is_small = choices_.size() <= most_kernels_of_a_small_graph;
    std::vector<Assignment> starts(1 + devices_);
    for (size_t index = 0; index <= devices_; ++index) {
      starts[index] = index == 0 ? simulation_.greedy() : preferring(index - 1);
      if (is_small) starts[index] = refined(starts[index]);
    }
    if (has_a_group_) starts.push_back(simulation_.greedy(Form::sharded));
    for (const Assignment& start : starts) consider(start);
    if (choices_.size() <= most_kernels_to_refine) refine();
    while (is_small && move_any_three()) refine();
    constexpr Seconds repays_a_longer_search = 50e-3;
    if (is_small && cost_ > repays_a_longer_search) shake();
  }

  void try_all() {
    Assignment assignment(choices_.size());
    for (size_t carry = 0; carry < assignment.size();) {
      consider(assignment);
      for (carry = 0; carry < assignment.size() && ++assignment[carry] == choices_[carry].size(); ++carry) {
        assignment[carry] = 0;
      }
    }
  }

  /// The kernel's first choice on that device, or the one that it has.
  [[nodiscard]] size_t choice_on(size_t device, size_t kernel, size_t otherwise) const {
    const auto found = std::ranges::find(choices_[kernel], device, &Choice::device);
    return found == choices_[kernel].end() ? otherwise
                                           : static_cast<size_t>(found - choices_[kernel].begin());
  }

  [[nodiscard]] Assignment preferring(size_t device) const {
    Assignment assignment(choices_.size());
    for (size_t kernel = 0; kernel < choices_.size(); ++kernel)
      assignment[kernel] = choice_on(device, kernel, 0);
    return assignment;
  }

  /// The kernel's choice that is sharded, or else joint in another way, or the one that it has.
  [[nodiscard]] size_t joint_choice(bool is_sharded, size_t kernel, size_t otherwise) const {
    const auto found = std::ranges::find_if(choices_[kernel], [&](const Choice& choice) {
      return choice.form != Form::whole && (choice.form == Form::sharded) == is_sharded;
    });
    return found == choices_[kernel].end() ? otherwise
                                           : static_cast<size_t>(found - choices_[kernel].begin());
  }

  /// Tries those kernels on each device, and in their joint forms. True if that was better.
  template <class Kernels>
  bool move(const Kernels& kernels) {
    bool improved = false;
    for (size_t place = 0; place <= devices_ + (has_a_group_ ? 1 : 0); ++place) {
      Assignment moved = assignment_;
      for (const size_t kernel : kernels) {
        moved[kernel] = place < devices_ ? choice_on(place, kernel, moved[kernel])
                                         : joint_choice(place > devices_, kernel, moved[kernel]);
      }
      improved = (moved != assignment_ && consider(moved)) || improved;
    }
    return improved;
  }

  /// Kernels that share an input may gain together too, with others between them.
  bool move_any_three() {
    bool improved = false;
    for (size_t first = 0; first < choices_.size(); ++first) {
      for (size_t second = first + 1; second < choices_.size(); ++second) {
        for (size_t third = second; third < choices_.size(); ++third)
          improved = move(std::array{first, second, third}) || improved;
      }
    }
    return improved;
  }

  // Neighbours share their data, so they may gain together from a move that each alone would lose by.
  void refine() {
    const size_t count = choices_.size();
    const size_t longest_run = count <= most_kernels_to_move_in_runs ? count : 1;
    for (bool improved = true; improved;) {
      improved = false;
      for (size_t first = 0; first < count; ++first) {
        for (size_t end = first + 1; end <= std::min(count, first + longest_run); ++end)
          improved = move(std::views::iota(first, end)) || improved;
      }
    }
  }

  /// Moves each three kernels in a row even though that is worse, and mends the plan around it.
  void shake() {
    const size_t count = choices_.size();
    for (size_t first = 0; first < count; ++first) {
      for (size_t device = 0; device < devices_; ++device) {
        const Assignment best = assignment_;
        Assignment shaken = best;
        for (size_t kernel = first; kernel < std::min(count, first + 3); ++kernel)
          shaken[kernel] = choice_on(device, kernel, best[kernel]);
        if (shaken == best) continue;
        refined(shaken);
        consider(best);
      }
    }
  }

  /// Forgets the best so far.
  Assignment refined(const Assignment& start) {
    cost_.reset();
    consider(start);
    refine();
    return assignment_;
  }

  size_t devices_;
  bool has_a_group_;
  Simulation simulation_;
  const std::vector<std::span<const Choice>>& choices_ = simulation_.choices();
  Assignment assignment_;  ///< the best so far
  std::optional<Seconds> cost_;
};

}  // namespace

Plan make_plan(const Problem& problem, double most_to_try) { return Search(problem, most_to_try).plan(); }

std::pair<Plan, std::vector<std::vector<Alternative>>> explain_plan(const Problem& problem) {
  Search search(problem, usual_plans_to_try);
  std::vector<std::vector<Alternative>> alternatives(problem.graph.kernels.size());
  for (size_t kernel = 0; kernel < std::min(alternatives.size(), most_kernels_to_explain); ++kernel)
    alternatives[kernel] = search.alternatives_to(kernel);
  return {search.plan(), std::move(alternatives)};
}

}  // namespace shunt
