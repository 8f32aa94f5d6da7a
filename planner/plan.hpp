#pragma once

#include <bitset>
#include <vector>

#include "core/operations/operations.hpp"
#include "core/partition/limits.hpp"
#include "core/partition/sharded_layout.hpp"
#include "planner/profile.hpp"

namespace shunt {

/// Indices into a problem's devices.
using DeviceSet = std::bitset<64>;

struct Problem {
  struct Device {
    const DeviceProfile* profile;
    double free_bytes = 0;  ///< once idle arrays have left; not read for a device that works in host memory
    double margin = 1;      ///< it must be this many times faster to be chosen
    const Corrections* corrections = nullptr;
    bool has_a_model = true;         ///< false if its profile is only a scale for its corrections
    bool is_the_host_again = false;  ///< so it gains nothing by working beside the host
    Limits limits;
    std::string_view id;  ///< by which the others' profiles name it
  };
  struct Location {
    bool on_host = false;
    DeviceSet on_devices;
    ShardSpec sharding;  ///< if it is sharded over the group
  };

  const KernelGraph& graph;
  std::vector<Device> devices;      ///< the first works in host memory, and takes what no other can
  std::vector<DeviceSet> allowed;   ///< for each kernel
  std::vector<Location> locations;  ///< for each value
  bool results_to_host = true;

  int host_cores = 0;            ///< with 0, devices work only one at a time
  std::optional<Device> panels;  ///< what would factor the panels of a factorisation in tiles
  DeviceSet take_tiles;          ///< the devices that could run its updates
  bool is_forced = false;        ///< work is spread over all the allowed devices, whether that pays or not
  /// Chooses as if what was seen to be slower than its model had become fast again.
  bool is_optimistic = false;
  DeviceSet group;  ///< the devices that values may be sharded over, in the order of their ring
};

struct Plan {
  struct Share {
    size_t device;
    double fraction;
  };

  struct Step {
    size_t device = 0;       ///< of several, the first with memory of its own
    Seconds seconds = 0;     ///< transfers included
    bool downloads = false;  ///< whether the outputs go to the host as they are computed
    bool streams = false;    ///< whether it is too large for the device, and goes through it in blocks
    Form form = Form::whole;
    Seconds modelled_seconds = 0;  ///< before the correction for its timing class
    std::vector<Share> shares;     ///< of a split, or of a step on shards
    int staging_cores = 0;         ///< that a split leaves free for its transfers
    Schedule schedule = Schedule::local;
  };

  std::vector<Step> steps;  ///< for each kernel
  Seconds seconds = 0;
  Seconds optimistic_seconds = 0;  ///< the same, unless the problem is optimistic
  bool side_by_side = false;     ///< whether each device goes on with its kernels while the others run theirs
  int staging_cores = 0;         ///< that the CPU then leaves free
  bool may_be_outdated = false;  ///< whether optimism might change it
};

/// Whole, in blocks or in tiles.
bool fits_in_memory(const Problem& problem, size_t kernel, size_t device);

inline constexpr double usual_plans_to_try = 256;

/// The placement that gets the results to where they are wanted soonest, as far as the search finds. It tries
/// them all if there are at most `most_to_try`.
Plan make_plan(const Problem& problem, double most_to_try = usual_plans_to_try);

/// Another way to run one kernel of a plan.
struct Alternative {
  Plan::Step step;
  Seconds plan_seconds;  ///< with all the other kernels where they are
};

/// Each alternative is a simulation of the whole graph.
inline constexpr size_t most_kernels_to_explain = 500;

/// The plan, and for each of its first kernels the choices that lost.
std::pair<Plan, std::vector<std::vector<Alternative>>> explain_plan(const Problem& problem);

}  // namespace shunt
