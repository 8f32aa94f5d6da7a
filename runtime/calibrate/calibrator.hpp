#pragma once

#include <functional>
#include <future>

#include "planner/policy.hpp"
#include "runtime/calibrate/calibration.hpp"
#include "runtime/device/recorder.hpp"
#include "runtime/inventory/inventory.hpp"

namespace shunt {

/// Decides when devices are found and measured, and stores the results. One process measures at a time.
///
/// Drivers start and devices are timed in the background. What needs the host's cores to itself, the CPU and
/// the links, is timed in the calling thread just before a call, when the program's own BLAS is idle.
class Calibrator {
 public:
  Calibrator(Inventory& inventory, Recorder& recorder) : inventory_(inventory), recorder_(recorder) {}
  Calibrator(const Calibrator&) = delete;
  Calibrator& operator=(const Calibrator&) = delete;
  ~Calibrator();

  /// Counts time that the host spent on work that a device could have taken.
  void add_work(Seconds seconds) { work_seen_.add(seconds); }

  /// Does or begins what the work so far, and a call that would take `upcoming` on the host, pay for. If the
  /// call waits for measurements, `meanwhile` gets the first device that starts. If the CPU backend cannot
  /// get the work, it is measured only once there is a device to compare with.
  void advance(const Options& options, Seconds upcoming, bool cpu_is_fallback, bool has_all_cores,
               const std::function<bool()>& cpu_may_get_the_work,
               const std::function<void(Device&)>& meanwhile);

  /// Measures now whatever is usable and has no profile.
  void complete(const Options& options);

  /// The same, and then any peer link between those devices that is still without figures.
  void complete_with_links(const Options& options);

  /// For a program that did not ask for shunt. A peer copy turns on access between two devices for the whole
  /// process, after which the program's own request for it fails. Its calls need no peer link.
  void leave_peer_links_alone() { measures_peer_links_ = false; }

  /// Other settings may bring other devices into use.
  void reconsider() { launched_ = completed_ = false; }

  [[nodiscard]] bool is_running();
  /// Waits for the background, and then lets the device be measured again.
  void begin_again_with(const Device& device);
  /// Whether a plugin that may be used has devices that are unknown or not fully measured.
  [[nodiscard]] bool has_gaps(const Options& options);

  enum class Depth { what_is_missing, quick, full };
  /// Measures the usable devices now, calls `refine` for each, and stores its profile. Measuring all anew
  /// forgets what has been learnt. Throws Error if that cannot be done or stored.
  void tune(const Options& options, Depth depth, const std::function<void(Device&)>& begin = {},
            const std::function<void(Device&)>& refine = {});

 private:
  void note_failure(Device& device, const DeviceError& failure);
  void fill_gaps(const Options& options);
  void measure(Device& device, const Effort& effort, bool host_is_quiet);
  void measure_link_to(Device& to, Device& from, const Effort& effort);
  void measure_on_quiet_host(Device& device, const Options& options);

  Inventory& inventory_;
  Recorder& recorder_;
  Amortiser work_seen_;
  std::atomic<bool> launched_ = false;
  std::atomic<bool> completed_ = false;
  std::atomic<bool> measures_peer_links_ = true;
  std::mutex completion_mutex_;
  std::mutex task_mutex_;
  std::shared_future<void> task_;
  std::mutex foreground_mutex_;
  std::set<const Device*> tried_in_foreground_;
};

}  // namespace shunt
