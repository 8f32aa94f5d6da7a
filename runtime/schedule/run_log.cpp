#include "runtime/schedule/run_log.hpp"

#include "planner/cost_model.hpp"
#include "runtime/os/process.hpp"
#include "runtime/trace/timeline.hpp"

namespace shunt {

std::string title_of(const Kernel& kernel) {
  return std::string(kernel.name()) + " " + name_of(kernel.dtype);
}

void RunLog::record(const Kernel& kernel, const Device& device, Recorder::Run run, Seconds seconds) {
  outcome.device = &device;
  outcome.ended_on_fallback = &device == &context_.fallback;
  outcome.run = std::move(run);
  outcome.run.seconds = seconds;
  outcome.seconds += seconds;
  outcome.used_only_devices = outcome.used_only_devices && !device.on_host();
  if (context_.work_shares != nullptr) return context_.work_shares->add(device, seconds);
  outcome.row = context_.recorder.add_run(kernel, device, outcome.run);
}

void RunLog::show(const Kernel& kernel, const Device& device) const {
  const Recorder::Run& run = outcome.run;
  if (timeline::is_on()) {
    timeline::add(timeline::Lane::calls, device.id(), title_of(kernel), timeline::now() - run.seconds, 0,
                  run.predicted_seconds);
  }
}

void RunLog::learn(const Kernel& kernel, Device& device, Seconds seconds, const Recorder::Traffic& traffic) {
  constexpr Seconds shortest_to_learn_from = 50e-6;
  const bool is_lowered = kernel.is_fused() && kernel.alias != nullptr;
  if (is_lowered || !is_worth_learning(kernel) || process::in_forked_child()) return;
  const bool trusts_model = device.history().trusts_model();
  if (trusts_model && std::max(seconds, outcome.run.predicted_seconds) < shortest_to_learn_from) return;
  const std::shared_ptr<const DeviceProfile> profile = device.profile();
  const std::optional<Seconds> compute = profile ? compute_time(*profile, graph_, kernel) : std::nullopt;
  if (!compute) return;
  const std::optional<LinkProfile>& link = profile->link;
  outcome.modelled_seconds =
      link ? time_with_transfers(*link, kernel, *compute, static_cast<double>(traffic.bytes_in),
                                 static_cast<double>(traffic.bytes_out))
           : *compute;
  // Of so short a kernel, only the runs that were interrupted would be seen.
  if (trusts_model && !kernel.has_loops() && outcome.modelled_seconds < shortest_to_learn_from)
    outcome.modelled_seconds = 0;
  if (context_.learns && !context_.options.reproducible)
    device.history().observe(kernel, outcome.modelled_seconds, seconds);
}

// Each device's row has its share of the time, so that the rows add up to the call.
void RunLog::record_joint(const Kernel& kernel, const PlacedStep& step, const WorkShares& work_shares,
                          Seconds seconds) {
  for (const auto& [device, amount] : work_shares.entries) {
    const double share = amount / work_shares.total;
    record(kernel, *device,
           {step.run.reason, 0, share * step.run.predicted_seconds, share * step.run.rival_seconds},
           share * seconds);
  }
  outcome.ended_on_fallback = false;
  outcome.run = step.run;
  outcome.run.seconds = seconds;
}

// A forced split has other devices and other sizes than the planner would give it.
void RunLog::learn_joint(const Kernel& kernel, const PlacedStep& step, Seconds seconds) const {
  const Options& options = context_.options;
  if (context_.learns && !options.reproducible && options.force.empty() && step.run.predicted_seconds > 0)
    step.device->history().observe(kernel, step.modelled_seconds, seconds, step.form);
}

}  // namespace shunt
