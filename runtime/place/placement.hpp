#pragma once

#include "runtime/calibrate/survey.hpp"
#include "runtime/place/candidates.hpp"
#include "runtime/place/purchases.hpp"

namespace shunt {

/// Puts the planner's question together from the real machine, and pays for what its answer needs.
class Placer {
 public:
  Placer(Inventory& inventory, Survey& survey, Recorder& recorder)
      : inventory_(inventory), survey_(survey), recorder_(recorder), purchases_(inventory, recorder) {}

  PlacedSteps place(const Question& question);
  /// For when the settings have changed, or a device has failed at something.
  void forget_placements() { memory_.clear(); }

  void wait_for_purchases() { purchases_.wait_until_idle(); }
  static PlacedSteps all_at_home(const KernelGraph& graph, Device& home, const Recorder::Run& run);

  /// What the question would be planned on, if every device had started. This starts none, and pays no rent.
  Candidates candidates_for(const Question& question);

 private:
  /// A kernel that goes where it was slow, to see whether it still is.
  struct Retry {
    size_t kernel;
    Plan plan;
  };

  [[nodiscard]] const DeviceList* forced_in(const Question& question) const;
  Candidates forced_candidates(const Question& question, const DeviceList& list, bool starts_them);
  bool leaves_out_the_cpu(const Question& question);
  Candidates measured_candidates(const Question& question);
  bool start(Device& device, const Kernel& kernel);
  PlacedSteps place_forced(const Question& question, const DeviceList& list);
  // These say too whether they pay no rent, which has to be counted in every call.
  std::pair<PlacedSteps, bool> place_reproducibly(const Question& question);
  std::pair<PlacedSteps, bool> place_by_measurement(const Question& question);
  static std::optional<Retry> retry_for(Candidates& candidates, const Plan& plan, int calls, bool& is_owing);
  Plan plan_with_what_is_ready(Candidates& candidates);
  PlacedStep step_with_reason(const Question& question, const Candidates& candidates, const Plan& plan,
                              size_t kernel);
  std::string why_nothing_is_faster(const Question& question, const Candidates& candidates, size_t kernel);
  bool is_ready(Device& device, const KernelGraph& graph, const Kernel& kernel);

  Inventory& inventory_;
  Survey& survey_;
  Recorder& recorder_;
  Purchases purchases_;
  PlacementMemory memory_;
};

}  // namespace shunt
