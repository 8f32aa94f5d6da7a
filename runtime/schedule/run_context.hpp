#pragma once

#include "runtime/device/mover.hpp"
#include "runtime/place/placement.hpp"
#include "runtime/schedule/work_shares.hpp"

namespace shunt {

/// By value, the user's memory for results. No other host copy of those is made.
using Destinations = std::map<size_t, HostCopy>;

/// A front end's say in whether another device's result may stand for that of its fallback device. A
/// rejection is the reason for the report, or null if there is none.
class ResultCheck {
 public:
  /// By which the fallback device finds a spectrum, as against the operation's divide and conquer.
  enum class Algorithm : uint8_t {
    same,
    other,
    best_for_small_values,  ///< QR iteration, or bisection to the last bit
  };

  [[nodiscard]] virtual Algorithm algorithm() const = 0;
  virtual const char* reason_to_decline() = 0;
  /// For a kernel that runs whole. There is an entry for each of its outputs, dense and not yet delivered.
  virtual const char* reason_to_reject(std::span<const HostCopy> outputs) = 0;
  /// Whether the fallback device's last run went to the end, so that its time says something about the next.
  virtual bool fallback_went_to_the_end() = 0;
  /// Since the program made the call.
  [[nodiscard]] virtual Seconds age() const { return 0; }

 protected:
  ~ResultCheck() = default;
};

/// What a graph is run with.
struct RunContext {
  const Options& options;
  Device& fallback;
  Recorder& recorder;
  Calibrator& calibrator;
  ResultCheck* result_check;
  /// Plans and runs a graph of one routine with the CPU as its fallback device, or runs it there if it is a
  /// panel.
  std::function<void(const KernelGraph& graph, Destinations outputs, bool is_panel, WorkShares& work_shares)>
      run_tile;
  WorkShares* work_shares = nullptr;  ///< for a part of a larger kernel, which has the rows in the report
  bool learns = true;
  int cores = 0;  ///< see LaunchShape
  /// Whatever holds NaN or infinity is computed again on the fallback device, which then raises the
  /// floating-point flags that the caller would have seen.
  bool refuses_non_finite = false;

  [[nodiscard]] Mover mover() const { return {options, recorder}; }
  [[nodiscard]] size_t limit_bytes_of(const Device& device) const {
    return options.memory_limit.of(device.memory_bytes());
  }
};

/// What a device did not compute of a kernel.
struct Leftover {
  std::vector<Box> tiles;
  std::string reason;
};

/// Of the last kernel, where nothing else is said.
struct RunOutcome {
  const Device* device = nullptr;
  bool ended_on_fallback = true;
  bool result_was_discarded = false;
  bool went_as_placed = true;
  Recorder::Run run;  ///< as the report has it
  ReportCounters::Row* row = nullptr;
  Seconds modelled_seconds = 0;   ///< 0 if its time says nothing of its timing class
  bool used_only_devices = true;  ///< no kernel of the graph ran on the host
  Seconds seconds = 0;            ///< that all its kernels took, without what it took to prepare them
  int raised_flags = 0;           ///< the floating-point flags of the sums that merged a split
};

/// A device has overwritten or lost a computed value, so the graph must be run from its start.
struct Restart {
  std::optional<Recorder::Run> on_fallback;  ///< the reason, if placing it anew would end in the same way
};

}  // namespace shunt
