#include "runtime/runtime.hpp"

#include <algorithm>

#include "core/fusion.hpp"
#include "core/operations.hpp"
#include "core/shape.hpp"
#include "runtime/copy_crew.hpp"
#include "runtime/process.hpp"
#include "runtime/report.hpp"
#include "runtime/selection.hpp"

namespace shunt {
namespace {

// A smaller result costs next to nothing to keep on the host as well.
constexpr size_t least_bytes_to_deliver_directly = size_t{1} << 20;

bool reads_from(const KernelGraph& graph, const std::byte* memory, size_t bytes) {
  return std::ranges::any_of(graph.values, [&](const Value& value) {
    const std::optional<HostCopy> copy = value.storage ? value.storage->host_copy() : std::nullopt;
    return copy && std::less<>{}(copy->data, memory + bytes) &&
           std::less<>{}(memory, copy->data + value.bytes());
  });
}

// A result that the CPU writes straight into the user's memory is not kept, and is computed again if it is
// used again. That is only cheap, and cannot pile up in a loop, for one elementwise pass over the user's own
// data.
bool is_cheap_to_repeat(const KernelGraph& graph) {
  const auto is_users = [](const Value& value) {
    return std::holds_alternative<recipe::Data>(value.node->recipe());
  };
  return graph.kernels.size() == 1 && graph.kernels.front().is_fused() &&
         graph.kernels.front().reduced_rank == 0 &&
         !graph.values[graph.results.front()].node->state().read_before &&
         std::ranges::all_of(graph.values,
                             [&](const Value& value) { return !value.storage || is_users(value); });
}

void write_report_at_exit() {
  Runtime& runtime = Runtime::instance();
  const std::string path = runtime.options()->report;
  if (path.empty() || process::in_forked_child()) return;
  try {
    write_report(runtime.report(), path);
  } catch (const Error& failure) {
    log_line(LogLevel::warning, failure.what());
  }
}

}  // namespace

Runtime::Runtime(const Settings& settings)
    : options_(std::make_shared<Options>(parse_settings(settings))), inventory_(*options_) {
  process::watch();
  set_log_level(options_->log);
  configure(settings);
}

Runtime& Runtime::instance(const Settings* first_settings) {
  static Runtime* const runtime = [&] {
    auto* made = new Runtime(first_settings != nullptr ? *first_settings : settings_from_environment());
    std::atexit(write_report_at_exit);
    return made;
  }();
  return *runtime;
}

void Runtime::configure(const Settings& settings) {
  auto next = std::make_shared<const Options>(parse_settings(settings));
  inventory_.relocate(*next);
  check_device_lists(inventory_, *next);
  set_log_level(next->log);
  survey_.reconsider();
  const std::lock_guard lock(mutex_);
  settings_ = settings;
  options_ = std::move(next);
}

Settings Runtime::settings() const {
  const std::lock_guard lock(mutex_);
  return settings_;
}

std::shared_ptr<const Options> Runtime::options() const {
  const std::lock_guard lock(mutex_);
  return options_;
}

Report Runtime::report() const {
  return merge_ledgers(std::array{recorder_.ledger(), door_ledger_.load()}, process::age());
}

Executor::Outcome Runtime::run(const KernelGraph& graph, const Goal& goal) {
  if (graph.kernels.empty()) return {};
  const std::shared_ptr<const Options> current = options();
  // Each further round has one device fewer.
  while (true) {
    const Placement placement =
        goal.stays_at_home
            ? Placer::all_at_home(graph, goal.home, *goal.stays_at_home)
            : placer_.place({graph, *current, goal.home, goal.results_to_host, goal.equal_calls});
    Executor executor({*current, goal.home, recorder_, survey_, goal.referee}, graph,
                      goal.destinations_for ? goal.destinations_for(placement) : Destinations{});
    if (!executor.run(placement)) continue;
    for (size_t value = 0; value < graph.values.size(); ++value) {
      const auto& storage = executor.storage_of(value);
      if (storage && graph.values[value].node) graph.values[value].node->settle(storage);
    }
    return executor.outcome();
  }
}

void Runtime::evaluate(std::span<const NodePtr> roots) {
  std::vector<NodePtr> not_empty;
  std::ranges::copy_if(roots, std::back_inserter(not_empty),
                       [](const NodePtr& root) { return element_count(root->shape()) > 0; });
  run(fuse(not_empty), {.home = inventory_.cpu(), .results_to_host = false});
}

void Runtime::read(const NodePtr& root, void* destination) {
  if (element_count(root->shape()) == 0) return;
  const KernelGraph graph = fuse({&root, 1});
  const Value& result = graph.values[graph.results.front()];
  const HostCopy target = HostCopy::of_user(destination);
  bool is_delivered = false;
  const auto destinations_for = [&](const Placement& placement) {
    is_delivered = result.bytes() >= least_bytes_to_deliver_directly &&
                   !reads_from(graph, target.data, result.bytes()) &&
                   (!placement.back().device->on_host() || is_cheap_to_repeat(graph));
    return is_delivered ? Destinations{{graph.results.front(), target}} : Destinations{};
  };
  run(graph, {.home = inventory_.cpu(), .results_to_host = true, .destinations_for = destinations_for});
  if (is_delivered) {
    root->mark_read();
    return;
  }

  const std::shared_ptr<Storage> storage = root->state().storage;
  if (const std::optional<HostCopy> copy = storage->host_copy()) {
    copy_in_host_memory(destination, copy->data, result.bytes());
  } else if (!Executor::download(result, *storage, target, recorder_)) {
    throw Executor::value_is_lost(*storage);
  }
}

Executor::Outcome Runtime::run_call(const KernelGraph& graph, const Call& call) {
  return run(graph, {call.home, true, [&](const Placement&) { return call.outputs; }, call.stays_at_home,
                     call.referee, call.equal_calls});
}

}  // namespace shunt
