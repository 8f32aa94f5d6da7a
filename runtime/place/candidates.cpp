#include "runtime/place/candidates.hpp"

#include <algorithm>

#include "core/kernel/custom_operation.hpp"
#include "core/partition/factor_tiles.hpp"
#include "core/types/dtype.hpp"
#include "planner/cost_model.hpp"
#include "planner/policy.hpp"
#include "runtime/calibrate/operation_rates.hpp"
#include "runtime/device/storage.hpp"
#include "runtime/memory/copy_threads.hpp"

namespace shunt {
namespace {

/// A stand-in for a device that has not been measured. It is that of a fast CPU, so that it does not
/// overstate how much work a program has.
std::shared_ptr<const DeviceProfile> make_assumed_profile(bool on_host) {
  auto profile = std::make_shared<DeviceProfile>();
  profile->memory_bytes_per_second = 100e9;
  for (const DType dtype : {float32, float64}) {
    profile->rates[{gemm_operation.name, dtype}].observe(500e9, 1);
    profile->rates[{fused_operation.name, dtype}].observe(50e9, 1);
  }
  for (const Operation* operation : routine_operations()) {
    for (const DType dtype : blas_types) profile->routines.emplace(operation->name, dtype);
  }
  if (!on_host) profile->link = assumed_link;
  return profile;
}

const std::shared_ptr<const DeviceProfile>& assumed_profile(bool on_host) {
  static const auto* const profiles = new std::array{make_assumed_profile(false), make_assumed_profile(true)};
  return profiles->at(on_host ? 1 : 0);
}

/// With a stand-in for the rate of each of the graph's custom operations that it lacks. Null if it lacks
/// none.
std::shared_ptr<const DeviceProfile> with_assumed_rates(const DeviceProfile& profile,
                                                        const KernelGraph& graph) {
  constexpr double one_fast_core = 5e9;
  std::shared_ptr<DeviceProfile> completed;
  for (const Kernel& kernel : graph.kernels) {
    if (CustomOperation::of(kernel) == nullptr || has_rate_for(profile, *kernel.operation)) continue;
    if (!completed) completed = std::make_shared<DeviceProfile>(profile);
    completed->rates[{kernel.operation->name, kernel.dtype}].observe(one_fast_core, 1);
  }
  return completed;
}

/// One that is slower or faster at everything, so that the graph takes it so long.
std::shared_ptr<const DeviceProfile> scaled_to(Seconds seconds, const DeviceProfile& profile,
                                               const KernelGraph& graph) {
  Seconds modelled = 0;
  for (const Kernel& kernel : graph.kernels) modelled += compute_time(profile, graph, kernel).value_or(0);
  const double factor = modelled > 0 ? seconds / modelled : 1;
  auto scaled = std::make_shared<DeviceProfile>(profile);
  scaled->memory_bytes_per_second /= factor;
  for (auto& [key, curve] : scaled->rates) {
    for (const RateCurve::Point& point : profile.rates.at(key).points()) curve.scale_near(point.work, factor);
  }
  return scaled;
}

}  // namespace

std::string describe_sharding(const Plan::Step& step) {
  constexpr std::array schedules{"", ", all-gather + GEMM", ", GEMM + reduce-scatter"};
  return "sharded over " + std::to_string(step.shares.size()) + " devices" +
         schedules.at(static_cast<size_t>(step.schedule));
}

std::vector<Device*> like_devices(const std::vector<Device*>& devices) {
  std::map<std::pair<std::string, std::string>, std::vector<Device*>> groups;
  for (Device* device : devices) {
    if (!device->on_host()) groups[{device->plugin_name(), device->facts().name}].push_back(device);
  }
  std::vector<Device*> largest;
  for (const auto& [kind, group] : groups) {
    if (group.size() > std::max<size_t>(largest.size(), 1)) largest = group;
  }
  return largest;
}

Candidates::Candidates(const PlacementRequest& request, Device& cpu, const std::vector<Device*>& others)
    : problem{.graph = request.graph,
              .results_to_host = request.results_to_host,
              .host_cores = request.cores.most > 0 ? request.cores.most : usable_cores()} {
  add(request, cpu, request.fallback);
  for (Device* device : others) {
    if (device != &request.fallback && devices.size() < DeviceSet().size()) add(request, cpu, *device);
  }
  problem.locations.reserve(request.graph.values.size());
  for (const Value& value : request.graph.values) {
    Problem::Location& location = problem.locations.emplace_back();
    if (!value.storage) continue;
    location.on_host = value.storage->host_copy().has_value();
    for (size_t i = 0; i < devices.size(); ++i)
      location.on_devices[i] = value.storage->copy_on(*devices[i]) != nullptr;
  }
  // What an intercepted call computes goes back to the host at once.
  if (devices.size() > 2 &&
      std::ranges::any_of(request.graph.values, [](const Value& value) { return value.node != nullptr; }))
    choose_group();
  for (const Kernel& kernel : request.graph.kernels) allow(request, kernel);
  if (problem.take_tiles.any()) problem.panels = entry_for(request.options, cpu);
}

// There is one group for a graph: that which the user asks for, or which holds its inputs, or else the like
// devices.
void Candidates::choose_group() {
  const std::vector<Value>& values = problem.graph.values;
  const auto shards_of = [&](const Value& value) {
    const auto is_candidate = [&](const Device* device) { return std::ranges::count(devices, device) > 0; };
    std::shared_ptr<const Storage::Shards> shards = value.storage ? value.storage->shards() : nullptr;
    return shards && shards->are_in_place() && std::ranges::all_of(shards->group, is_candidate) ? shards
                                                                                                : nullptr;
  };
  std::vector<Device*> group;
  if (std::ranges::any_of(values,
                          [](const Value& value) { return static_cast<bool>(value.wanted_sharding); }))
    group.assign(devices.begin() + 1, devices.end());
  for (size_t index = 0; index < values.size(); ++index) {
    const std::shared_ptr<const Storage::Shards> shards = shards_of(values[index]);
    if (shards && group.empty()) group = shards->group;
    if (shards && shards->group == group) problem.locations[index].sharding = shards->sharding;
  }
  if (group.empty()) group = like_devices(devices);
  for (size_t i = 0; i < devices.size(); ++i) problem.group[i] = std::ranges::count(group, devices[i]) > 0;
}

Problem::Device Candidates::entry_for(const Options& options, Device& device) {
  const std::shared_ptr<const DeviceProfile> measured = device.profile();
  const DeviceProfile& profile =
      *profiles_.emplace_back(measured ? measured : assumed_profile(device.on_host()));
  Problem::Device entry{.profile = &profile,
                        .corrections = options.reproducible
                                           ? &profile.timings
                                           : corrections_.emplace_back(device.history().corrections()).get(),
                        .has_a_model = device.history().trusts_model(),
                        .id = device.id()};
  if (device.on_host()) return entry;
  entry.free_bytes = static_cast<double>(options.memory_limit.of(device.memory_bytes()));
  entry.margin = device.running() || options.reproducible ? margin_for_running : margin_for_stopped;
  if (device.running()) entry.limits = device.limits();
  entry.is_the_host_again = device.is_the_host_again();
  return entry;
}

void Candidates::add(const PlacementRequest& request, Device& cpu, Device& device) {
  // All that is known of a program's own BLAS has been learnt, and may have changed by the next run.
  Device& model = request.options.reproducible && !device.history().trusts_model() ? cpu : device;
  Problem::Device entry = entry_for(request.options, model);
  if (device.on_host() && &device != &request.fallback) entry.margin = margin_for_host;
  // A device that could be timed on none of an operation's samples gets it only if it is forced.
  const bool needs_a_rate = device.on_host() || !model.profile() || !request.options.force.empty();
  const std::shared_ptr<const DeviceProfile> assumed =
      needs_a_rate ? with_assumed_rates(*entry.profile, request.graph) : nullptr;
  if (assumed) entry.profile = profiles_.emplace_back(assumed).get();
  if (&device == &request.fallback && request.host_seconds > 0 && !request.options.reproducible) {
    entry.profile =
        profiles_.emplace_back(scaled_to(request.host_seconds, *entry.profile, request.graph)).get();
    entry.corrections = nullptr;
  }
  asked_[devices.size()] = device.running();
  measured_.push_back(
      model.profile() && !assumed &&
      (entry.has_a_model || correction_for(entry.corrections, request.graph.kernels[0]) != nullptr));
  devices.push_back(&device);
  problem.devices.push_back(entry);
}

// A device that has not started is taken to support what it was measured for.
void Candidates::allow(const PlacementRequest& request, const Kernel& kernel) {
  const KernelGraph& graph = request.graph;
  DeviceSet& allowed = problem.allowed.emplace_back(1);
  if (is_kept_for_its_order(request.options, kernel)) return;
  const CustomOperation* custom = CustomOperation::of(kernel);
  for (size_t i = 1; i < devices.size(); ++i) {
    const bool knows_it = custom == nullptr || custom->plugin() == devices[i]->plugin_name();
    allowed[i] = knows_it && (!asked_[i] || devices[i]->supports(graph, kernel));
  }
  // Only measurements could show that a lowered form beats another device's own kernel.
  const bool has_a_taker = allowed.count() > 1;
  for (size_t i = 1; i < devices.size() && kernel.lowered; ++i) {
    if (!allowed[i] && (measured_[i] || !has_a_taker))
      allowed[i] = devices[i]->supports(graph, *kernel.lowered);
  }
  if (devices.size() == 1 || !tiles::can_tile(kernel)) return;
  const KernelGraph update = tiles::sample_update(kernel);
  for (size_t i = 1; i < devices.size(); ++i) {
    problem.take_tiles[i] =
        !devices[i]->on_host() && (!asked_[i] || devices[i]->supports(update, update.kernels.front()));
  }
}

std::optional<Seconds> Candidates::time_on(size_t device, size_t kernel) const {
  const Kernel& asked = problem.graph.kernels[kernel];
  const std::optional<Seconds> modelled =
      compute_time(*problem.devices[device].profile, problem.graph, asked);
  if (!modelled) return std::nullopt;
  return corrected(correction_for(problem.devices[device].corrections, asked), *modelled);
}

bool Candidates::was_asked(const Device& device) const {
  return asked_[static_cast<size_t>(std::ranges::find(devices, &device) - devices.begin())];
}

std::vector<Device*> Candidates::devices_of(const Plan::Step& step) const {
  std::vector<Device*> used(std::max<size_t>(step.shares.size(), 1), devices[step.device]);
  std::ranges::transform(step.shares, used.begin(),
                         [&](const Plan::Share& share) { return devices[share.device]; });
  return used;
}

PlacedStep Candidates::step(const Plan& plan, size_t kernel, std::string reason) const {
  const Plan::Step& planned = plan.steps[kernel];
  PlacedStep placed{.device = devices[planned.device],
                    .downloads = planned.downloads,
                    .streams = planned.streams,
                    .form = planned.form,
                    .modelled_seconds = planned.modelled_seconds,
                    .staging_cores = plan.side_by_side && planned.form == Form::whole ? plan.staging_cores
                                                                                      : planned.staging_cores,
                    .side_by_side = plan.side_by_side};
  bool is_measured = measured_[planned.device];
  placed.shares.reserve(planned.shares.size());
  for (const auto& [device, fraction] : planned.shares) {
    if (planned.form == Form::split)
      reason += (placed.shares.empty() ? " (split over " : ", ") + devices[device]->id();
    placed.shares.push_back({devices[device], fraction});
    is_measured = is_measured && measured_[device];
  }
  if (planned.form == Form::split) reason += ")";
  if (planned.form == Form::tiled) reason += " (in tiles)";
  if (planned.form == Form::sharded) reason += " (" + describe_sharding(planned) + ")";
  placed.run = {.reason = std::move(reason), .predicted_seconds = is_measured ? planned.seconds : 0};
  return placed;
}

PlacedStep Candidates::offloaded_step(const Plan& plan, size_t kernel) const {
  const Seconds on_fallback = time_on(0, kernel).value_or(0);
  if (on_fallback <= plan.steps[kernel].seconds) {
    return step(plan, kernel,
                plan.side_by_side ? "while other devices ran other branches"
                                  : "beside its data, or the work that needs its result");
  }
  PlacedStep placed = step(plan, kernel, devices[0]->id());
  // A first call is cold, and others share the cores with the calibrator. Without shunt, most would be like
  // the best.
  const Kernel& asked = problem.graph.kernels[kernel];
  const std::optional<Seconds> seen = devices[0]->history().best_time_seen(
      asked, compute_time(*problem.devices[0].profile, problem.graph, asked).value_or(0));
  placed.run.rival_seconds = {std::min(on_fallback, seen.value_or(on_fallback)), seen.has_value()};
  return placed;
}

}  // namespace shunt
