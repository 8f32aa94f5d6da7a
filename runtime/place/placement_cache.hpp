#pragma once

#include "core/base/bounded_cache.hpp"
#include "core/base/stopwatch.hpp"
#include "runtime/device/recorder.hpp"

namespace shunt {

struct PlacedStep {
  struct Share {
    Device* device;
    double fraction;
  };

  Device* device;
  bool downloads;
  Recorder::Run run;  ///< why, and what is expected; running it adds the time
  bool streams = false;
  // These are as in Plan.
  Form form = Form::whole;
  Seconds modelled_seconds = 0;
  std::vector<Share> shares;
  int staging_cores = 0;
  bool side_by_side = false;
};

using PlacedSteps = std::vector<PlacedStep>;

/// Placements of graphs that may come again with other data and scalars. Any thread may use it.
class PlacementCache {
 public:
  /// For the graph's identity, for where its inputs lie and its results are wanted, and for what is forced.
  static uint64_t key_for(const KernelGraph& graph, bool results_to_host, const std::string& forced);

  /// Nothing if it is old, or if one of its devices has failed.
  std::optional<PlacedSteps> find(uint64_t key);
  void store(uint64_t key, const PlacedSteps& placement);
  void clear() { recent_.clear(); }

 private:
  struct Entry {
    PlacedSteps placement;
    Stopwatch age;
  };

  BoundedCache<uint64_t, std::shared_ptr<const Entry>> recent_{256};
};

}  // namespace shunt
