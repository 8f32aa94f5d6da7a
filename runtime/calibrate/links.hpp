#pragma once

#include <shunt/runtime.hpp>

#include "runtime/calibrate/calibration.hpp"
#include "runtime/inventory/inventory.hpp"

/// How the devices are joined to each other and to the host.
namespace shunt {

/// Times peer copies into `to`, whose profile gets the figures. Both are running. It does nothing if there is
/// no peer access.
void measure_peer_link(Device& from, Device& to, const Effort& effort);

/// Each ordered pair, with what has been measured of it. The drivers have started.
std::vector<DeviceLink> links_between(const std::vector<Device*>& devices);

}  // namespace shunt
