#pragma once

#include <deque>

#include "plugins/plugin_operation.hpp"
#include "runtime/calibrate/calibration.hpp"

namespace shunt {

bool has_rate_for(const DeviceProfile& profile, const Operation& operation);

/// Times a running device on the samples of each operation that it may run and `profile` has no rate for.
/// The CPU may run all of them, and another device those of its own plugin.
void measure_operations(Device& device, const std::deque<PluginOperation>& operations, const Effort& effort,
                        DeviceProfile& profile);

}  // namespace shunt
