#pragma once

#include "runtime/inventory/inventory.hpp"
#include "runtime/schedule/graph_run.hpp"

/// Values that lie only on devices survive the loss of those. Each keeps a replay of how it was computed,
/// until that has grown so long that a copy on the host is the cheaper safeguard.
namespace shunt {

/// For a graph that has just run in `seconds`, and has left `storages`. Takes the graph if it needs a replay.
void record_lineage(KernelGraph& graph, std::span<const std::shared_ptr<Storage>> storages, Seconds seconds,
                    Recorder& recorder);

/// Saves every value that needs a replay, if replays are keeping too much of the host's memory alive.
void free_what_only_replays_need(Inventory& inventory, Recorder& recorder);

/// Gives the storage a copy on the host, by the replays that it needs. `context` has the CPU as its fallback
/// device.
HostCopy recover(Storage& storage, RunContext context);

}  // namespace shunt
