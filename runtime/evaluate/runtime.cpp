#include "runtime/evaluate/runtime.hpp"

#include <algorithm>
#include <cfenv>
#include <utility>

#include "core/kernel/operations.hpp"
#include "runtime/inventory/machine_files.hpp"
#include "runtime/inventory/selection.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/os/process.hpp"
#include "runtime/os/rank_cores.hpp"
#include "runtime/place/explanation.hpp"
#include "runtime/profile/host_services.hpp"
#include "runtime/report/report.hpp"
#include "runtime/schedule/recovery.hpp"
#include "runtime/schedule/small_updates.hpp"

namespace shunt {
namespace {

// A smaller result costs next to nothing to keep on the host as well.
constexpr size_t least_bytes_to_deliver_directly = size_t{1} << 20;

// It has no destructor, so it can still be read while the program exits.
thread_local const DeviceList* forced_here = nullptr;

bool reads_from(const KernelGraph& graph, std::span<const std::byte> memory) {
  return std::ranges::any_of(graph.values, [&](const Value& value) {
    const std::optional<HostCopy> copy = value.storage ? value.storage->host_copy() : std::nullopt;
    return copy && std::less<>()(copy->data, memory.data() + memory.size()) &&
           std::less<>()(memory.data(), copy->data + value.bytes());
  });
}

/// Whether the last kernel may write the result straight into the user's memory.
bool may_deliver(const Kernel& last, const PlacedStep& step, bool is_last_use) {
  if (step.form == Form::sharded || last.outputs.size() > 1 || last.outputs[0].updates) return false;
  const bool stays_on_a_device = !step.device->on_host() && !step.streams && step.form == Form::whole;
  return stays_on_a_device || (is_last_use && last.is_fused() && last.reduced_rank == 0);
}

// An array is computed at some later time, on any device and any threads. So the mode that a thread happens
// to have then, such as rounding upward or flushing to zero, must not reach it.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
  ~DefaultFloatingPoint() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

void write_files_at_exit() {
  Runtime& runtime = Runtime::instance();
  const std::shared_ptr<const Options> options = runtime.options();
  if (process::in_forked_child()) return;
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

Runtime::Runtime(const Settings& settings)
    : options_(std::make_shared<Options>(parse_settings(settings))), inventory_(*options_) {
  process::watch();
  keep_to_share_of_cores(options_->local_rank);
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
  static Runtime* const runtime = [&] {
    auto* made = new Runtime(first_settings != nullptr ? *first_settings : settings_from_environment());
    std::atexit(write_files_at_exit);
    return made;
  }();
  return *runtime;
}

void Runtime::configure(const Settings& settings) {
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

// Finding out that a device is not there has loaded the plugins, which fixes these three for good.
void Runtime::keep_only_the_places(const Settings& refused) {
  const std::lock_guard lock(mutex_);
  settings_.cache_dir = refused.cache_dir;
  settings_.plugin_path = refused.plugin_path;
  settings_.plugin_options = refused.plugin_options;
  options_ = std::make_shared<const Options>(parse_settings(settings_));
  use_kernel_cache({options_->cache_dir, options_->cache_limit_bytes});
}

Settings Runtime::settings() const {
  const std::lock_guard lock(mutex_);
  return settings_;
}

std::shared_ptr<const Options> Runtime::options() const {
  const std::lock_guard lock(mutex_);
  if (forced_here == nullptr) return options_;
  auto own = std::make_shared<Options>(*options_);
  own->force = *forced_here;
  return own;
}

const DeviceList* Runtime::force_on_this_thread(const DeviceList* devices) {
  return std::exchange(forced_here, devices);
}

Report Runtime::report() const {
  return merge_report_counters(std::array{recorder_.report_counters(), front_end_report_counters_.load()},
                               process::age());
}

std::shared_ptr<const Fusion> Runtime::fusion_for(const Snapshot& snapshot) {
  // A loop that is left to run until it is overdue makes graphs whose kernels take a megabyte or so.
  constexpr size_t most_words_of_a_small_graph = size_t{1} << 11;
  constexpr size_t most_words_to_keep = size_t{1} << 16;
  const size_t words = snapshot.description.size();
  Fusions& fusions = words <= most_words_of_a_small_graph ? small_fusions_ : large_fusions_;
  if (auto earlier = fusions.find(snapshot.description)) return std::move(*earlier);
  auto made = std::make_shared<const Fusion>(snapshot);
  if (words <= most_words_to_keep) fusions.store(snapshot.description, made);
  return made;
}

/// The kernels that compute some nodes.
class Runtime::Evaluation {
 public:
  Evaluation(Runtime& runtime, std::span<const NodePtr> roots, bool patches_in_place = false)
      : runtime_(runtime),
        options_(runtime.options()),
        snapshot_(take_snapshot(roots, patches_in_place)),
        fusion_(runtime.fusion_for(snapshot_)),
        graph_(fusion_->bind(snapshot_)) {
    for (Kernel& kernel : graph_.kernels) {
      if (is_float32_product(kernel)) kernel.precision = options_->precision;
    }
    for (const Value& value : graph_.values) {
      if (value.storage) value.storage->restore();
    }
  }

  /// Until it has run.
  [[nodiscard]] const KernelGraph& graph() const { return graph_; }

  /// For the first result.
  void ask_for(Cut cut) {
    graph_.values[graph_.results.front()].wanted_cut = cut;
    graph_.identity = 0;
  }

  void run(bool results_to_host) { run(results_to_host, {}, {}); }

  /// Runs for a result that is wanted in `target`. False if it has yet to be copied there.
  bool run_into(std::span<std::byte> target, bool is_last_use) {
    const size_t result = graph_.results.front();
    const HostCopy memory = HostCopy::of_user(target.data());
    bool is_delivered = false;
    const auto destinations_for = [&](const PlacedSteps& placement) {
      is_delivered =
          may_deliver(graph_.kernels.back(), placement.back(), is_last_use) && !reads_from(graph_, target);
      if (!is_delivered) return Destinations{};
      BorrowedMemory::save_before_writing(target);
      return Destinations{{result, memory}};
    };
    const auto amend = [&](Storages& storages) {
      if (!is_delivered) return;
      if (is_last_use) {
        storages[result] = nullptr;
      } else if (!storages[result]) {
        // The device failed, and the CPU wrote only the user's memory.
        storages[result] = Storage::on_host(memory.duplicate(target.size()));
      }
    };
    run(true, destinations_for, amend);
    return is_delivered;
  }

 private:
  using Storages = SmallVector<std::shared_ptr<Storage>, 16>;

  /// `amend` may change what is kept of the values.
  void run(bool results_to_host, std::function<Destinations(const PlacedSteps&)> destinations_for,
           const std::function<void(Storages&)>& amend) {
    if (graph_.kernels.empty()) return;
    for (const Value& value : graph_.values) {
      if (value.is_donated) value.storage->donate();
    }
    const Stopwatch stopwatch;
    const auto settle = [&](const Executor& executor, Seconds seconds) {
      constexpr Seconds worth_recording = 100e-6;
      if (const Seconds waited = stopwatch.elapsed() - seconds; waited > worth_recording)
        runtime_.recorder_.add_overhead(waited);
      Storages kept(executor.storages().begin(), executor.storages().end());
      if (amend) amend(kept);
      record_lineage(graph_, {kept.data(), kept.size()}, seconds, runtime_.recorder_);
      fusion_->settle(snapshot_, {kept.data(), kept.size()});
    };
    runtime_.run(
        graph_, *options_,
        {{runtime_.inventory_.cpu()}, results_to_host, std::move(destinations_for), std::cref(settle)});
  }

  Runtime& runtime_;
  std::shared_ptr<const Options> options_;
  Snapshot snapshot_;
  std::shared_ptr<const Fusion> fusion_;
  KernelGraph graph_;
};

Executor::Outcome Runtime::run(const KernelGraph& graph, const Options& options, const Goal& goal) {
  const Call& call = goal.call;
  const auto run_tile = [&](const KernelGraph& tile, Destinations outputs, bool is_panel,
                            WorkShares& work_shares) {
    const Call part{.fallback = inventory_.cpu(),
                    .outputs = std::move(outputs),
                    .stays_on_fallback = is_panel ? std::optional(Recorder::Run{}) : std::nullopt,
                    .work_shares = &work_shares};
    run(tile, options, {part, true});
  };
  // Each further round has one device fewer, or is the last.
  for (std::optional<Recorder::Run> on_fallback = call.stays_on_fallback;;) {
    const PlacedSteps placement = on_fallback
                                      ? Placer::all_on_fallback(graph, call.fallback, *on_fallback)
                                      : placer_.place({graph, options, call.fallback, goal.results_to_host,
                                                       call.equal_calls, call.fallback_keeps_cpu_work});
    const Seconds began = watches_every_call() ? timeline::now() : 0;
    Executor executor({.options = options,
                       .fallback = call.fallback,
                       .recorder = recorder_,
                       .calibrator = calibrator_,
                       .result_check = call.result_check,
                       .run_tile = std::cref(run_tile),
                       .work_shares = call.work_shares,
                       .refuses_non_finite = call.result_check != nullptr},
                      graph, goal.destinations_for ? goal.destinations_for(placement) : call.outputs);
    const std::optional<Executor::Again> again = executor.run(placement);
    if (again || !executor.outcome().went_as_placed) placer_.forget_placements();
    if (again) {
      on_fallback = again->on_fallback;
      continue;
    }
    if (watches_every_call() && call.work_shares == nullptr && !process::in_forked_child()) {
      const Seconds seconds = timeline::now() - began;
      if (what_if_) what_if_->predict(graph, executor.storages(), options, goal.results_to_host, seconds);
      if (kernel_log_) kernel_log_->add(graph, seconds);
      timeline::add(timeline::Lane::program, "the program",
                    graph.kernels.size() == 1 ? graph.kernels[0].name() : "arrays", began);
      timeline::flush();
    }
    if (goal.when_done) goal.when_done(executor, executor.seconds());
    return executor.outcome();
  }
}

void Runtime::evaluate(std::span<const NodePtr> roots) {
  const ReadWriteLock::Reader reader(devices_lock_);
  const DefaultFloatingPoint floating_point;
  std::vector<NodePtr> not_empty;
  std::ranges::copy_if(roots, std::back_inserter(not_empty),
                       [](const NodePtr& root) { return root->elements() > 0; });
  apply_patches(not_empty);
  Evaluation(*this, not_empty).run(false);
  free_what_only_replays_need(inventory_, recorder_);
}

void Runtime::evaluate_in_shards(const NodePtr& root, Cut cut) {
  const ReadWriteLock::Reader reader(devices_lock_);
  const DefaultFloatingPoint floating_point;
  apply_patches({&root, 1});
  Evaluation evaluation(*this, {&root, 1});
  evaluation.ask_for(cut);
  evaluation.run(false);
  free_what_only_replays_need(inventory_, recorder_);
}

// Each patch is a graph of its own, and its new part is computed beforehand. So that part no longer holds the
// old array, and writing it a second time, after a failure or from another thread, does no harm.
void Runtime::apply_patches(std::span<const NodePtr> roots) {
  const auto compute = [&](const std::vector<NodePtr>& nodes) {
    if (!nodes.empty()) Evaluation(*this, nodes).run(false);
  };
  int spare_copies = 2;
  for (PendingPatch& next : pending_patches(roots)) {
    const PendingPatch patch = std::move(next);
    compute(inputs_to_compute_first(*patch.node));
    const std::optional<std::vector<NodePtr>> readers = readers_to_compute_first(patch);
    // Each base with a reader left stays in memory. In one graph with its readers, it is freed once they are
    // done.
    if (!readers && spare_copies-- == 0) return;
    if (readers) compute(*readers);
    Evaluation(*this, {&patch.node, 1}, may_overwrite_its_base(*patch.node)).run(false);
  }
}

void Runtime::read(const NodePtr& root, void* destination, bool is_last_use) {
  if (root->elements() == 0) return;
  const ReadWriteLock::Reader reader(devices_lock_);
  const DefaultFloatingPoint floating_point;
  apply_patches({&root, 1});
  compute_and_copy(root, destination, is_last_use);
  free_what_only_replays_need(inventory_, recorder_);
}

void Runtime::compute_and_copy(const NodePtr& root, void* destination, bool is_last_use) {
  const Value result{root->dtype(), root->elements()};
  const std::span target(static_cast<std::byte*>(destination), result.bytes());
  const bool is_large = target.size() >= least_bytes_to_deliver_directly;
  // The evaluation ends first, so that what only it borrowed from the target need not be saved.
  if (!is_large) {
    Evaluation(*this, {&root, 1}).run(true);
  } else if (Evaluation(*this, {&root, 1}).run_into(target, is_last_use)) {
    return;
  }

  const std::shared_ptr<Storage> storage = root->state().storage;
  if (!is_last_use) storage->stop_borrowing();
  std::optional<HostCopy> copy = storage->host_copy();
  BorrowedMemory::save_before_writing(target);
  if (!copy && is_large && download(result, *storage, HostCopy::of_user(destination), recorder_)) return;
  if (!copy && !is_large) copy = bring_to_host(result, *storage, recorder_);
  if (!copy) copy = recover(*storage, {*options(), inventory_.cpu(), recorder_, calibrator_});
  copy_in_host_memory(destination, copy->data, result.bytes());
}

Explanation Runtime::explain(const NodePtr& root) {
  const ReadWriteLock::Reader reader(devices_lock_);
  const std::optional<Evaluation> evaluation =
      root->elements() > 0 ? std::make_optional<Evaluation>(*this, std::span(&root, 1)) : std::nullopt;
  if (!evaluation || evaluation->graph().kernels.empty())
    return {"Nothing is left to compute.\n", "digraph plan {\n  label=\"Nothing is left to compute.\";\n}\n"};
  const process::DeviceWork work;
  work.require("explain");
  const std::shared_ptr<const Options> now = options();
  const Candidates candidates = placer_.candidates_for({evaluation->graph(), *now, inventory_.cpu(), true});
  std::vector<std::string> notes;
  if (!now->force.empty()) {
    notes.push_back(now->force.source + " leaves no other choices.");
  } else if (calibrator_.has_gaps(*now)) {
    notes.emplace_back(
        "Devices that have not been measured are left out. `shunt tune --quick` measures them.");
  }
  return explanation_of(candidates, std::move(notes));
}

Executor::Outcome Runtime::run_call(const KernelGraph& graph, const Call& call) {
  const ReadWriteLock::Reader reader(devices_lock_);
  return run(graph, *options(), {call, true});
}

}  // namespace shunt
