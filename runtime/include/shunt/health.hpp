#pragma once

#include <shunt/export.hpp>
#include <string>
#include <vector>

namespace shunt {

struct Health {
  std::string device;  ///< "cpu", "cuda:0"
  bool healthy = false;
  int cases_passed = 0;
  std::vector<std::string> problems;  ///< a line for each; empty if it is healthy
};

/// Runs the copies, queues and operations of `shunt check --quick` on one device, which
/// takes up to a few seconds. A device that shunt has lost is unhealthy, and gets no call. The answer changes
/// nothing about where work is placed. Throws an Error if there is no such device.
SHUNT_API Health check_health(const std::string& device);

}  // namespace shunt
