#pragma once

#include "core/settings/options.hpp"
#include "planner/plan.hpp"
#include "runtime/place/placement_cache.hpp"

namespace shunt {

/// The program's limit on its threads.
struct CoreLimit {
  int most = 0;             ///< 0 for none
  bool is_lowered = false;  ///< for now, so nothing that needs the host's cores is to be measured
};

struct PlacementRequest {
  const KernelGraph& graph;
  const Options& options;
  Device& fallback;  ///< where the work runs unless somewhere else is clearly better
  bool results_to_host;
  int equal_calls = 1;  ///< this one, and those that stayed without asking or are known to follow
  /// Whether the CPU backend would run the fallback device's own algorithm on the same cores, and could win
  /// only by noise. Finding out has a cost, so it is asked only if that backend could be chosen. It may be
  /// null.
  std::function<bool()> fallback_keeps_cpu_work;
  CoreLimit cores;
  /// If it is not 0, the host has its own way to compute the whole graph, which takes so long.
  Seconds host_seconds = 0;
  /// Equal calls that are known to follow. Each of them will count itself when it comes.
  int calls_ahead = 0;
  /// The id of a device that is to run the graph's one kernel if it can, to agree with an earlier result.
  const char* bound_to = nullptr;
};

inline constexpr const char* kept_with_its_precedent = "to agree with the last call on the matrix";

inline bool is_kept_for_its_order(const Options& options, const Kernel& kernel) {
  return options.reproducible && kernel.operation->order_varies && is_floating(kernel.dtype);
}

/// "sharded over 4 devices, all-gather + GEMM"
std::string describe_sharding(const Plan::Step& step);

/// The largest group of two or more that are of one plugin and have one name. Empty if there is none.
std::vector<Device*> like_devices(const std::vector<Device*>& devices);

/// The devices that the planner chooses from, the fallback device first, and the problem that they pose.
class Candidates {
 public:
  Candidates(const PlacementRequest& request, Device& cpu, const std::vector<Device*>& others);

  [[nodiscard]] std::optional<Seconds> time_on(size_t device, size_t kernel) const;
  [[nodiscard]] bool is_measured(size_t device) const { return measured_[device]; }
  /// Whether it was running, and so has said itself which of the kernels it supports.
  [[nodiscard]] bool was_asked(const Device& device) const;
  /// The devices that the step works on.
  [[nodiscard]] std::vector<Device*> devices_of(const Plan::Step& step) const;

  /// The reason is given what the step's form adds to it.
  [[nodiscard]] PlacedStep step(const Plan& plan, size_t kernel, std::string reason) const;
  /// The step of a kernel that left the fallback device because that was faster.
  [[nodiscard]] PlacedStep offloaded_step(const Plan& plan, size_t kernel) const;

  std::vector<Device*> devices;
  Problem problem;

 private:
  Problem::Device entry_for(const Options& options, Device& device);
  void add(const PlacementRequest& request, Device& cpu, Device& device);
  void choose_group();
  void allow(const PlacementRequest& request, const Kernel& kernel);

  // They keep what the problem points to.
  std::vector<std::shared_ptr<const DeviceProfile>> profiles_;
  std::vector<std::shared_ptr<const Corrections>> corrections_;
  std::vector<bool> measured_;
  DeviceSet asked_;
};

}  // namespace shunt
