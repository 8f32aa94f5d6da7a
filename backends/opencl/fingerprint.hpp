#pragma once

#include <string>

namespace shunt::opencl {

/// The installed drivers and the hardware that they may drive, found without loading any of them.
/// Throws if no driver is installed.
std::string installed_drivers();

}  // namespace shunt::opencl
