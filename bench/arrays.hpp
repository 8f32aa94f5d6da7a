#pragma once

#include <functional>
#include <map>
#include <string>

/// Its data is in place once it has been made.
struct Workload {
  std::function<void()> run;
  /// Of the last run's result, as a share of what is allowed.
  std::function<double()> error;
  double bytes = 0;  ///< that a run must move through memory
};

using Workloads = std::map<std::string, std::function<Workload()>>;

/// Operands and results stay on the device that SHUNT_FORCE names.
Workloads device_workloads();
/// From host memory to host memory, with shunt and by hand.
Workloads host_workloads();
