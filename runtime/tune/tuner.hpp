#pragma once

#include "runtime/evaluate/runtime.hpp"

namespace shunt {

struct TuneRequest {
  Seconds budget = 60;  ///< for the searches; no trial begins that is expected to end after it
  /// A program's, the most important first. Without them, all is measured anew and tuned on samples.
  std::optional<std::vector<KernelGraph>> kernels;
  std::function<void(double fraction, const std::string& doing)> progress;
};

/// One piece of work on one device, with the settings that it had and with those that were found.
struct Tuned {
  std::string device;
  std::string work;
  Seconds before = 0;  ///< 0 if it was not run, and then `note` says why
  Seconds after = 0;
  std::string note;
};

/// Searches the settings of each usable device, times it, and stores its profile. Throws Error if that cannot
/// be done or stored.
std::vector<Tuned> tune_machine(Runtime& runtime, const TuneRequest& request);

}  // namespace shunt
