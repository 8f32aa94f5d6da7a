#include "planner/sharded.hpp"

#include <algorithm>

#include "core/types/dtype.hpp"

namespace shunt {

ShardedStep::ShardedStep(const Problem& problem, const Topology& topology, const Kernel& kernel,
                         std::span<const Problem::Location> now)
    : problem_(problem),
      topology_(topology),
      kernel_(kernel),
      now_(now),
      ranks_(static_cast<double>(topology.group().size())) {
  SmallVector<ShardSpec, 3> shardings;
  for (const Operand& input : kernel.inputs) shardings.push_back(now[input.value].sharding);
  std::optional<ShardedLayout> found = sharded_layout_of(
      problem.graph, kernel, {shardings.data(), shardings.size()}, std::ssize(topology.group()));
  if (!found) return;
  layout_ = std::move(*found);
  is_possible_ = fits();
}

double ShardedStep::bytes_of(const Operand& operand) const {
  return static_cast<double>(problem_.graph.values[operand.value].bytes());
}

/// What each rank passes on in a stage.
double ShardedStep::travelling_bytes() const {
  if (layout_.schedule == Schedule::local) return 0;
  if (layout_.schedule == Schedule::all_gather) return bytes_of(kernel_.inputs[1]) / ranks_;
  const Value& product = problem_.graph.values[kernel_.outputs[0].value];
  return (is_short(product.dtype) ? 2 : 1) * bytes_of(kernel_.outputs[0]) / ranks_;
}

bool ShardedStep::fits() const {
  constexpr double blocks_in_flight = 3;
  double bytes = blocks_in_flight * travelling_bytes();
  for (size_t i = 0; i < kernel_.inputs.size(); ++i)
    bytes += bytes_of(kernel_.inputs[i]) / (layout_.inputs[i] ? ranks_ : 1);
  for (size_t i = 0; i < kernel_.outputs.size(); ++i)
    bytes += bytes_of(kernel_.outputs[i]) / (layout_.outputs[i] ? ranks_ : 1);
  return std::ranges::all_of(topology_.group(),
                             [&](size_t device) { return bytes <= problem_.devices[device].free_bytes; });
}

bool ShardedStep::is_in_place(size_t input) const {
  const Problem::Location& location = now_[kernel_.inputs[input].value];
  return (location.sharding && location.sharding == layout_.inputs[input]) ||
         (location.on_devices & problem_.group) == problem_.group;
}

// Each rank then gets the whole value, so one that is on the host goes up in shards instead.
std::optional<Seconds> ShardedStep::by_peers(size_t input) const {
  const Problem::Location& location = now_[kernel_.inputs[input].value];
  if (location.on_host && layout_.inputs[input]) return std::nullopt;
  Seconds slowest = 0;
  Seconds in_turn = 0;
  for (const size_t device : topology_.group()) {
    if (location.on_devices[device]) continue;
    const std::optional<Seconds> seconds =
        topology_.by_peers(location, device, bytes_of(kernel_.inputs[input]));
    if (!seconds) return std::nullopt;
    slowest = std::max(slowest, *seconds);
    in_turn += *seconds;
  }
  return location.on_devices.any() ? in_turn : slowest;  // all read one device, or each reads all
}

Seconds ShardedStep::fetching() const {
  Seconds seconds = 0;
  double upload_bytes = 0;
  for (size_t i = 0; i < kernel_.inputs.size(); ++i) {
    const Operand& input = kernel_.inputs[i];
    const bool is_first = &*std::ranges::find(kernel_.inputs, input.value, &Operand::value) == &input;
    if (!is_first || is_in_place(i)) continue;
    if (const std::optional<Seconds> direct = by_peers(i)) {
      seconds += *direct;
      continue;
    }
    seconds += topology_.to_host(now_[input.value], bytes_of(input));
    upload_bytes += bytes_of(input) / (layout_.inputs[i] ? ranks_ : 1);
  }
  return seconds + topology_.group_and_host(upload_bytes, 0);
}

Seconds ShardedStep::downloading() const {
  double bytes = 0;
  for (size_t i = 0; i < kernel_.outputs.size(); ++i)
    bytes += layout_.outputs[i] ? bytes_of(kernel_.outputs[i]) / ranks_ : 0;
  return topology_.group_and_host(0, bytes);
}

Plan::Step ShardedStep::step(const Choice& choice) const {
  constexpr Seconds starting_a_thread = 40e-6;
  Plan::Step step{.device = choice.device, .form = Form::sharded, .schedule = layout_.schedule};
  step.shares.reserve(topology_.group().size());
  Seconds launch = 0;
  Seconds adding = 0;
  for (const size_t device : topology_.group()) {
    const DeviceProfile& profile = *problem_.devices[device].profile;
    step.shares.push_back({device, 1 / ranks_});
    launch = std::max(launch, profile.launch_latency);
    if (layout_.schedule == Schedule::reduce_scatter && profile.memory_bytes_per_second > 0) {
      adding = std::max(adding,
                        profile.launch_latency + (3 * travelling_bytes() / profile.memory_bytes_per_second));
    }
  }
  double merged_bytes = 0;
  for (size_t i = 0; i < kernel_.outputs.size(); ++i)
    merged_bytes += layout_.outputs[i] ? 0 : bytes_of(kernel_.outputs[i]);
  const double stages = layout_.schedule == Schedule::local ? 1 : ranks_;
  const Seconds stage = launch + (choice.compute / ranks_ / stages);
  const Seconds overlapped =
      starting_a_thread + std::max(stage, topology_.round_the_ring(travelling_bytes()));
  step.modelled_seconds = (ranks_ * starting_a_thread) + stage + ((stages - 1) * (overlapped + adding)) +
                          topology_.group_and_host(0, merged_bytes) +
                          topology_.staging_floor(ranks_ * merged_bytes);
  return step;
}

void ShardedStep::advance(std::span<Problem::Location> now, bool downloads) const {
  for (size_t i = 0; i < kernel_.inputs.size(); ++i) {
    if (is_in_place(i)) continue;
    Problem::Location& location = now[kernel_.inputs[i].value];
    const bool comes_whole = by_peers(i).has_value();
    location.on_host = location.on_host || !comes_whole;
    if (comes_whole || !layout_.inputs[i]) {
      location.on_devices |= problem_.group;
    } else if (!location.sharding) {
      location.sharding = layout_.inputs[i];
    }
  }
  for (size_t i = 0; i < kernel_.outputs.size(); ++i)
    now[kernel_.outputs[i].value] = {downloads || !layout_.outputs[i], {}, layout_.outputs[i]};
}

}  // namespace shunt
