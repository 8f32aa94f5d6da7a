#pragma once

#include <map>

#include "backends/cuda/driver.hpp"
#include "backends/source/job.hpp"

namespace shunt::cuda {

/// Holds back one stream's launches until its next other command. A sequence of functions that keeps coming
/// back is replayed as a CUDA graph, which takes about a third of the time for each launch. The card's
/// context must be current in each call, and in the destructor.
class Launcher {
 public:
  void add(CUmodule module, source::Job job);
  /// Nothing is held back afterwards, even if it throws.
  void flush(CUstream stream);

 private:
  struct Held {
    CUfunction function;
    source::Launch launch;
  };
  struct Replay {
    int sightings = 0;
    std::shared_ptr<CUgraph_st> graph;
    std::shared_ptr<CUgraphExec_st> executable;
    std::vector<CUgraphNode> nodes;
    std::vector<Held> set_to;
  };

  /// It points into the launch, and lasts until the next call.
  CUDA_KERNEL_NODE_PARAMS parameters_of(Held& held);
  Replay record(std::vector<Held> sequence);
  /// Null if the sequence is better launched one by one.
  Replay* replay_for(const std::vector<Held>& sequence);

  std::vector<Held> held_;
  std::vector<void*> addresses_;
  std::map<std::vector<CUfunction>, Replay> replays_;
};

}  // namespace shunt::cuda
