#pragma once

#include "frontends/blas/call.hpp"
#include "runtime/device/device.hpp"

namespace shunt::blas {

/// Times the original on growing corners of a call, in scratch memory and for a small share of its cost, and
/// adds what that predicts for the call to the device's performance history. A call that then stays with the
/// original reaches it whole, and gives the same bits as without shunt.
///
/// False unless two corners in a row agree on the rate. A threaded BLAS on a busy machine can wait many times
/// longer for a core than it computes, and a rate from such a timing would take all its work away.
bool sample_speed(const Original& original, const Call& call, Device& device);

}  // namespace shunt::blas
