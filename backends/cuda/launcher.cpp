#include "backends/cuda/launcher.hpp"

#include <utility>

namespace shunt::cuda {
namespace {

// Recording costs about as much as this many replays save.
constexpr int sightings_before_recording = 4;
constexpr size_t most_sequences = 128;

}  // namespace

void Launcher::add(CUmodule module, source::Job job) {
  for (source::Launch& launch : job.launches) {
    CUfunction function = nullptr;
    check(driver().cuModuleGetFunction(&function, module, launch.function), "find a kernel");
    held_.push_back({function, std::move(launch)});
  }
}

CUDA_KERNEL_NODE_PARAMS Launcher::parameters_of(Held& held) {
  auto& [name, groups, threads, arguments] = held.launch;
  addresses_.resize(arguments.size());
  std::ranges::transform(arguments, addresses_.begin(), [](source::Argument& each) { return &each.bits; });
  return {held.function,    static_cast<unsigned>(groups), 1, 1, static_cast<unsigned>(threads), 1, 1, 0,
          addresses_.data()};
}

Launcher::Replay Launcher::record(std::vector<Held> sequence) {
  constexpr const char* action = "record a graph";
  Replay replay{.nodes = std::vector<CUgraphNode>(sequence.size()), .set_to = std::move(sequence)};
  CUgraph graph = nullptr;
  check(driver().cuGraphCreate(&graph, 0), action);
  replay.graph = {graph, driver().cuGraphDestroy};
  for (size_t i = 0; i < replay.nodes.size(); ++i) {
    const CUDA_KERNEL_NODE_PARAMS parameters = parameters_of(replay.set_to[i]);
    check(driver().cuGraphAddKernelNode(&replay.nodes[i], graph, i > 0 ? &replay.nodes[i - 1] : nullptr,
                                        i > 0 ? 1 : 0, &parameters),
          action);
  }
  CUgraphExec executable = nullptr;
  check(driver().cuGraphInstantiate(&executable, graph, 0), action);
  replay.executable = {executable, driver().cuGraphExecDestroy};
  return replay;
}

Launcher::Replay* Launcher::replay_for(const std::vector<Held>& sequence) {
  if (sequence.size() < 2) return nullptr;
  std::vector<CUfunction> functions(sequence.size());
  std::ranges::transform(sequence, functions.begin(), &Held::function);
  if (replays_.size() >= most_sequences && !replays_.contains(functions)) replays_.clear();
  Replay& replay = replays_[std::move(functions)];
  if (!replay.executable && ++replay.sightings >= sightings_before_recording) replay = record(sequence);
  return replay.executable ? &replay : nullptr;
}

// New parameters do not reach a replay that is already under way.
void Launcher::flush(CUstream stream) {
  constexpr const char* action = "launch a kernel";
  std::vector<Held> sequence = std::exchange(held_, {});
  Replay* replay = replay_for(sequence);
  for (size_t i = 0; i < sequence.size(); ++i) {
    if (replay != nullptr && replay->set_to[i].launch == sequence[i].launch) continue;
    const CUDA_KERNEL_NODE_PARAMS p = parameters_of(sequence[i]);
    if (replay == nullptr) {
      check(driver().cuLaunchKernel(p.func, p.gridDimX, 1, 1, p.blockDimX, 1, 1, 0, stream, p.kernelParams,
                                    nullptr),
            action);
    } else {
      check(driver().cuGraphExecKernelNodeSetParams(replay->executable.get(), replay->nodes[i], &p), action);
      replay->set_to[i] = std::move(sequence[i]);
    }
  }
  if (replay != nullptr) check(driver().cuGraphLaunch(replay->executable.get(), stream), action);
}

}  // namespace shunt::cuda
