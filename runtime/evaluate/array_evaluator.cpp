#include "runtime/evaluate/array_evaluator.hpp"

#include <algorithm>
#include <cfenv>
#include <utility>

#include "core/fusion/flush.hpp"
#include "core/kernel/strided_output.hpp"
#include "runtime/device/downloads.hpp"
#include "runtime/evaluate/background.hpp"
#include "runtime/evaluate/runtime.hpp"
#include "runtime/place/explanation.hpp"
#include "runtime/place/uploads.hpp"
#include "runtime/schedule/recovery.hpp"
#include "runtime/schedule/small_updates.hpp"

namespace shunt {
namespace {

// A smaller result costs next to nothing to keep on the host as well.
constexpr size_t least_bytes_to_deliver_directly = size_t{1} << 20;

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
  // Saving and loading the whole environment would take a twentieth of a small evaluation.
  DefaultFloatingPoint() {
    std::fegetexceptflag(&flags_, FE_ALL_EXCEPT);
    fegetmode(&mode_);
    fesetmode(FE_DFL_MODE);
  }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
  ~DefaultFloatingPoint() {
    if (std::fetestexcept(FE_ALL_EXCEPT) != raised_) std::fesetexceptflag(&flags_, FE_ALL_EXCEPT);
    fesetmode(&mode_);
  }

 private:
  int raised_ = std::fetestexcept(FE_ALL_EXCEPT);
  std::fexcept_t flags_{};
  femode_t mode_{};
};

/// What every evaluation runs under.
class Scope {
 public:
  explicit Scope(Runtime& runtime) : reader_(runtime.keep_devices()) {
    // The program's arrays refer to this runtime. Those of an offer end with it.
    if (Runtime::Offer::of_this_thread() == nullptr) process::let_children_begin_anew(false);
  }

 private:
  ReadWriteLock::Reader reader_;
  DefaultFloatingPoint floating_point_;
};

bool is_borrowed(const Snapshot::Entry& entry) { return entry.storage && entry.storage->is_borrowed(); }

}  // namespace

std::shared_ptr<const Fusion> ArrayEvaluator::fusion_for(const Snapshot& snapshot) {
  // A loop that is left to run until it is flushed makes graphs whose kernels take a megabyte or so.
  constexpr size_t most_words_of_a_small_graph = size_t{1} << 11;
  constexpr size_t most_words_to_keep = size_t{1} << 18;
  const size_t words = snapshot.description.size();
  Fusions& fusions = words <= most_words_of_a_small_graph ? small_fusions_ : large_fusions_;
  if (auto earlier = fusions.find(snapshot.description)) return std::move(*earlier);
  auto made = std::make_shared<const Fusion>(snapshot);
  if (words <= most_words_to_keep) fusions.store(snapshot.description, made);
  return made;
}

/// The kernels that compute some nodes.
class ArrayEvaluator::Evaluation {
 public:
  Evaluation(ArrayEvaluator& evaluator, OptionsPtr options, const Snapshot& snapshot)
      : evaluator_(evaluator),
        runtime_(evaluator.runtime_),
        options_(std::move(options)),
        snapshot_(snapshot),
        fusion_(evaluator.fusion_for(snapshot_)),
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
  void ask_for(ShardSpec sharding) {
    graph_.values[graph_.results.front()].wanted_sharding = sharding;
    graph_.identity = 0;
  }

  void run(bool results_to_host) { run(results_to_host, {}, {}); }

  void predict(bool results_to_host, WhatIf::HostWork& work) {
    if (graph_.kernels.empty()) return;
    std::vector<std::shared_ptr<Storage>> storages;
    storages.reserve(graph_.values.size());
    for (const Value& value : graph_.values)
      storages.push_back(value.storage ? nullptr : std::make_shared<Storage>());
    runtime_.what_if()->predict(graph_, storages, *options_, results_to_host, work);
    fusion_->settle(snapshot_, storages);
  }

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

  /// The same for memory with gaps, and a result that nothing else will ask for. The CPU's kernel writes
  /// around the gaps, and so do the copies from a device.
  bool run_into_gaps(const Target& target) {
    if (graph_.kernels.empty()) return false;
    const size_t result = graph_.results.front();
    Kernel& last = graph_.kernels.back();
    const Kernel as_formed = last;
    const bool may_write = !reads_from(graph_, target.span);
    bool is_delivered = false;
    const auto destinations_for = [&](const PlacedSteps& placement) {
      last = as_formed;
      const PlacedStep& step = placement.back();
      // Those that watch would take the changed kernel for one that fills a value.
      std::optional<Kernel> changed = may_write && step.device->on_host() && step.form == Form::whole &&
                                              may_deliver(last, step, true) && !runtime_.watches_every_call()
                                          ? with_strided_output(last, target.shape, target.strides)
                                          : std::nullopt;
      is_delivered = changed.has_value();
      if (!changed) return Destinations{};
      last = std::move(*changed);
      BorrowedMemory::save_before_writing(target.span);
      return Destinations{{result, HostCopy::of_user(target.span.data())}};
    };
    const auto amend = [&](Storages& storages) {
      last = as_formed;
      if (!is_delivered && may_write && !storages[result]->host_copy()) {
        BorrowedMemory::save_before_writing(target.span);
        is_delivered = download(graph_.values[result], *storages[result], target, runtime_.recorder());
      }
      if (is_delivered) storages[result] = nullptr;
    };
    run(false, destinations_for, amend);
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
    const auto settle = [&](GraphRun& done) {
      const Seconds seconds = done.outcome().seconds;
      evaluator_.host_was_idle_ = done.outcome().used_only_devices;
      constexpr Seconds worth_recording = 100e-6;
      if (const Seconds waited = stopwatch.elapsed() - seconds; waited > worth_recording)
        runtime_.recorder().add_overhead(waited);
      Storages kept(done.storages().begin(), done.storages().end());
      if (amend) amend(kept);
      pass_on_missed_savings(graph_, {kept.data(), kept.size()});
      record_lineage(graph_, {kept.data(), kept.size()}, seconds, runtime_.recorder());
      fusion_->settle(snapshot_, {kept.data(), kept.size()});
    };
    // The savings that the rest of a loop would miss count towards starting a device, and moving its arrays
    // there.
    const bool has_a_choice = !options_->reproducible && !process::in_forked_child();
    const int to_come = has_a_choice ? evaluator_.loops_.count(graph_, options_->cache_dir) : 0;
    const Runtime::Offer::Terms* offer = Runtime::Offer::of_this_thread();
    runtime_.run(graph_, *options_,
                 {{.fallback = runtime_.inventory().cpu(),
                   .equal_calls = (offer != nullptr ? offer->equal_calls : 1) + to_come,
                   .cores = offer != nullptr ? offer->cores : CoreLimit{}},
                  results_to_host,
                  std::move(destinations_for),
                  std::cref(settle)});
  }

  ArrayEvaluator& evaluator_;
  Runtime& runtime_;
  std::shared_ptr<const Options> options_;
  const Snapshot& snapshot_;
  std::shared_ptr<const Fusion> fusion_;
  KernelGraph graph_;
};

void ArrayEvaluator::evaluate(std::span<const NodePtr> roots) {
  background::wait();
  evaluate(roots, runtime_.options());
}

void ArrayEvaluator::evaluate(std::span<const NodePtr> roots, const OptionsPtr& options) {
  const Scope scope(runtime_);
  std::vector<NodePtr> not_empty;
  std::ranges::copy_if(roots, std::back_inserter(not_empty),
                       [](const NodePtr& root) { return root->elements() > 0; });
  apply_small_updates(not_empty, options);
  Evaluation(*this, options, take_snapshot(not_empty)).run(false);
  free_what_only_replays_need(runtime_.inventory(), runtime_.recorder());
}

void ArrayEvaluator::evaluate(const Snapshot& snapshot, const OptionsPtr& options) {
  const Scope scope(runtime_);
  Evaluation(*this, options, snapshot).run(false);
  free_what_only_replays_need(runtime_.inventory(), runtime_.recorder());
}

// The program may free what it has lent as soon as it has no more use for the arrays, so that is copied.
void ArrayEvaluator::begin(std::vector<NodePtr> roots) {
  std::erase_if(roots, [](const NodePtr& root) { return root->elements() == 0; });
  std::vector<std::shared_ptr<Storage>> borrowed;
  double bytes = 0;
  for (const Snapshot::Entry& entry : take_snapshot(roots).entries) {
    if (!is_borrowed(entry)) continue;
    borrowed.push_back(entry.storage);
    bytes += entry.node->bytes();
  }
  if (bytes > static_cast<double>(host_memory_bytes()) / 4) return evaluate(roots);
  for (const std::shared_ptr<Storage>& storage : borrowed) storage->stop_borrowing();
  if (!background::submit([this, roots, options = runtime_.options()]() mutable {
        evaluate(std::exchange(roots, {}), options);
      }))
    evaluate(roots);
}

void ArrayEvaluator::flush_if_due(const NodePtr& node) {
  // An offer is taken or declined whole.
  if (Runtime::Offer::of_this_thread() != nullptr) return;
  // The walk of a deep graph comes before the wait, or the device would be idle during it.
  const bool is_deep = node->pending_graph().depth >= flush_depth;
  const std::shared_ptr<Storage> stand_in = is_deep && host_was_idle_ ? std::make_shared<Storage>() : nullptr;
  std::optional<Flush> flush = stand_in ? find_flush(node, {.stand_in = stand_in}) : std::nullopt;
  background::Ended earlier = background::wait();
  const bool went_well = !earlier.has_failed;
  // Letting go of it takes time, in which the device could be working.
  if (!is_deep || !went_well) earlier = {};
  if (flush && !replace_stand_in(flush->snapshot, stand_in)) flush.reset();
  if (!flush) flush = find_flush(node);
  if (!flush && went_well) return;
  // What has failed in the background fails here too, where the program can see it.
  if (!went_well || node->pending_graph().has_small_updates) {
    flush.reset();
    earlier = {};
    return evaluate({&node, 1});
  }
  const auto snapshot = std::make_shared<Snapshot>(std::move(flush->snapshot));
  const auto run = [this, snapshot, options = runtime_.options()] { evaluate(*snapshot, options); };
  if (flush->frees_memory || !host_was_idle_ || std::ranges::any_of(snapshot->entries, is_borrowed))
    return run();
  mark_submitted(*snapshot);
  if (!background::submit(run)) run();
}

void ArrayEvaluator::evaluate_in_shards(const NodePtr& root, ShardSpec sharding) {
  background::wait();
  const Scope scope(runtime_);
  const OptionsPtr options = runtime_.options();
  apply_small_updates({&root, 1}, options);
  const Snapshot snapshot = take_snapshot({&root, 1});
  Evaluation evaluation(*this, options, snapshot);
  evaluation.ask_for(sharding);
  evaluation.run(false);
  free_what_only_replays_need(runtime_.inventory(), runtime_.recorder());
}

// The new part is computed beforehand. So that part no longer holds the old array, and writing it a second
// time, after a failure or from another thread, does no harm.
void ArrayEvaluator::apply_small_updates(std::span<const NodePtr> roots, const OptionsPtr& options) {
  const auto compute = [&](std::span<const NodePtr> nodes) {
    if (!nodes.empty()) Evaluation(*this, options, take_snapshot(nodes)).run(false);
  };
  int spare_copies = 2;
  for (SmallUpdate& next : pending_small_updates(roots)) {
    const SmallUpdate update = std::move(next);
    if (const Inputs inputs = update.node->state().inputs; inputs.empty() || !inputs[0]->state().storage)
      continue;
    if (const Inputs inputs = update.node->state().inputs;
        !inputs.empty() && !inputs[1]->state().inputs.empty())
      compute({&inputs[1], 1});
    const std::optional<std::vector<NodePtr>> readers = readers_to_compute_first(update);
    // Each base with a reader left stays in memory. In one graph with its readers, it is freed once they are
    // done.
    if (!readers && spare_copies-- == 0) return;
    if (readers) compute(*readers);
    Evaluation(*this, options,
               take_snapshot({&update.node, 1}, {.donates_base = may_overwrite_its_base(*update.node)}))
        .run(false);
  }
}

void ArrayEvaluator::read(const NodePtr& root, void* destination, bool is_last_use) {
  read(root, {destination, Value{root->dtype(), root->elements()}.bytes()}, is_last_use);
}

void ArrayEvaluator::read(const NodePtr& root, const Target& target, bool is_last_use) {
  if (root->elements() == 0) return;
  background::wait();
  const Scope scope(runtime_);
  const OptionsPtr options = runtime_.options();
  apply_small_updates({&root, 1}, options);
  compute_and_copy(root, target, is_last_use, options);
  free_what_only_replays_need(runtime_.inventory(), runtime_.recorder());
}

void ArrayEvaluator::compute_and_copy(const NodePtr& root, const Target& target, bool is_last_use,
                                      const OptionsPtr& options) {
  const Value result{root->dtype(), root->elements()};
  const bool is_large = result.bytes() >= least_bytes_to_deliver_directly;
  // The evaluation ends first, so that what only it borrowed from the target need not be saved.
  const auto compute = [&](Evaluation evaluation) {
    if (is_large && !target.has_gaps()) return evaluation.run_into(target.span, is_last_use);
    if (is_large && is_last_use) return evaluation.run_into_gaps(target);
    evaluation.run(!is_large);
    return false;
  };
  if (compute({*this, options, take_snapshot({&root, 1})})) return;

  const std::shared_ptr<Storage> storage = root->state().storage;
  if (!is_last_use) storage->stop_borrowing();
  std::optional<HostCopy> copy = storage->host_copy();
  BorrowedMemory::save_before_writing(target.span);
  if (!copy && is_large && download(result, *storage, target, runtime_.recorder())) return;
  if (!copy && (!is_large || target.has_gaps())) copy = bring_to_host(result, *storage, runtime_.recorder());
  if (!copy) {
    copy =
        recover(*storage, {*options, runtime_.inventory().cpu(), runtime_.recorder(), runtime_.calibrator()});
  }
  target.fill_from(copy->data);
}

void ArrayEvaluator::predict(std::span<const NodePtr> roots, bool results_to_host, WhatIf::HostWork& work) {
  const Scope scope(runtime_);
  std::vector<NodePtr> not_empty;
  std::ranges::copy_if(roots, std::back_inserter(not_empty),
                       [](const NodePtr& root) { return root->elements() > 0; });
  Evaluation(*this, runtime_.options(), take_snapshot(not_empty)).predict(results_to_host, work);
}

Explanation ArrayEvaluator::explain(const NodePtr& root) {
  background::wait();
  const ReadWriteLock::Reader reader = runtime_.keep_devices();
  const OptionsPtr now = runtime_.options();
  const Snapshot snapshot = take_snapshot({&root, root->elements() > 0 ? size_t{1} : 0});
  const Evaluation evaluation(*this, now, snapshot);
  if (evaluation.graph().kernels.empty())
    return {"Nothing is left to compute.\n", "digraph plan {\n  label=\"Nothing is left to compute.\";\n}\n"};
  const process::DeviceWork work;
  work.require("explain");
  const Candidates candidates =
      runtime_.placer().candidates_for({evaluation.graph(), *now, runtime_.inventory().cpu(), true});
  std::vector<std::string> notes;
  if (!now->force.empty()) {
    notes.push_back(now->force.source + " leaves no other choices.");
  } else if (runtime_.calibrator().has_gaps(*now)) {
    notes.emplace_back(
        "Devices that have not been measured are left out. `shunt tune --quick` measures them.");
  }
  return explanation_of(candidates, std::move(notes));
}

}  // namespace shunt
