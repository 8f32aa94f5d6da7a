#include "runtime/place/warm_ups.hpp"

#include "core/operations/operations.hpp"
#include "runtime/os/files.hpp"
#include "runtime/os/limits.hpp"
#include "runtime/os/process.hpp"

namespace shunt {
namespace {

struct WarmUpCost {
  size_t account = 0;
  Seconds price = 0;
  Seconds at_exit = 0;  ///< besides, and no call waits for that
};

// Every kernel that would gain from a device pays into the one account for starting it.
WarmUpCost cost_of_warming_up(const KernelGraph& graph, const WarmUpRequest& wanted, size_t threads) {
  std::set<std::pair<const Device*, size_t>> kernels;
  std::set<const Device*> stopped;
  WarmUpCost cost;
  size_t devices_account = 0;
  Seconds preparing_all = 0;
  Seconds preparing_one = 0;
  for (const auto& [device, index] : wanted.items) {
    const std::shared_ptr<const DeviceProfile> profile = device->profile();
    if (!profile) continue;
    if (!device->running() && stopped.insert(device).second) {
      cost.price += profile->start;
      cost.at_exit += device->price_at_exit();
      devices_account += std::hash<std::string>{}(device->id());
    }
    const Kernel& kernel = graph.kernels[index];
    if (!kernels.emplace(device, kernel.signature()).second) continue;
    const Seconds price = device->one_off_costs().price_of_preparing(*kernel.operation, *profile);
    preparing_all += price;
    preparing_one = std::max(preparing_one, price);
    cost.account += kernel.signature() ^ std::hash<std::string>{}(device->id());
  }
  cost.price += std::max(preparing_one, preparing_all / static_cast<double>(threads));
  if (!stopped.empty()) cost.account = devices_account;
  return cost;
}

/// The background must not keep the program's arrays alive.
KernelGraph without_data(KernelGraph graph) {
  for (Value& value : graph.values) value = {value.dtype, value.elements};
  return graph;
}

bool ends_within(const std::shared_future<void>& task, Seconds seconds) {
  return task.wait_for(std::chrono::duration<Seconds>(seconds)) == std::future_status::ready;
}

}  // namespace

WarmUps::~WarmUps() { wait_until_idle(); }

void WarmUps::wait_until_idle() {
  const std::lock_guard lock(mutex_);
  if (task_.valid()) task_.wait();
}

bool WarmUps::is_idle() {
  const std::lock_guard lock(mutex_);
  return !task_.valid() || ends_within(task_, 0);
}

void WarmUps::begin(const KernelGraph& graph, const WarmUpRequest& wanted, Seconds price) {
  task_ = process::in_background([this, kernels = without_data(graph), wanted] { warm_up(kernels, wanted); },
                                 inventory_.isolates());
  task_price_ = price;
  task_age_ = {};
}

// A routine is prepared by running it, which would disturb the measurements.
void WarmUps::anticipate(const KernelGraph& graph, Device& device) {
  WarmUpRequest wanted;
  for (size_t kernel = 0; kernel < graph.kernels.size(); ++kernel) {
    const Operation& operation = *graph.kernels[kernel].operation;
    if (operation.rate == Operation::Rate::of_programs) wanted.items.push_back({&device, kernel});
  }
  const std::lock_guard lock(mutex_);
  if (!task_.valid() || ends_within(task_, 0)) begin(graph, wanted, 0);
}

WarmUps::Outcome WarmUps::consider(const KernelGraph& graph, const WarmUpRequest& wanted, Seconds saving,
                                   int calls, int calls_ahead) {
  // Predictions are for a host that is free, and a pool of workers is not.
  if (process::is_preloaded() && saving > least_saving_to_ask_for_the_load) saving *= threads_for_each_core();
  std::unique_lock lock(mutex_);
  if (!task_.valid() || ends_within(task_, 0)) {
    constexpr size_t most_accounts = 4096;
    if (accounts_.size() > most_accounts) accounts_.clear();
    const WarmUpCost cost = cost_of_warming_up(graph, wanted, threads_to_prepare_with());
    if (!accounts_[cost.account].has_paid_off(calls * saving,
                                              cost.price + cost.at_exit - (calls_ahead * saving)))
      return Outcome::not_yet_worth_it;
    accounts_.erase(cost.account);
    begin(graph, wanted, cost.price);
  }
  const bool waits = worth_waiting(saving, task_price_, task_age_.elapsed());
  const std::shared_future<void> task = task_;
  lock.unlock();
  // A driver that hangs must not hold up the call for good.
  constexpr double longest_wait_in_savings = 3;
  return waits && ends_within(task, longest_wait_in_savings * saving) ? Outcome::done : Outcome::under_way;
}

bool WarmUps::attempt(Device& device, const Kernel& kernel, const std::function<void()>& work) {
  if (device.lost() || process::is_exiting()) return false;
  try {
    work();
    return true;
  } catch (const DeviceError& failure) {
    device.note_failure(failure, &kernel);
    recorder_.add_failover(kernel, device, failure);
    return false;
  }
}

// A compiler uses one core.
size_t WarmUps::threads_to_prepare_with() const {
  constexpr size_t most_threads = 8;
  return std::clamp<size_t>(inventory_.cpu().facts().compute_units / 2, 1, most_threads);
}

// Kernels that may share their code go to one thread, which compiles it once.
void WarmUps::prepare_side_by_side(const KernelGraph& graph, const WarmUpRequest& wanted) {
  const size_t threads = threads_to_prepare_with();
  std::map<size_t, size_t> turns;
  std::map<size_t, WarmUpRequest> shares;
  for (const WarmUpRequest::Item& item : wanted.items) {
    const size_t turn = turns.try_emplace(graph.kernels[item.kernel].signature(), turns.size()).first->second;
    shares[turn % threads].items.push_back(item);
  }
  const auto prepare = [&](const WarmUpRequest& share) {
    for (const WarmUpRequest::Item& item : share.items) {
      Device& device = *item.device;
      const Kernel& kernel = graph.kernels[item.kernel];
      if (!device.running()) continue;
      attempt(device, kernel, [&] {
        if (device.prepare_its_form(graph, kernel, true) == SHUNT_JUST_COMPILED)
          recorder_.add_to_device(device, {.kernels_compiled = 1});
      });
    }
  };
  std::vector<std::shared_future<void>> tasks;
  tasks.reserve(shares.size());
  for (const auto& each : shares) tasks.push_back(process::in_background([&] { prepare(each.second); }));
  for (const std::shared_future<void>& task : tasks) task.wait();
}

void WarmUps::warm_up(const KernelGraph& graph, const WarmUpRequest& wanted) {
  std::set<Device*> started;
  for (const WarmUpRequest::Item& item : wanted.items) {
    Device& device = *item.device;
    if (!device.running() &&
        attempt(device, graph.kernels[item.kernel], [&] { inventory_.platform_of(device).start(device); }))
      started.insert(&device);
  }
  prepare_side_by_side(graph, wanted);
  for (Device* device : started) {
    const ProcessLock lock(inventory_.lock_path());
    Platform& platform = inventory_.platform_of(*device);
    if (lock.state() != ProcessLock::State::held || !device->profile()) continue;
    platform.reload();
    auto profile = std::make_shared<DeviceProfile>(*device->profile());
    device->one_off_costs().report_to(*profile);
    device->set_profile(std::move(profile));
    platform.save();
  }
}

}  // namespace shunt
