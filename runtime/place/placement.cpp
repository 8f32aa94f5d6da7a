#include "runtime/place/placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/operations/operations.hpp"
#include "core/partition/factor_tiles.hpp"
#include "core/program/cost.hpp"
#include "runtime/device/storage.hpp"
#include "runtime/inventory/selection.hpp"
#include "runtime/os/process.hpp"
#include "runtime/place/uploads.hpp"

namespace shunt {
namespace {

constexpr const char* kept_for_its_order = "SHUNT_REPRODUCIBLE: a device would add in any order";

bool is_tiny(const KernelGraph& graph) {
  double work = 0;
  for (const Kernel& kernel : graph.kernels) {
    constexpr double how_wrong_a_guess_may_be = 1000;
    const bool is_a_guess = kernel.has_loops() && cost_of(kernel.steps, kernel.scalars).is_a_guess;
    work += work_of(kernel) * (is_a_guess ? how_wrong_a_guess_may_be : 1);
  }
  return work < least_work_to_plan &&
         std::ranges::all_of(
             graph.values, [](const Value& value) { return !value.storage || value.storage->host_copy(); });
}

}  // namespace

PlacedSteps Placer::all_on_fallback(const KernelGraph& graph, Device& fallback, const Recorder::Run& run) {
  return PlacedSteps(graph.kernels.size(), PlacedStep{&fallback, false, run});
}

PlacedSteps Placer::place(const PlacementRequest& request) {
  const KernelGraph& graph = request.graph;
  const Options& options = request.options;
  Device& fallback = request.fallback;
  const process::DeviceWork work;
  if (!work) {
    return all_on_fallback(graph, fallback,
                           {process::in_forked_child() ? "in a forked child" : "the program was exiting"});
  }
  const DeviceList* forced = forced_in(request);
  if (request.bound_to != nullptr && forced == nullptr) return place_bound(request);
  if (forced == nullptr && is_tiny(graph))
    return all_on_fallback(graph, fallback, {"too small to gain elsewhere"});

  // A loop's cost hangs on scalars, which an earlier graph may not share, and whether that is remembered
  // hangs on the clock.
  const bool may_remember = graph.identity != 0 &&
                            !(options.reproducible && std::ranges::any_of(graph.kernels, &Kernel::has_loops));
  const uint64_t key =
      may_remember ? PlacementCache::key_for(graph, request.results_to_host, options.force.source) : 0;
  if (std::optional<PlacedSteps> earlier = key != 0 ? memory_.find(key) : std::nullopt)
    return std::move(*earlier);
  const auto unforced = options.reproducible ? &Placer::place_reproducibly : &Placer::place_by_measurement;
  auto [placement, is_final] =
      forced != nullptr ? std::pair(place_forced(request, *forced), true) : (this->*unforced)(request);
  if (key != 0 && is_final) memory_.store(key, placement);
  return placement;
}

const DeviceList* Placer::forced_in(const PlacementRequest& request) const {
  const Options& options = request.options;
  if (!options.force.empty()) return &options.force;
  const bool leaves_out_fallback = &request.fallback == &inventory_.cpu() && !options.devices.empty() &&
                                   !options.devices.names(request.fallback.id());
  return leaves_out_fallback ? &options.devices : nullptr;
}

Candidates Placer::candidates_for(const PlacementRequest& request) {
  inventory_.platforms();
  const DeviceList* forced = forced_in(request);
  return forced != nullptr ? forced_candidates(request, *forced, false) : measured_candidates(request);
}

bool Placer::start(Device& device, const Kernel& kernel) {
  try {
    inventory_.platform_of(device).start(device);
    return true;
  } catch (const DeviceError& failure) {
    device.note_failure(failure, nullptr);
    recorder_.add_failover(kernel, device, failure);
    return false;
  }
}

Candidates Placer::forced_candidates(const PlacementRequest& request, const DeviceList& list,
                                     bool starts_them) {
  for (const auto& platform : inventory_.platforms()) {
    if (list.names(platform->name()) && platform->devices().empty()) platform->discover();
  }
  std::vector<Device*> forced = named_devices(inventory_, list);
  std::erase_if(forced, [&](Device* device) {
    return !why_unused(inventory_, request.options, *device).empty() ||
           (starts_them && !start(*device, request.graph.kernels.front()));
  });
  // The profile sets shares and tiles, which would change once another run had stored one.
  const bool depends_on_profile = forced.size() > 1 || !std::ranges::all_of(forced, &Device::on_host);
  if (starts_them && request.options.reproducible && depends_on_profile)
    calibrator_.complete(request.options);
  const bool fallback_is_forced = std::ranges::find(forced, &request.fallback) != forced.end();
  Candidates candidates(request, inventory_.cpu(), forced);
  for (DeviceSet& allowed : candidates.problem.allowed) allowed[0] = fallback_is_forced;
  candidates.problem.is_forced = &list == &request.options.force;
  return candidates;
}

bool Placer::leaves_out_the_cpu(const PlacementRequest& request) {
  const Device& cpu = inventory_.cpu();
  return request.fallback_keeps_cpu_work && cpu.profile() &&
         why_unused(inventory_, request.options, cpu).empty() && request.fallback_keeps_cpu_work();
}

Candidates Placer::measured_candidates(const PlacementRequest& request) {
  std::vector<Device*> measured = usable_devices(inventory_, request.options);
  std::erase_if(measured,
                [&](const Device* device) { return !device->profile() || !request.fallback.profile(); });
  if (leaves_out_the_cpu(request)) std::erase(measured, &inventory_.cpu());
  return {request, inventory_.cpu(), measured};
}

PlacedSteps Placer::place_forced(const PlacementRequest& request, const DeviceList& list) {
  const Candidates candidates = forced_candidates(request, list, true);
  const Plan plan = make_plan(candidates.problem);
  PlacedSteps placement;
  placement.reserve(plan.steps.size());
  for (size_t kernel = 0; kernel < plan.steps.size(); ++kernel) {
    const DeviceSet& allowed = candidates.problem.allowed[kernel];
    const char* reason = candidates.problem.is_forced ? "forced" : "SHUNT_DEVICES leaves out the CPU";
    if (plan.steps[kernel].device == 0 && !allowed[0]) {
      reason = allowed.any() ||
                       (candidates.problem.take_tiles.any() && tiles::can_tile(request.graph.kernels[kernel]))
                   ? "too large for the memory of the devices named"
                   : "none of the devices named can run it";
    }
    if (is_kept_for_its_order(request.options, request.graph.kernels[kernel])) reason = kept_for_its_order;
    placement.push_back(candidates.step(plan, kernel, reason));
  }
  return placement;
}

PlacedSteps Placer::place_bound(const PlacementRequest& request) {
  const DeviceList list = parse_device_list("", request.bound_to);
  const Candidates candidates = forced_candidates(request, list, true);
  const Plan plan = make_plan(candidates.problem);
  if (plan.steps[0].device == 0)
    return {candidates.step(plan, 0, std::string(request.bound_to) + " could not take it again")};
  const bool gains = candidates.time_on(0, 0).value_or(0) > plan.steps[0].seconds;
  return {gains ? candidates.offloaded_step(plan, 0) : candidates.step(plan, 0, kept_with_its_precedent)};
}

// How long a start or a compilation takes differs from run to run, so the call waits for whatever it needs.
std::pair<PlacedSteps, bool> Placer::place_reproducibly(const PlacementRequest& request) {
  calibrator_.complete(request.options);
  while (true) {
    Candidates candidates = measured_candidates(request);
    const bool is_owing = amortise_uploads(candidates.problem, request.equal_calls);
    const Plan plan = make_plan(candidates.problem);
    bool all_were_running = true;
    PlacedSteps placement;
    placement.reserve(plan.steps.size());
    for (size_t kernel = 0; kernel < plan.steps.size(); ++kernel) {
      for (Device* device : candidates.devices_of(plan.steps[kernel])) {
        if (candidates.was_asked(*device) || device->lost()) continue;
        all_were_running = false;
        start(*device, request.graph.kernels[kernel]);
      }
      placement.push_back(step_with_reason(request, candidates, plan, kernel));
    }
    if (all_were_running) return {placement, !is_owing};
  }
}

bool Placer::is_ready(Device& device, const KernelGraph& graph, const Kernel& kernel) {
  try {
    return device.running() && device.prepare_its_form(graph, kernel, false) != SHUNT_NOT_READY;
  } catch (const DeviceError& failure) {
    device.note_failure(failure, &kernel);
    recorder_.add_failover(kernel, device, failure);
    return false;
  }
}

// A device that was slow gets no work, so nothing else would show that it has become fast again.
std::optional<Placer::Retry> Placer::retry_for(Candidates& candidates, const Plan& plan, int calls,
                                               bool& is_owing) {
  if (!plan.may_be_outdated || plan.seconds < shortest_to_reprobe) return std::nullopt;
  Problem& problem = candidates.problem;
  problem.is_optimistic = true;
  Plan optimistic = make_plan(problem);
  problem.is_optimistic = false;
  if (optimistic.optimistic_seconds > share_worth_a_reprobe * plan.seconds) return std::nullopt;
  const Seconds loss = std::max(optimistic.seconds - plan.seconds, plan.seconds / 2);
  // The time and the loss are the whole plan's, so each kind of kernel counts them once, and one try serves
  // all.
  std::set<std::pair<size_t, RateKey>> kinds;
  std::vector<size_t> kernels;
  bool is_due = false;
  for (size_t kernel = 0; kernel < plan.steps.size(); ++kernel) {
    const Plan::Step& step = optimistic.steps[kernel];
    const Kernel& asked = problem.graph.kernels[kernel];
    if ((step.device == plan.steps[kernel].device && step.form == plan.steps[kernel].form) ||
        !kinds.emplace(step.device, RateKey{timing_class_of(asked, step.form), asked.dtype}).second)
      continue;
    const PerformanceHistory::Reprobe reprobe =
        candidates.devices[step.device]->history().pass_over(asked, step.form, calls * plan.seconds, loss);
    if (reprobe == PerformanceHistory::Reprobe::none) continue;
    kernels.push_back(kernel);
    is_owing = true;
    is_due = is_due || reprobe == PerformanceHistory::Reprobe::worth_a_try;
  }
  return is_due ? std::optional(Retry{std::move(kernels), std::move(optimistic)}) : std::nullopt;
}

Plan Placer::plan_with_what_is_ready(Candidates& candidates) {
  Problem problem = candidates.problem;
  for (size_t kernel = 0; kernel < problem.graph.kernels.size(); ++kernel) {
    const Kernel& asked = problem.graph.kernels[kernel];
    for (size_t i = 1; i < candidates.devices.size(); ++i) {
      const bool takes_tiles = problem.take_tiles[i] && tiles::can_tile(asked);
      Device& device = *candidates.devices[i];
      if (!(problem.allowed[kernel][i] || takes_tiles) ||
          (candidates.was_asked(device) && is_ready(device, problem.graph, asked)))
        continue;
      problem.allowed[kernel].reset(i);
      if (takes_tiles) problem.take_tiles.reset(i);
    }
  }
  return make_plan(problem);
}

// Plans as if every device had started and every kernel were compiled. What that plan would save over the one
// that can run now is the saving that they miss.
std::pair<PlacedSteps, bool> Placer::place_by_measurement(const PlacementRequest& request) {
  const KernelGraph& graph = request.graph;
  inventory_.platforms();  // which reads the CPU's stored profile too
  const auto cpu_may_get_the_work = [&] {
    return request.host_seconds == 0 &&
           !(request.fallback_keeps_cpu_work && request.fallback_keeps_cpu_work());
  };
  calibrator_.advance(request.options, make_plan(Candidates(request, inventory_.cpu(), {}).problem).seconds,
                      &request.fallback == &inventory_.cpu(), !request.cores.is_lowered, cpu_may_get_the_work,
                      [&](Device& device) { warm_ups_.anticipate(graph, device); });

  for (bool has_waited = false;; has_waited = true) {
    Candidates candidates = measured_candidates(request);
    const int calls = has_waited ? 0 : request.equal_calls;
    bool is_owing = amortise_uploads(candidates.problem, calls, request.calls_ahead);
    const Plan best = make_plan(candidates.problem);
    const std::optional<Retry> retry = retry_for(candidates, best, calls, is_owing);
    const Plan& ideal = retry ? retry->plan : best;
    WarmUpRequest needed;
    for (size_t kernel = 0; kernel < ideal.steps.size(); ++kernel) {
      for (Device* device : candidates.devices_of(ideal.steps[kernel])) {
        // One that has started only since this plan was begun may not support the kernel.
        if (device != &request.fallback &&
            !(candidates.was_asked(*device) && is_ready(*device, graph, graph.kernels[kernel])))
          needed.items.push_back({device, kernel});
      }
    }

    std::optional<Plan> for_now;
    std::string obstacle;
    if (!needed.items.empty()) {
      for_now = plan_with_what_is_ready(candidates);
      const WarmUps::Outcome outcome =
          warm_ups_.consider(graph, needed, for_now->seconds - ideal.optimistic_seconds, request.equal_calls,
                             request.calls_ahead);
      if (outcome == WarmUps::Outcome::done && !has_waited) continue;
      const Device& wanted = *needed.items.front().device;
      obstacle = outcome == WarmUps::Outcome::not_yet_worth_it
                     ? fmt::format("too little work so far to pay for {} {}",
                                   wanted.running() ? "preparing it on" : "starting", wanted.id())
                     : fmt::format("{} was getting ready", wanted.id());
    }

    const Plan& plan = for_now ? *for_now : ideal;
    PlacedSteps placement;
    placement.reserve(plan.steps.size());
    for (size_t kernel = 0; kernel < plan.steps.size(); ++kernel) {
      const bool held_back = plan.steps[kernel].device == 0 && ideal.steps[kernel].device != 0;
      placement.push_back(held_back ? candidates.step(plan, kernel, obstacle)
                                    : step_with_reason(request, candidates, plan, kernel));
      placement.back().run.may_gain_elsewhere = held_back;
    }
    if (retry && !for_now) {
      for (const size_t kernel : retry->kernels) {
        PlacedStep& step = placement[kernel] = candidates.step(plan, kernel, "to check its speed again");
        step.device->history().begin_try(graph.kernels[kernel], step.form);
      }
    }
    return {placement, needed.items.empty() && !is_owing};
  }
}

PlacedStep Placer::step_with_reason(const PlacementRequest& request, const Candidates& candidates,
                                    const Plan& plan, size_t kernel) {
  return plan.steps[kernel].device != 0
             ? candidates.offloaded_step(plan, kernel)
             : candidates.step(plan, kernel, why_nothing_is_faster(request, candidates, kernel));
}

std::string Placer::why_nothing_is_faster(const PlacementRequest& request, const Candidates& candidates,
                                          size_t kernel) {
  const Kernel& asked = request.graph.kernels[kernel];
  if (is_kept_for_its_order(request.options, asked)) return kept_for_its_order;
  const Device* unable = nullptr;
  for (size_t i = 1; i < candidates.devices.size(); ++i) {
    const Device& device = *candidates.devices[i];
    if (device.on_host()) continue;
    const bool takes_tiles = candidates.problem.take_tiles[i] && tiles::can_tile(asked);
    if (!takes_tiles && (!candidates.time_on(i, kernel) || !candidates.problem.allowed[kernel][i])) {
      unable = &device;
      continue;
    }
    return fits_in_memory(candidates.problem, kernel, i)
               ? fmt::format("{} would not be clearly faster, transfers included", device.id())
               : fmt::format("too large for the memory of {}", device.id());
  }
  if (unable != nullptr)
    return fmt::format("{} cannot run this {}", unable->id(), asked.is_fused() ? "program" : "routine");
  if (calibrator_.is_running()) return "the devices were being measured";
  if (calibrator_.has_gaps(request.options)) return "too little work so far to pay for measuring the devices";
  return leaves_out_the_cpu(request) ? "no other device is faster, and a tuned BLAS keeps the CPU's work"
                                     : "no other device is faster";
}

}  // namespace shunt
