#pragma once

#include "core/partition/parts.hpp"
#include "planner/plan.hpp"

namespace shunt {

/// One way to run a kernel, with what can be said of its time before it is known where its inputs lie.
struct Choice {
  size_t device;
  Seconds compute;  ///< of a factorisation in tiles, with its transfers; of a split, not read; on shards, the
                    ///< slowest worker's for all of it
  const RateCurve* correction = nullptr;
  double streamed_bytes = 0;  ///< what its blocks upload
  bool streams = false;       ///< whether it is too large for the device
  Form form = Form::whole;
  std::shared_ptr<const std::vector<Choice>>
      group;  ///< of a split: each device's choice for the whole kernel

  /// Its inputs come from the host, its results end there, and it leaves nothing on a device.
  [[nodiscard]] bool is_host_to_host() const { return streams || form == Form::split || form == Form::tiled; }
};

/// Less stays on one device even if several are forced.
inline constexpr double least_work_to_spread = 1e5;

/// Whether the device computes on the host's cores, so that only one such is to work at a time.
bool takes_the_cores(const Problem& problem, size_t device);

/// Appends at least one, and at most two more than there are devices.
void add_choices(std::vector<Choice>& choices, const Problem& problem, size_t kernel);

}  // namespace shunt
