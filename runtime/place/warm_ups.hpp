#pragma once

#include <functional>
#include <future>
#include <unordered_map>

#include "core/base/stopwatch.hpp"
#include "planner/policy.hpp"
#include "runtime/device/recorder.hpp"
#include "runtime/inventory/inventory.hpp"

namespace shunt {

/// The one-off work without which a plan cannot run: devices to start, kernels to prepare.
struct WarmUpRequest {
  struct Item {
    Device* device;
    size_t kernel;
  };
  std::vector<Item> items;
};

/// Pays for orders in the background, one at a time, once the savings that they would have brought cover
/// them.
class WarmUps {
 public:
  enum class Outcome { not_yet_worth_it, under_way, done };

  WarmUps(Inventory& inventory, Recorder& recorder) : inventory_(inventory), recorder_(recorder) {}
  WarmUps(const WarmUps&) = delete;
  WarmUps& operator=(const WarmUps&) = delete;
  ~WarmUps();

  /// `calls` have each missed `saving`, and `calls_ahead` would. Waits only if this one's alone covers the
  /// wait. After `done`, plan again.
  Outcome consider(const KernelGraph& graph, const WarmUpRequest& wanted, Seconds saving, int calls,
                   int calls_ahead);

  void wait_until_idle();
  bool is_idle();
  /// Compiles the graph's kernels for a running device, before it is known whether they will go there.
  void anticipate(const KernelGraph& graph, Device& device);

 private:
  void begin(const KernelGraph& graph, const WarmUpRequest& wanted, Seconds price);
  void warm_up(const KernelGraph& graph, const WarmUpRequest& wanted);
  [[nodiscard]] size_t threads_to_prepare_with() const;
  void prepare_side_by_side(const KernelGraph& graph, const WarmUpRequest& wanted);
  /// False if the work could not begin, or the device failed at it.
  bool attempt(Device& device, const Kernel& kernel, const std::function<void()>& work);

  Inventory& inventory_;
  Recorder& recorder_;
  std::mutex mutex_;
  std::unordered_map<size_t, Amortiser> accounts_;
  std::shared_future<void> task_;
  Seconds task_price_ = 0;
  Stopwatch task_age_;
};

}  // namespace shunt
