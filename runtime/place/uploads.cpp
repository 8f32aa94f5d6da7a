#include "runtime/place/uploads.hpp"

#include <algorithm>
#include <cmath>

#include "planner/cost_model.hpp"
#include "runtime/device/storage.hpp"

namespace shunt {
namespace {

// Planning twice more takes as long as moving a smaller one.
constexpr size_t least_bytes = size_t{1} << 20;

bool may_be_succeeded(const Value& array) {
  return array.storage && array.node && !array.held && array.bytes() >= least_bytes;
}

/// Whether a loop may be carrying the array on in `later`, as `x = x + step` does.
bool is_succeeded_by(const Value& array, const Value& later) {
  return may_be_succeeded(array) && !later.storage && later.held && later.bytes() == array.bytes();
}

}  // namespace

void pass_on_missed_savings(const KernelGraph& graph, std::span<const std::shared_ptr<Storage>> storages) {
  // A graph may have tens of thousands of values, of which few are such.
  std::vector<const Value*> earlier;
  for (const Value& array : graph.values) {
    if (may_be_succeeded(array)) earlier.push_back(&array);
  }
  for (size_t index = 0; index < graph.values.size(); ++index) {
    if (!storages[index] || graph.values[index].storage || !storages[index]->host_copy()) continue;
    Seconds missed = 0;
    for (const Value* array : earlier) {
      if (is_succeeded_by(*array, graph.values[index]))
        missed = std::max(missed, array->storage->upload_account.missed());
    }
    storages[index]->upload_account.add(missed);
  }
}

bool amortise_uploads(Problem& problem, int calls, int calls_ahead) {
  struct HeldArray {
    size_t value;
    DeviceSet devices;
    Seconds price = INFINITY;
  };
  std::vector<HeldArray> arrays;
  Problem optimistic = problem;
  Seconds all_prices = 0;
  for (size_t index = 0; index < problem.graph.values.size(); ++index) {
    const Value& value = problem.graph.values[index];
    if (!value.storage || value.bytes() < least_bytes || problem.locations[index].on_devices.any()) continue;
    if (!value.held &&
        std::ranges::none_of(problem.graph.values, std::bind_front(is_succeeded_by, std::cref(value))))
      continue;
    HeldArray array{index};
    const auto bytes = static_cast<double>(value.bytes());
    for (size_t device = 0; device < problem.devices.size(); ++device) {
      const std::optional<LinkProfile>& link = problem.devices[device].profile->link;
      if (!link || bytes > problem.devices[device].free_bytes) continue;
      array.devices.set(device);
      array.price = std::min(array.price, transfer_time(*link, bytes, 0));
    }
    if (array.devices.none()) continue;
    optimistic.locations[index].on_devices = array.devices;
    all_prices += array.price;
    arrays.push_back(array);
  }
  if (arrays.empty()) return false;

  const Seconds saving = std::max(0.0, make_plan(problem).seconds - make_plan(optimistic).seconds);
  bool is_owing = false;
  for (const auto& [value, devices, price] : arrays) {
    const Seconds missed_now = saving * price / all_prices;
    Amortiser& account = problem.graph.values[value].storage->upload_account;
    // Whether a single use repays the upload is for the plan to say, which knows what such calls have taken.
    if (account.has_paid_off(calls * missed_now, price - (calls_ahead * missed_now)) &&
        (account.missed() > missed_now || calls_ahead * missed_now > 0))
      problem.locations[value].on_devices = devices;
    is_owing = is_owing || saving > 0;
  }
  return is_owing;
}

}  // namespace shunt
