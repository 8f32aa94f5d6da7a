#include "planner/choices.hpp"

#include <algorithm>
#include <cmath>

#include "core/partition/blocks.hpp"
#include "core/partition/factor_tiles.hpp"
#include "planner/cost_model.hpp"

namespace shunt {
namespace {

bool is_remote(const Problem& problem, size_t device) {
  return problem.devices[device].profile->link.has_value();
}

bool fits_whole(const Problem& problem, size_t kernel, size_t device) {
  const Kernel& asked = problem.graph.kernels[kernel];
  const Problem::Device& there = problem.devices[device];
  return !is_remote(problem, device) || (bytes_to_run_whole(problem.graph, asked) <= there.free_bytes &&
                                         suits_whole(problem.graph, asked, there.limits));
}

std::optional<Blocking> blocking_on(const Problem& problem, size_t kernel, size_t device) {
  return blocking_for(problem.graph, problem.graph.kernels[kernel], problem.devices[device].free_bytes,
                      problem.devices[device].limits);
}

void add_single_devices(std::vector<Choice>& choices, const Problem& problem, size_t index) {
  const Kernel& kernel = problem.graph.kernels[index];
  const auto time_on = [&](size_t device) {
    return compute_time(*problem.devices[device].profile, problem.graph, kernel);
  };
  const auto correction_on = [&](size_t device) {
    return correction_for(problem.devices[device].corrections, kernel);
  };
  // How long a program's loops run is the same anywhere, so what one device has seen serves those untried.
  double seen_elsewhere = 1;
  for (size_t device = 0; device < problem.devices.size() && kernel.has_loops(); ++device) {
    const std::optional<Seconds> modelled = time_on(device);
    if (modelled && correction_on(device) != nullptr)
      seen_elsewhere = corrected(correction_on(device), *modelled) / *modelled;
  }
  for (size_t device = 0; device < problem.devices.size(); ++device) {
    const std::optional<Seconds> compute = problem.allowed[index][device] ? time_on(device) : std::nullopt;
    if (!compute) continue;
    const RateCurve* correction = correction_on(device);
    Choice choice{device, *compute * (correction != nullptr ? 1 : seen_elsewhere), correction};
    if (!fits_whole(problem, index, device)) {
      const std::optional<Blocking> blocking = blocking_on(problem, index, device);
      if (!blocking) continue;
      choice.compute +=
          static_cast<double>(blocking->count) * problem.devices[device].profile->launch_latency;
      choice.streams = true;
      choice.streamed_bytes = blocking->upload_bytes;
    }
    choices.push_back(std::move(choice));
  }
}

Seconds seconds_of(const Choice& choice) { return corrected(choice.correction, choice.compute); }

std::optional<Choice> split_for(const Problem& problem, size_t index, std::span<const Choice> singles) {
  if (singles.size() < 2 || problem.host_cores == 0) return std::nullopt;
  const Kernel& kernel = problem.graph.kernels[index];
  constexpr Seconds shortest_to_split = 2e-3;
  const auto is_long = [](const Choice& choice) { return seconds_of(choice) >= shortest_to_split; };
  if (problem.is_forced ? work_of(kernel) < least_work_to_spread : std::ranges::none_of(singles, is_long))
    return std::nullopt;
  std::vector<Choice> group;
  bool has_the_host = false;
  for (const Choice& single : singles) {
    if (!takes_the_cores(problem, single.device) || !std::exchange(has_the_host, true))
      group.push_back(single);
  }
  const std::optional<SplitAxis> split_axis = split_axis_of(problem.graph, kernel);
  if (!split_axis || group.size() < 2) return std::nullopt;
  const int64_t least_for_each =
      std::max(split_axis->shortest, problem.is_forced ? 2 : 2 * split_axis->alignment);
  if (kernel.extents[split_axis->axis] < least_for_each * std::ssize(group)) return std::nullopt;
  if (!problem.is_forced &&
      most_parts_of(problem.graph, kernel, *split_axis) < static_cast<double>(group.size()))
    return std::nullopt;
  const size_t lead = std::ranges::find_if(group, [&](const Choice& each) {
                        return is_remote(problem, each.device);
                      })->device;
  return Choice{.device = lead,
                .correction = correction_for(problem.devices[lead].corrections, kernel, Form::split),
                .form = Form::split,
                .group = std::make_shared<const std::vector<Choice>>(std::move(group))};
}

/// Host to host, on whichever of the devices finishes it soonest. The first of them factors panels.
Plan plan_of_tile(const Problem& problem, const std::vector<Problem::Device>& devices,
                  const RoutineCall& call) {
  const KernelGraph graph = graph_of(call);
  return make_plan({.graph = graph,
                    .devices = devices,
                    .allowed = {DeviceSet().set().set(0, !problem.is_forced)},
                    .locations = std::vector(graph.values.size(), Problem::Location{true}),
                    .host_cores = problem.host_cores});
}

std::optional<Choice> tiles_for(const Problem& problem, size_t index, std::span<const Choice> singles) {
  const Kernel& kernel = problem.graph.kernels[index];
  if (!problem.panels || problem.take_tiles.none() || !tiles::can_tile(kernel)) return std::nullopt;
  Seconds to_beat = INFINITY;
  for (const Choice& single : singles) {
    const std::optional<LinkProfile>& link = problem.devices[single.device].profile->link;
    if (link && problem.is_forced && problem.take_tiles.count() == 1) return std::nullopt;
    const double bytes = bytes_touched(problem.graph, kernel) / 2;
    const Seconds modelled =
        link ? time_with_transfers(*link, kernel, single.compute, bytes, bytes) : single.compute;
    to_beat = std::min(to_beat, corrected(single.correction, modelled));
  }
  constexpr Seconds shortest_to_tile = 10e-3;
  if (to_beat < shortest_to_tile) return std::nullopt;

  std::vector<Problem::Device> devices{*problem.panels};
  std::vector<size_t> indices{0};
  for (size_t device = 0; device < problem.devices.size(); ++device) {
    if (!problem.take_tiles[device]) continue;
    devices.push_back(problem.devices[device]);
    indices.push_back(device);
  }
  // The whole has a correction of its own. With those of its parts too, what a run has shown would count
  // twice.
  for (Problem::Device& device : devices) device.corrections = nullptr;
  // The matrix goes to scratch memory and back, and the exchanges of rows cost about as much again.
  constexpr double passes = 4;
  const double bandwidth = problem.panels->profile->memory_bytes_per_second;
  Choice tiled{.device = indices[1],
               .compute = bandwidth > 0 ? passes * bytes_touched(problem.graph, kernel) / bandwidth : 0,
               .form = Form::tiled};
  const std::vector<tiles::Task> tasks =
      tiles::tasks_of(kernel, gains_from_look_ahead(*devices[1].profile, kernel));
  for (const tiles::Task& task : tasks) {
    if (const auto* panel = std::get_if<tiles::Panel>(&task.work))
      tiled.compute += plan_of_tile(problem, {devices[0]}, panel->call).seconds;
  }
  // Often the panels alone take longer than the one call, and pricing the rest would only take time.
  if (tiled.compute > to_beat) return std::nullopt;
  // The two chains of tasks share the link and the cores, so what look-ahead gains is left to be learnt.
  Seconds longest_offloaded = 0;
  for (const tiles::Task& task : tasks) {
    const auto* update = std::get_if<tiles::Update>(&task.work);
    if (update == nullptr) continue;
    const Plan::Step step = plan_of_tile(problem, devices, update->call).steps.front();
    tiled.compute += step.seconds;
    if (step.device == 0 || step.seconds <= longest_offloaded) continue;
    longest_offloaded = step.seconds;
    tiled.device = indices[step.device];
  }
  if (longest_offloaded == 0) return std::nullopt;
  tiled.correction = correction_for(problem.devices[tiled.device].corrections, kernel, Form::tiled);
  return tiled;
}

std::optional<Choice> shards_for(const Problem& problem, size_t index) {
  const Kernel& kernel = problem.graph.kernels[index];
  if (problem.group.none() || (problem.allowed[index] & problem.group) != problem.group ||
      !may_be_sharded(kernel))
    return std::nullopt;
  Choice choice{.device = 0, .compute = 0, .form = Form::sharded};
  for (size_t device = problem.devices.size(); device-- > 0;) {
    if (!problem.group[device]) continue;
    const Problem::Device& in_group = problem.devices[device];
    const std::optional<Seconds> compute = compute_time(*in_group.profile, problem.graph, kernel);
    const bool needs_padding = in_group.limits.alignment_bytes != 0 || in_group.limits.largest_extent != 0;
    if (!compute || (needs_padding && !kernel.is_fused())) return std::nullopt;
    choice.compute =
        std::max(choice.compute, corrected(correction_for(in_group.corrections, kernel), *compute));
    choice.device = device;
  }
  choice.correction = correction_for(problem.devices[choice.device].corrections, kernel, Form::sharded);
  return choice;
}

}  // namespace

bool takes_the_cores(const Problem& problem, size_t device) {
  return !is_remote(problem, device) || (problem.devices[device].is_the_host_again && !problem.is_forced);
}

bool fits_in_memory(const Problem& problem, size_t kernel, size_t device) {
  const Kernel& asked = problem.graph.kernels[kernel];
  if (!problem.take_tiles[device] || !tiles::can_tile(asked))
    return fits_whole(problem, kernel, device) || blocking_on(problem, kernel, device);
  const KernelGraph update = tiles::sample_update(asked);
  return blocking_for(update, update.kernels.front(), problem.devices[device].free_bytes,
                      problem.devices[device].limits)
      .has_value();
}

void add_choices(std::vector<Choice>& choices, const Problem& problem, size_t kernel) {
  const size_t first = choices.size();
  add_single_devices(choices, problem, kernel);
  std::optional<Choice> joint = split_for(problem, kernel, std::span(choices).subspan(first));
  if (joint && problem.is_forced) choices.resize(first);
  if (!joint) joint = tiles_for(problem, kernel, std::span(choices).subspan(first));
  if (joint) choices.push_back(std::move(*joint));
  if (choices.size() == first) {
    const Kernel& asked = problem.graph.kernels[kernel];
    const Problem::Device& fallback = problem.devices.front();
    choices.push_back({0, compute_time(*fallback.profile, problem.graph, asked).value_or(0),
                       correction_for(fallback.corrections, asked)});
  }
  // It is never the only one, since whether it is possible hangs on where the inputs come to lie.
  if (std::optional<Choice> on_shards = shards_for(problem, kernel)) choices.push_back(std::move(*on_shards));
}

}  // namespace shunt
