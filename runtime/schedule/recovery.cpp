#include "runtime/schedule/recovery.hpp"

#include <map>

#include "planner/cost_model.hpp"
#include "runtime/device/downloads.hpp"
#include "runtime/device/lineage.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/place/placement.hpp"

namespace shunt {
namespace {

// A value is saved once computing it has taken this many times as long as the copy would. So saving costs
// about 1% of the time, and a loss costs the CPU the work of that long on the device.
constexpr double copies_in_a_replay = 100;
constexpr Seconds shortest_replay_to_save = 50e-3;
// A replay's own memory counts as a cost too, at this rate. That bounds a chain of very short ones.
constexpr Seconds cost_of_a_byte = shortest_replay_to_save / (8 << 20);

using Replays = std::map<uint64_t, std::shared_ptr<const Replay>>;

size_t footprint_of(const KernelGraph& graph) {
  size_t bytes = sizeof(Replay) + (graph.values.size() * (sizeof(Value) + sizeof(Lineage)));
  for (const Kernel& kernel : graph.kernels) {
    bytes += sizeof(Kernel) + ((kernel.inputs.size() + kernel.outputs.size()) * sizeof(Output)) +
             (kernel.steps.size() * sizeof(shunt_step));
  }
  return bytes;
}

Seconds most_replay_cost_for(const Storage& storage, size_t bytes) {
  const std::vector<Device*> holders = storage.holders();
  const std::shared_ptr<const DeviceProfile> profile = holders.empty() ? nullptr : holders.front()->profile();
  const Seconds copying = transfer_time(profile ? profile->link.value_or(assumed_link) : assumed_link, 0,
                                        static_cast<double>(bytes));
  return shortest_replay_to_save + (copies_in_a_replay * copying);
}

/// The copy is kept from the storage, or decisions would depend on when it was made. False if there is none.
bool checkpoint(const Storage& storage, Lineage& lineage, Recorder& recorder) {
  const std::vector<Device*> holders = storage.holders();
  const auto holder = std::ranges::find(holders, false, &Device::lost);
  // A value that has been donated may have changed.
  if (holder == holders.end() || !lineage.storage()) return false;
  const Stopwatch stopwatch;
  try {
    const HostCopy copy = HostCopy::allocate(lineage.bytes());
    if (!download({boolean, static_cast<int64_t>(lineage.bytes())}, storage, copy, recorder) ||
        !lineage.storage())
      return false;
    lineage.save(copy);
  } catch (const DeviceError&) {
    return false;  // the host has no room, so the replay has to do
  }
  recorder.add_checkpoint(**holder, stopwatch.elapsed());
  return true;
}

/// A replay cannot read borrowed memory, which the program is free to change from now on. So the results are
/// saved, until that has cost as much as copying what they borrow. Takes those that it saves out of
/// `unsaved`.
void part_from_borrowed_memory(const KernelGraph& graph, std::span<const std::shared_ptr<Storage>> storages,
                               SmallVector<size_t, 4>& unsaved, Recorder& recorder) {
  // The latency of a download, as the bytes that could be copied meanwhile.
  constexpr double bytes_in_a_latency = 128 << 10;
  SmallVector<const Value*, 4> borrowed;
  double bytes_to_copy = 0;
  for (const Value& value : graph.values) {
    if (!value.storage || !value.storage->is_borrowed()) continue;
    borrowed.push_back(&value);
    bytes_to_copy += static_cast<double>(value.bytes());
  }
  if (borrowed.empty()) return;
  double bytes_to_save = 0;
  for (const size_t index : unsaved)
    bytes_to_save += bytes_in_a_latency + static_cast<double>(graph.values[index].bytes());
  double bytes_saved = 0;
  for (const Value* value : borrowed) {
    const double share = static_cast<double>(value->bytes()) / bytes_to_copy;
    value->storage->copy_account.add(share * bytes_to_save);
    bytes_saved += value->storage->copy_account.missed();
  }

  const double room = std::max(bytes_to_save, static_cast<double>(host_memory_bytes()) / 4);
  if (bytes_to_copy > std::min(bytes_saved, room)) {
    const auto save = [&](size_t index) {
      const std::shared_ptr<Storage>& storage = storages[index];
      auto lineage = std::make_shared<Lineage>(storage, graph.values[index].bytes(), Lineage::State{});
      if (!checkpoint(*storage, *lineage, recorder)) return false;
      storage->add(std::move(lineage));
      return true;
    };
    unsaved.erase(std::remove_if(unsaved.begin(), unsaved.end(), save), unsaved.end());
    if (unsaved.empty()) return;
  }
  for (const Value* value : borrowed) value->storage->stop_borrowing();
}

std::shared_ptr<Lineage> lineage_of(const Value& value) {
  if (std::shared_ptr<Lineage> known = value.storage->lineage()) return known;
  return value.storage->add(
      std::make_shared<Lineage>(value.storage, value.bytes(), Lineage::State{value.storage->host_copy()}));
}

/// Those that the root needs, by their numbers. `stops_at` may end the walk at an input.
Replays replays_behind(std::shared_ptr<const Replay> root, const std::function<bool(Lineage&)>& stops_at) {
  Replays found;
  for (std::vector<std::shared_ptr<const Replay>> next{std::move(root)}; !next.empty();) {
    const std::shared_ptr<const Replay> replay = std::move(next.back());
    next.pop_back();
    if (!replay || !found.emplace(replay->number, replay).second) continue;
    for (const auto& [value, input] : replay->inputs) {
      if (!stops_at(*input)) next.push_back(input->state().replay);
    }
  }
  return found;
}

/// Memory that the replay may overwrite, with the input in it.
HostCopy to_overwrite(const std::shared_ptr<Lineage>& input, const HostCopy& copy) {
  return input.use_count() == 1 && copy.owner.use_count() == 2 ? copy : copy.duplicate(input->bytes());
}

void run_again(const Replay& replay, const RunContext& context) {
  KernelGraph graph = replay.graph;
  for (const auto& [index, input] : replay.inputs) {
    const std::optional<HostCopy> copy = input->state().copy;
    if (!copy) throw Error("an array lay only on a device that has failed");
    graph.values[index].storage =
        Storage::on_host(graph.values[index].is_donated ? to_overwrite(input, *copy) : *copy);
  }
  for (const auto& [index, output] : replay.outputs) graph.values[index].held = !output.expired();
  GraphRun graph_run(context, graph, {});
  const char* reason =
      process::in_forked_child() ? "again, in a forked child" : "again, after a device had lost it";
  if (graph_run.run(Placer::all_on_fallback(graph, context.fallback, {reason})))
    throw Error("an array that a device had lost could not be computed again");
  for (const auto& [index, output] : replay.outputs) {
    const std::shared_ptr<Lineage> lineage = output.lock();
    if (!lineage) continue;
    if (const std::optional<HostCopy> copy = graph_run.storages()[index]->host_copy()) lineage->save(*copy);
  }
}

}  // namespace

void record_lineage(KernelGraph& graph, std::span<const std::shared_ptr<Storage>> storages, Seconds seconds,
                    Recorder& recorder) {
  SmallVector<size_t, 4> unsaved;
  for (size_t index = 0; index < graph.values.size(); ++index) {
    const Value& value = graph.values[index];
    if (value.node && !value.storage && storages[index] && !storages[index]->host_copy())
      unsaved.push_back(index);
  }
  if (!unsaved.empty()) part_from_borrowed_memory(graph, storages, unsaved, recorder);
  if (unsaved.empty()) return;

  static std::atomic<uint64_t> made = 0;
  const auto replay = std::make_shared<Replay>();
  replay->number = ++made;
  SmallVector<Lineage::State, 4> replayed_inputs;
  for (size_t index = 0; index < graph.values.size(); ++index) {
    Value& value = graph.values[index];
    if (value.storage) {
      Lineage::State state = replay->inputs.emplace_back(index, lineage_of(value)).second->state();
      if (state.replay) replayed_inputs.push_back(std::move(state));
    }
    value.node = nullptr;
    value.storage = nullptr;
    value.held = false;
  }
  replay->graph = std::move(graph);

  const Seconds own_cost = seconds + (cost_of_a_byte * static_cast<double>(footprint_of(replay->graph)));
  SmallVector<std::pair<size_t, std::shared_ptr<Lineage>>, 2> to_checkpoint;
  for (const size_t index : unsaved) {
    const size_t bytes = replay->graph.values[index].bytes();
    Lineage::State state{.replay = replay, .most_replay_cost = most_replay_cost_for(*storages[index], bytes)};
    // A small value takes on only the share of its limit that a large input has used of its own. Otherwise
    // all that is computed from that would be saved at once.
    for (const Lineage::State& input : replayed_inputs) {
      state.replay_cost =
          std::max(state.replay_cost,
                   input.replay_cost * std::min(1.0, state.most_replay_cost / input.most_replay_cost));
    }
    state.replay_cost += own_cost;
    const bool is_due = state.replay_cost > state.most_replay_cost;
    const auto lineage =
        storages[index]->add(std::make_shared<Lineage>(storages[index], bytes, std::move(state)));
    replay->outputs.emplace_back(index, lineage);
    if (is_due) to_checkpoint.emplace_back(index, lineage);
  }
  for (const auto& [index, lineage] : to_checkpoint) checkpoint(*storages[index], *lineage, recorder);
}

// What has been saved becomes such memory in its turn, so the bound grows with that.
void free_what_only_replays_need(Inventory& inventory, Recorder& recorder) {
  constexpr size_t spare_bytes = size_t{128} << 20;
  static std::atomic<size_t> could_not_be_freed = 0;
  const auto [orphaned, unsaved] = Lineage::totals();
  if (orphaned < could_not_be_freed) could_not_be_freed = orphaned;
  const size_t bound = std::max(2 * unsaved, std::min(8 * unsaved, host_memory_bytes() / 4));
  if (orphaned <= spare_bytes + bound + (2 * could_not_be_freed) || process::in_forked_child()) return;
  for (Device* device : inventory.devices()) {
    for (const std::shared_ptr<Storage>& storage : device->residents().all()) {
      const std::shared_ptr<Lineage> lineage = storage->lineage();
      if (lineage && lineage->state().replay) checkpoint(*storage, *lineage, recorder);
    }
  }
  could_not_be_freed = Lineage::totals().orphaned_bytes;
}

HostCopy recover(Storage& storage, RunContext context) {
  // Replays write in place, so they run one at a time. A forked child may have inherited the lock.
  static std::array<std::mutex, 2> mutexes;
  const std::lock_guard lock(mutexes.at(process::in_forked_child() ? 1 : 0));
  context.work_shares = nullptr;
  context.cores = 0;
  const std::shared_ptr<Lineage> lineage = storage.lineage();
  if (!lineage) throw Error("an array lay only on a device that has failed");
  const auto is_within_reach = [&](Lineage& input) {
    const std::shared_ptr<Storage> alive = input.storage();
    return !input.state().replay || (alive && checkpoint(*alive, input, context.recorder));
  };
  // Each is let go of once it has run, and with it what only that one read.
  for (Replays replays = replays_behind(lineage->state().replay, is_within_reach); !replays.empty();
       replays.erase(replays.begin()))
    run_again(*replays.begin()->second, context);
  const std::optional<HostCopy> copy = lineage->state().copy;
  if (!copy) throw Error("an array lay only on a device that has failed");
  storage.add(*copy);
  return storage.host_copy().value_or(*copy);
}

}  // namespace shunt
