#pragma once

#include "runtime/calibrate/calibrator.hpp"
#include "runtime/place/candidates.hpp"
#include "runtime/place/warm_ups.hpp"

namespace shunt {

/// Puts the planner's request together from the real machine, and pays for what its answer needs.
class Placer {
 public:
  Placer(Inventory& inventory, Calibrator& calibrator, Recorder& recorder)
      : inventory_(inventory), calibrator_(calibrator), recorder_(recorder), warm_ups_(inventory, recorder) {}

  PlacedSteps place(const PlacementRequest& request);
  /// For when the settings have changed, or a device has failed at something.
  void forget_placements() { memory_.clear(); }

  void wait_for_warm_ups() { warm_ups_.wait_until_idle(); }
  bool is_warming_up() { return !warm_ups_.is_idle(); }
  static PlacedSteps all_on_fallback(const KernelGraph& graph, Device& fallback, const Recorder::Run& run);

  /// What the request would be planned on, if every device had started. This starts none, and counts no
  /// missed saving.
  Candidates candidates_for(const PlacementRequest& request);

 private:
  /// A plan whose kernels go where they were slow, to see whether they still are.
  struct Retry {
    std::vector<size_t> kernels;  ///< one of each kind that it times again
    Plan plan;
  };

  [[nodiscard]] const DeviceList* forced_in(const PlacementRequest& request) const;
  Candidates forced_candidates(const PlacementRequest& request, const DeviceList& list, bool starts_them);
  bool leaves_out_the_cpu(const PlacementRequest& request);
  Candidates measured_candidates(const PlacementRequest& request);
  bool start(Device& device, const Kernel& kernel);
  PlacedSteps place_bound(const PlacementRequest& request);
  PlacedSteps place_forced(const PlacementRequest& request, const DeviceList& list);
  // These say too whether they miss no saving, which has to be counted in every call.
  std::pair<PlacedSteps, bool> place_reproducibly(const PlacementRequest& request);
  std::pair<PlacedSteps, bool> place_by_measurement(const PlacementRequest& request);
  static std::optional<Retry> retry_for(Candidates& candidates, const Plan& plan, int calls, bool& is_owing);
  Plan plan_with_what_is_ready(Candidates& candidates);
  PlacedStep step_with_reason(const PlacementRequest& request, const Candidates& candidates, const Plan& plan,
                              size_t kernel);
  std::string why_nothing_is_faster(const PlacementRequest& request, const Candidates& candidates,
                                    size_t kernel);
  bool is_ready(Device& device, const KernelGraph& graph, const Kernel& kernel);

  Inventory& inventory_;
  Calibrator& calibrator_;
  Recorder& recorder_;
  WarmUps warm_ups_;
  PlacementCache memory_;
};

}  // namespace shunt
