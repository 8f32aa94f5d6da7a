#include "runtime/evaluate/runtime.hpp"

#include <algorithm>
#include <utility>

#include "core/operations/operations.hpp"
#include "runtime/evaluate/background.hpp"
#include "runtime/inventory/machine_files.hpp"
#include "runtime/inventory/selection.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/os/process.hpp"
#include "runtime/os/rank_cores.hpp"
#include "runtime/profile/host_services.hpp"

namespace shunt {
namespace {

// It has no destructor, so it can still be read while the program exits.
thread_local const DeviceList* forced_here = nullptr;
thread_local const Runtime::Offer::Terms* offer_here = nullptr;

bool stays_on_the_host(const PlacedStep& step) {
  return step.device->on_host() &&
         std::ranges::all_of(step.shares, &Device::on_host, &PlacedStep::Share::device);
}

// The CPU backend only stands in for the host's own way, and is slower. So a plan that leaves it much work,
// until a device is ready for that, does not gain what it promises.
bool is_better_left_to_the_host(const PlacedSteps& placement, Seconds host_seconds) {
  Seconds held_back = 0;
  for (const PlacedStep& step : placement)
    held_back += step.run.may_gain_elsewhere ? step.run.predicted_seconds : 0;
  return held_back > host_seconds / 4 || std::ranges::all_of(placement, stays_on_the_host);
}

void write_files_at_exit() {
  if (process::in_forked_child() || process::life() > 0) return;
  Runtime& runtime = Runtime::instance();
  const std::shared_ptr<const Options> options = runtime.options();
  for (const auto& [path, write] :
       {std::pair(options->report, &write_report), {options->trace, &write_trace}}) {
    try {
      if (!path.empty()) write({runtime.report(), std::nullopt, timeline::spans()}, file_for_this_rank(path));
    } catch (const Error& failure) {
      log_line(LogLevel::warning, failure.what());
    }
  }
}

}  // namespace

Runtime::Runtime(const Settings& settings, const Runtime* parents)
    : options_(std::make_shared<Options>(parse_settings(settings))),
      recorder_(parents != nullptr ? &parents->recorder_ : nullptr),
      inventory_(*options_) {
  process::watch();
  if (parents == nullptr) keep_to_share_of_cores(options_->local_rank);
  set_log_level(options_->log);
  start_watching();
  configure(settings);
}

void Runtime::start_watching() {
  if (const char* file = std::getenv(spans_file_variable)) timeline::start(file);
  if (const char* file = std::getenv(kernels_file_variable)) kernel_log_.emplace(file);
  if (const char* file = std::getenv(what_if_variable)) what_if_.emplace(load_machine(file), recorder_);
}

Runtime& Runtime::instance(const Settings* first_settings) {
  struct Own {
    std::mutex mutex;
    std::atomic<Runtime*> runtime = nullptr;
  };
  auto& [mutex, runtime] = process::own<Own>();
  if (Runtime* known = runtime) return *known;
  const std::lock_guard lock(mutex);
  if (runtime != nullptr) return *runtime;
  static const Runtime* of_the_last_life = nullptr;
  runtime = new Runtime(first_settings != nullptr ? *first_settings : settings_from_environment(),
                        of_the_last_life);
  if (std::exchange(of_the_last_life, runtime) == nullptr) std::atexit(write_files_at_exit);
  return *runtime;
}

void Runtime::configure(const Settings& settings) {
  background::wait();
  auto next = std::make_shared<const Options>(parse_settings(settings));
  inventory_.relocate(*next);
  try {
    check_device_lists(inventory_, *next);
  } catch (const Error&) {
    keep_only_the_places(settings);
    throw;
  }
  set_log_level(next->log);
  watchdog::set_timeout(next->timeout);
  use_kernel_cache({next->cache_dir, next->cache_limit_bytes});
  if (!next->trace.empty() || is_a_page(next->report)) timeline::start();
  calibrator_.reconsider();
  placer_.forget_placements();
  const std::lock_guard lock(mutex_);
  settings_ = settings;
  options_ = std::move(next);
}

// Finding out that a device is not there has loaded the plugins, which fixes these for good.
void Runtime::keep_only_the_places(const Settings& refused) {
  const std::lock_guard lock(mutex_);
  settings_.cache_dir = refused.cache_dir;
  settings_.plugin_path = refused.plugin_path;
  settings_.plugin_options = refused.plugin_options;
  settings_.isolate = refused.isolate;
  options_ = std::make_shared<const Options>(parse_settings(settings_));
  use_kernel_cache({options_->cache_dir, options_->cache_limit_bytes});
}

Settings Runtime::settings() const {
  const std::lock_guard lock(mutex_);
  return settings_;
}

std::shared_ptr<const Options> Runtime::options() const {
  const std::lock_guard lock(mutex_);
  const bool adds_the_cpu = offer_here != nullptr && !options_->devices.empty();
  if (forced_here == nullptr && !adds_the_cpu) return options_;
  auto own = std::make_shared<Options>(*options_);
  if (forced_here != nullptr) own->force = *forced_here;
  // The program's own function is always a candidate, and the CPU's profile stands for it.
  if (adds_the_cpu) own->devices.patterns.push_back({inventory_.cpu().id()});
  return own;
}

Runtime::Offer::Offer(const char* name, const Terms& its_terms, const char* type_of_one_call)
    : terms_(its_terms) {
  offer_here = &terms_;
  Recorder::name_kernels(name, type_of_one_call);
}

Runtime::Offer::~Offer() {
  offer_here = nullptr;
  Recorder::name_kernels(nullptr);
}

const Runtime::Offer::Terms* Runtime::Offer::of_this_thread() { return offer_here; }

const DeviceList* Runtime::force_on_this_thread(const DeviceList* devices) {
  return std::exchange(forced_here, devices);
}

Report Runtime::report() const {
  background::wait();
  return merge_report_counters(std::array{recorder_.report_counters(), front_end_report_counters_.load()},
                               process::age());
}

ReportMark Runtime::mark_report() const {
  background::wait();
  ReportMark mark;
  mark.keep(recorder_.report_counters());
  mark.keep(front_end_report_counters_);
  return mark;
}

RunOutcome Runtime::run(const KernelGraph& graph, const Options& options, const Goal& goal) {
  const Call& call = goal.call;
  const auto run_tile = [&](const KernelGraph& tile, Destinations outputs, bool is_panel,
                            WorkShares& work_shares) {
    const Call part{.fallback = inventory_.cpu(),
                    .outputs = std::move(outputs),
                    .stays_on_fallback = is_panel ? std::optional(Recorder::Run{}) : std::nullopt,
                    .work_shares = &work_shares,
                    .cores = call.cores};
    run(tile, options, {part, true});
  };
  const Offer::Terms offer =
      offer_here != nullptr && call.work_shares == nullptr ? *offer_here : Offer::Terms{};
  // Each further round has one device fewer, or is the last.
  for (std::optional<Recorder::Run> on_fallback = call.stays_on_fallback;;) {
    const PlacedSteps placement =
        on_fallback ? Placer::all_on_fallback(graph, call.fallback, *on_fallback)
                    : placer_.place({graph, options, call.fallback, goal.results_to_host, call.equal_calls,
                                     call.fallback_keeps_cpu_work, call.cores, offer.host_seconds,
                                     offer.calls_ahead, call.bound_to});
    if (inventory_.isolates() && inventory_.is_loaded() && !is_tended_) begin_tending();
    if (offer.host_seconds > 0 && is_better_left_to_the_host(placement, offer.host_seconds)) {
      calibrator_.add_work(offer.host_seconds * offer.equal_calls);
      throw Offer::Declined{};
    }
    const CopyThreads::Limit limit(call.cores.most);
    const Seconds began = watches_every_call() ? timeline::now() : 0;
    GraphRun graph_run({.options = options,
                        .fallback = call.fallback,
                        .recorder = recorder_,
                        .calibrator = calibrator_,
                        .result_check = call.result_check,
                        .run_tile = std::cref(run_tile),
                        .work_shares = call.work_shares,
                        .cores = call.cores.most,
                        .refuses_non_finite = call.result_check != nullptr},
                       graph, goal.destinations_for ? goal.destinations_for(placement) : call.outputs);
    const std::optional<Restart> restart = graph_run.run(placement);
    if (restart || !graph_run.outcome().went_as_placed) placer_.forget_placements();
    if (restart) {
      on_fallback = restart->on_fallback;
      continue;
    }
    if (watches_every_call() && call.work_shares == nullptr && !process::in_forked_child()) {
      const Seconds seconds = timeline::now() - began;
      if (what_if_) what_if_->predict(graph, graph_run.storages(), options, goal.results_to_host, seconds);
      if (kernel_log_) kernel_log_->add(graph, seconds);
      timeline::add(timeline::Lane::program, "the program",
                    graph.kernels.size() == 1 ? graph.kernels[0].name() : "arrays", began);
      timeline::flush();
    }
    if (goal.when_done) goal.when_done(graph_run);
    return graph_run.outcome();
  }
}

RunOutcome Runtime::run_call(const KernelGraph& graph, const Call& call) {
  if (has_devices_due_) stop_devices_that_are_due();
  const ReadWriteLock::Reader reader(devices_lock_);
  return run(graph, *options(), {call, true});
}

}  // namespace shunt
