#include "planner/simulation.hpp"

#include <algorithm>
#include <cmath>

#include "core/kernel/order.hpp"
#include "planner/cost_model.hpp"
#include "planner/policy.hpp"
#include "planner/sharded.hpp"
#include "planner/split.hpp"

namespace shunt {

Simulation::Simulation(const Problem& problem)
    : problem_(problem),
      graph_(problem.graph),
      topology_(problem),
      bytes_(graph_.values.size()),
      loads_(graph_.kernels.size()) {
  std::vector<bool> wanted_on_host(graph_.values.size());
  for (const size_t result : graph_.results) wanted_on_host[result] = problem.results_to_host;
  std::ranges::transform(graph_.values, bytes_.begin(),
                         [](const Value& value) { return static_cast<double>(value.bytes_to_move()); });
  flows_.reserve(graph_.kernels.size());
  choices_.reserve(graph_.kernels.size());
  all_choices_.reserve(graph_.kernels.size() *
                       (problem.devices.size() + (problem.group.any() ? 2 : 1)));  // so that they never move
  for (size_t index = 0; index < graph_.kernels.size(); ++index) {
    const Kernel& kernel = graph_.kernels[index];
    const std::vector<size_t> reads = kernel.values_read();
    Flow& flow = flows_.emplace_back(Flow{{reads.begin(), reads.end()}});
    for (const Output& output : kernel.outputs) {
      flow.writes.push_back(output.value);
      flow.download_bytes += output.overwritten ? 0 : bytes_[output.value];
      flow.has_result_for_host = flow.has_result_for_host || wanted_on_host[output.value];
    }
    const size_t first = all_choices_.size();
    add_choices(all_choices_, problem, index);
    choices_.emplace_back(all_choices_.data() + first, all_choices_.size() - first);
  }
}

std::optional<Seconds> Simulation::by_peers(size_t value, const Choice& choice) const {
  return choice.is_host_to_host() ? std::nullopt
                                  : topology_.by_peers(now_[value], choice.device, bytes_[value]);
}

Simulation::Load Simulation::take_step(size_t index, const Choice& choice, bool downloads, Plan::Step& step) {
  if (choice.form == Form::sharded) return take_sharded_step(index, choice, downloads, step);
  const Kernel& kernel = graph_.kernels[index];
  const auto& link = link_of(choice.device);
  Seconds fetching = 0;
  double upload_bytes = 0;
  for (const size_t value : flows_[index].reads) {
    if (link && !choice.is_host_to_host() && now_[value].on_devices[choice.device]) continue;
    const std::optional<Seconds> direct = by_peers(value, choice);
    fetching += direct ? *direct : topology_.to_host(now_[value], bytes_[value]);
    upload_bytes += direct ? 0 : bytes_[value];
  }
  if (choice.form == Form::split) {
    step = share_out(problem_, kernel, choice, now_);
    return step.shares.empty() ? Load{step.seconds = INFINITY, INFINITY, INFINITY}
                               : weigh(choice, fetching, step);
  }
  step = {choice.device, 0, downloads, choice.streams, choice.form, choice.compute};
  if (choice.streams) upload_bytes = choice.streamed_bytes;
  const double download_bytes = downloads ? flows_[index].download_bytes : 0;
  if (!link || choice.form != Form::whole || upload_bytes + download_bytes == 0)
    return weigh(choice, fetching, step);
  step.modelled_seconds = time_with_transfers(*link, kernel, choice.compute, upload_bytes, download_bytes);
  Load load = weigh(choice, fetching, step);
  load.staged_bytes = upload_bytes + download_bytes;
  load.staging = load.staged_bytes / link->core_bytes_per_second;
  return load;
}

Simulation::Load Simulation::take_sharded_step(size_t index, const Choice& choice, bool downloads,
                                               Plan::Step& step) {
  const Kernel& kernel = graph_.kernels[index];
  const ShardedStep sharded(problem_, topology_, kernel, now_);
  // Forced work that is not sharded yet is split instead, unless it is to stay on just these devices.
  const bool may_begin =
      !problem_.is_forced || (!problem_.results_to_host && problem_.allowed[index] == problem_.group &&
                              work_of(kernel) >= least_work_to_spread);
  if (!sharded.is_possible() || !(sharded.was_asked_for() || may_begin))
    return {step.seconds = INFINITY, INFINITY, INFINITY};
  step = sharded.step(choice);
  step.downloads = downloads;
  Load load = weigh(choice, sharded.fetching() + (downloads ? sharded.downloading() : 0), step);
  if (problem_.is_forced) load.cost = 0;
  return load;
}

Simulation::Load Simulation::weigh(const Choice& choice, Seconds transfers, Plan::Step& step) {
  const Problem::Device& device = problem_.devices[choice.device];
  const Seconds believed = corrected(choice.correction, step.modelled_seconds);
  constexpr double suspiciously_slow = 1.25;
  const bool may_be_outdated = device.has_a_model && believed > suspiciously_slow * step.modelled_seconds;
  may_be_outdated_ = may_be_outdated_ || may_be_outdated;
  step.seconds = transfers + believed;
  const Seconds optimistic =
      may_be_outdated && problem_.is_optimistic ? transfers + step.modelled_seconds : step.seconds;
  const bool is_untried = choice.form != Form::whole && choice.correction == nullptr;
  return {step.seconds, optimistic, optimistic * device.margin * (is_untried ? margin_for_untried : 1)};
}

void Simulation::advance(size_t index, const Choice& choice, bool downloads) {
  if (choice.form == Form::sharded) {
    const ShardedStep sharded(problem_, topology_, graph_.kernels[index], now_);
    if (sharded.is_possible()) sharded.advance(now_, downloads);
    return;
  }
  const size_t device = choice.device;
  const bool remote = link_of(device).has_value() && !choice.is_host_to_host();
  for (const size_t value : flows_[index].reads) {
    if (!remote || !(now_[value].on_devices[device] || by_peers(value, choice))) now_[value].on_host = true;
    if (remote) now_[value].on_devices.set(device);
  }
  for (const size_t value : flows_[index].writes) {
    now_[value].on_host = downloads || !remote;
    now_[value].on_devices.set(device, remote);
  }
}

Seconds Simulation::cost_of(const Assignment& assignment) {
  Plan totals;
  return run(assignment, totals);
}

Plan Simulation::plan_of(const Assignment& assignment) {
  Plan plan{.steps = std::vector<Plan::Step>(assignment.size())};
  run(assignment, plan);
  plan.may_be_outdated = may_be_outdated_;
  return plan;
}

Seconds Simulation::run(const Assignment& assignment, Plan& plan) {
  Seconds cost = 0;
  Plan::Step unwanted;
  read_on_.assign(graph_.values.size(), {});
  DeviceSet used;
  for (size_t index = 0; index < assignment.size(); ++index) {
    const Choice& choice = choices_[index][assignment[index]];
    for (const size_t value : flows_[index].reads)
      read_on_[value].set(choice.is_host_to_host() ? 0 : choice.device);
    used.set(choice.device);
  }
  now_ = problem_.locations;
  for (size_t index = 0; index < assignment.size(); ++index) {
    const Choice& choice = choices_[index][assignment[index]];
    bool downloads = flows_[index].has_result_for_host || choice.is_host_to_host();
    const DeviceSet at_hand = topology_.readers_of(choice.device).set(choice.device);
    for (const size_t value : flows_[index].writes)
      downloads = downloads || (choice.form != Form::sharded && (read_on_[value] & ~at_hand).any());
    loads_[index] = take_step(index, choice, downloads, plan.steps.empty() ? unwanted : plan.steps[index]);
    plan.seconds += loads_[index].seconds;
    plan.optimistic_seconds += loads_[index].optimistic;
    cost += loads_[index].cost;
    advance(index, choice, downloads);
  }
  return used.count() > 1 && problem_.host_cores > 0 ? cost * try_side_by_side(assignment, plan) : cost;
}

// Each device takes its kernels in the graph's order, as soon as those that they need have ended.
double Simulation::try_side_by_side(const Assignment& assignment, Plan& plan) {
  constexpr Seconds starting_threads = 300e-6;
  constexpr double disturbance = 1.1;
  if (plan.seconds < 4 * starting_threads || !std::isfinite(plan.seconds)) return 1;
  if (predecessors_.empty()) predecessors_ = predecessors_in(graph_);
  std::vector<Seconds> ends(assignment.size());
  std::vector<Seconds> free_at(problem_.devices.size());
  Seconds computing = 0;
  Seconds feeding = 0;  // of one core
  double staged_bytes = 0;
  for (size_t index = 0; index < assignment.size(); ++index) {
    const Choice& choice = choices_[index][assignment[index]];
    // A joint step is taken to occupy every device, and the host's cores too.
    const bool is_joint = choice.form != Form::whole;
    const std::span<Seconds> clocks = is_joint ? std::span(free_at) : std::span(&free_at[choice.device], 1);
    Seconds begin = std::ranges::max(clocks);
    for (const size_t earlier : predecessors_[index]) begin = std::max(begin, ends[earlier]);
    std::ranges::fill(clocks, ends[index] = begin + loads_[index].seconds);
    (is_joint || takes_the_cores(problem_, choice.device) ? computing : feeding) += loads_[index].seconds;
    feeding += loads_[index].staging;
    staged_bytes += loads_[index].staged_bytes;
  }
  const Seconds host =
      std::max(computing + (feeding / problem_.host_cores), topology_.staging_floor(staged_bytes));
  const Seconds seconds = starting_threads + (disturbance * std::max(host, std::ranges::max(free_at)));
  const double factor = seconds / plan.seconds;
  if (factor >= 1) return 1;
  plan.optimistic_seconds *= factor;
  plan.seconds = seconds;
  plan.side_by_side = true;
  plan.staging_cores = static_cast<int>(std::ceil(feeding / seconds));
  return factor;
}

Assignment Simulation::greedy(std::optional<Form> favoured) {
  Assignment assignment;
  assignment.reserve(choices_.size());
  now_ = problem_.locations;
  Plan::Step step;
  for (size_t index = 0; index < choices_.size(); ++index) {
    const bool downloads = flows_[index].has_result_for_host;
    const auto best = std::ranges::min_element(choices_[index], {}, [&](const Choice& choice) {
      const Seconds cost = take_step(index, choice, downloads || choice.is_host_to_host(), step).cost;
      return choice.form == favoured && std::isfinite(cost) ? 0 : cost;
    });
    assignment.push_back(static_cast<size_t>(best - choices_[index].begin()));
    advance(index, *best, downloads);
  }
  return assignment;
}

}  // namespace shunt
