#pragma once

#include <mutex>

#include "core/kernel/operation.hpp"
#include "planner/profile.hpp"

namespace shunt {

/// What starting a device, and preparing its first kernel of each operation, took in this process. Any thread
/// may use it.
class OneOffCosts {
 public:
  void note_start(Seconds seconds);
  /// True if it was the operation's first.
  bool note_preparation(const Operation& operation, Seconds seconds);
  void forget();

  /// Writes them into the profile, where that has no lower figure.
  void report_to(DeviceProfile& profile) const;
  [[nodiscard]] Seconds price_of_preparing(const Operation& operation, const DeviceProfile& profile) const;

 private:
  mutable std::mutex mutex_;
  std::optional<Seconds> start_;
  std::map<std::string, Seconds> preparation_;
};

}  // namespace shunt
