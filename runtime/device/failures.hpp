#pragma once

#include <atomic>
#include <mutex>
#include <set>

#include "core/base/stopwatch.hpp"
#include "core/kernel/kernel.hpp"
#include "plugins/plugin.hpp"

namespace shunt {

/// A limit keeps a device from starting for now. That is no fault, and gets no warning.
struct NoRoom : DeviceError {
  explicit NoRoom(const std::string& cause) : DeviceError(SHUNT_OUT_OF_MEMORY, cause) {}
};

/// What follows from a device's failures so far. Any thread may use it.
class Failures {
 public:
  [[nodiscard]] bool is_lost() const { return is_lost_; }
  [[nodiscard]] bool refuses(const Kernel& kernel) const;
  /// Whether it is left alone for a while, because it had too little memory to start with.
  [[nodiscard]] bool is_resting() const;

  /// Whether it has been lost for long enough to be given another chance.
  [[nodiscard]] bool may_be_tried_again() const;

  void lose();
  void refuse(const Kernel& kernel);
  void note_start_without_memory();
  /// True for the first failure, and for the first that loses the device.
  bool is_due_a_warning() { return !has_warned_.exchange(true); }
  /// It is opened anew. How often it was lost still counts, unless the user has asked for that.
  void forget(bool is_asked_for);

 private:
  mutable std::mutex mutex_;
  std::set<size_t> refused_;  ///< by signature
  int starts_without_memory_ = 0;
  Stopwatch since_last_start_;
  int losses_ = 0;
  Stopwatch since_last_loss_;
  std::atomic<bool> is_lost_ = false;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace shunt
