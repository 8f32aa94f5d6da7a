#pragma once

#include "plugins/process/channel.hpp"

namespace shunt {

/// The first thing that a device process does. From then on it ends with its program, and tells that of a
/// crash. Throws an Error if no program has started it.
Channel& attach_to_program();

}  // namespace shunt
