#include "runtime/place/what_if.hpp"

#include <algorithm>
#include <bit>

#include "core/operations/operations.hpp"
#include "core/types/dtype.hpp"
#include "planner/cost_model.hpp"
#include "runtime/place/candidates.hpp"
#include "runtime/place/uploads.hpp"

namespace shunt {
namespace {

constexpr uint64_t not_on_host = 1;

thread_local bool is_in_host_work = false;

void share_out(std::span<const std::pair<ReportCounters::Row*, double>> shares, Seconds seconds) {
  for (const auto& [row, share] : shares) {
    if (row != nullptr) row->nanoseconds += nanoseconds_of(share * seconds);
  }
}

/// The uploads that have just been amortised.
Seconds uploads_between(const std::vector<Problem::Location>& before, const Problem& after,
                        const Kernel& kernel, const Plan::Step& step) {
  const std::optional<LinkProfile>& link = after.devices[step.device].profile->link;
  Seconds seconds = 0;
  for (const size_t value : kernel.values_read()) {
    if (link && before[value].on_devices != after.locations[value].on_devices)
      seconds += transfer_time(*link, static_cast<double>(after.graph.values[value].bytes()), 0);
  }
  return seconds;
}

/// The problem allows only the CPU. With no device, no value would have left the host either.
Plan plan_without_devices(Problem problem) {
  for (size_t value = 0; value < problem.locations.size(); ++value)
    problem.locations[value] = {problem.graph.values[value].storage != nullptr};
  return make_plan(problem);
}

void imagine_moves(const KernelGraph& graph, std::span<const std::shared_ptr<Storage>> storages,
                   const Plan& plan) {
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const Plan::Step& step = plan.steps[index];
    const bool stays_there = step.device != 0 && !step.streams && step.form == Form::whole;
    const uint64_t device = stays_there ? uint64_t{1} << step.device : 0;
    graph.kernels[index].for_each_read([&](size_t value) {
      const std::shared_ptr<Storage>& storage =
          storages[value] ? storages[value] : graph.values[value].storage;
      if (!storage) return;
      if ((storage->imagined_whereabouts & device) == 0) storage->imagined_whereabouts &= ~not_on_host;
      storage->imagined_whereabouts |= device;
    });
    for (const Output& output : graph.kernels[index].outputs) {
      if (storages[output.value]) {
        storages[output.value]->imagined_whereabouts =
            device | (stays_there && !step.downloads ? not_on_host : 0);
      }
    }
  }
}

}  // namespace

// A profile lists the routines of the version that made it. A device that then had all of the CPU's is taken
// to have kept up with it.
WhatIf::WhatIf(std::vector<DeviceRecord> machine, Recorder& recorder)
    : machine_(std::move(machine)), recorder_(recorder) {
  const std::set<RateKey> of_the_cpu = machine_.front().profile->routines;
  for (DeviceRecord& device : machine_) {
    if (of_the_cpu.empty() || !std::ranges::includes(device.profile->routines, of_the_cpu)) continue;
    auto completed = std::make_shared<DeviceProfile>(*device.profile);
    for (const Operation* operation : routine_operations()) {
      for (const DType dtype : blas_types) completed->routines.emplace(operation->name, dtype);
    }
    device.profile = std::move(completed);
  }
}

Problem WhatIf::problem_for(const KernelGraph& graph, const Options& options, bool results_to_host) const {
  Problem problem{.graph = graph,
                  .allowed = std::vector(graph.kernels.size(), DeviceSet().set()),
                  .results_to_host = results_to_host,
                  .host_cores = static_cast<int>(machine_.front().facts.compute_units)};
  for (const auto& [id, facts, profile] :
       std::span(machine_).first(std::min(machine_.size(), DeviceSet().size()))) {
    problem.take_tiles[problem.devices.size()] = profile->link.has_value();
    problem.devices.push_back({.profile = profile.get(),
                               .free_bytes = static_cast<double>(options.memory_limit.of(facts.memory_bytes)),
                               .margin = profile->link ? margin_for_running : 1,
                               .corrections = &profile->timings,
                               .is_the_host_again = facts.has(SHUNT_DEVICE_IS_HOST_CPU),
                               .id = id});
  }
  problem.panels = problem.devices.front();
  problem.locations.reserve(graph.values.size());
  for (const Value& value : graph.values) {
    const uint64_t bits = value.storage ? value.storage->imagined_whereabouts.load() : not_on_host;
    problem.locations.push_back({(bits & not_on_host) == 0, bits & ~not_on_host});
  }
  return problem;
}

// The start is taken to hold the program up, though a long one would go on working meanwhile.
bool WhatIf::has_started(const KernelGraph& graph, const Plan& plan, Seconds saving, int calls_ahead) {
  const auto away = std::ranges::max_element(plan.steps, {}, &Plan::Step::device);
  const std::lock_guard lock(mutex_);
  if (has_started_ || away->device == 0) return has_started_;
  const DeviceProfile& profile = *machine_[away->device].profile;
  const bool is_routine =
      graph.kernels[static_cast<size_t>(away - plan.steps.begin())].operation->is_routine();
  const auto preparation = profile.preparation.find((is_routine ? gemm_operation : fused_operation).name);
  const Seconds price =
      profile.start + profile.end() + (preparation != profile.preparation.end() ? preparation->second : 0);
  has_started_ = start_.has_paid_off(saving, price - (calls_ahead * saving));
  if (has_started_) recorder_.add_predicted_start(price);
  return has_started_;
}

WhatIf::HostWork::HostWork(int calls_ahead) : calls_ahead_(calls_ahead) { is_in_host_work = true; }

WhatIf::HostWork::~HostWork() {
  is_in_host_work = false;
  share_out(shares_, stopwatch_.elapsed());
}

bool WhatIf::HostWork::is_on_this_thread() { return is_in_host_work; }

void WhatIf::predict(const KernelGraph& graph, std::span<const std::shared_ptr<Storage>> storages,
                     const Options& options, bool results_to_host, Seconds seconds) {
  if (!is_in_host_work) share_out(record(graph, storages, options, results_to_host, 0), seconds);
}

void WhatIf::predict(const KernelGraph& graph, std::span<const std::shared_ptr<Storage>> storages,
                     const Options& options, bool results_to_host, HostWork& work) {
  work.shares_ = record(graph, storages, options, results_to_host, work.calls_ahead_);
}

void WhatIf::predict_download(uint64_t whereabouts, size_t bytes) {
  const auto device = static_cast<size_t>(std::countr_zero(whereabouts & ~not_on_host));
  if ((whereabouts & not_on_host) == 0 || device >= machine_.size()) return;
  if (const std::optional<LinkProfile>& link = machine_[device].profile->link) {
    recorder_.add_prediction(nullptr, machine_[device].id,
                             transfer_time(*link, 0, static_cast<double>(bytes)), 0);
  }
}

WhatIf::Shares WhatIf::record(const KernelGraph& graph, std::span<const std::shared_ptr<Storage>> storages,
                              const Options& options, bool results_to_host, int calls_ahead) {
  Problem problem = problem_for(graph, options, results_to_host);
  Problem without_devices = problem;
  std::ranges::fill(without_devices.allowed, DeviceSet(1));
  without_devices.take_tiles.reset();
  const Plan on_its_cpu = make_plan(without_devices);
  const Plan with_no_card = plan_without_devices(without_devices);
  amortise_uploads(problem, 1, calls_ahead);
  Plan plan = make_plan(problem);
  if (!has_started(graph, plan, on_its_cpu.seconds - plan.seconds, calls_ahead)) plan = on_its_cpu;

  Shares shares;
  Seconds in_turn = 0;
  for (const Plan::Step& step : plan.steps) in_turn += step.seconds;
  for (size_t index = 0; index < plan.steps.size() && in_turn > 0; ++index) {
    const Plan::Step& step = plan.steps[index];
    const Kernel& kernel = graph.kernels[index];
    const Seconds uploads = uploads_between(without_devices.locations, problem, kernel, step);
    for (const size_t value : kernel.values_read()) {
      if (uploads > 0) without_devices.locations[value] = problem.locations[value];
    }
    std::string group;
    for (const Plan::Share& share : step.shares)
      group += (group.empty() ? "" : " + ") + machine_[share.device].id;
    shares.emplace_back(recorder_.add_prediction(&kernel, group.empty() ? machine_[step.device].id : group,
                                                 uploads + (step.seconds * plan.seconds / in_turn),
                                                 with_no_card.steps[index].seconds),
                        on_its_cpu.steps[index].seconds / on_its_cpu.seconds);
  }
  imagine_moves(graph, storages, plan);
  return shares;
}

}  // namespace shunt
