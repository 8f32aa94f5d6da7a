#pragma once

#include <memory>

#include "frontends/blas/protocol.hpp"
#include "runtime/device.hpp"

namespace shunt::blas {

/// A running device named `original`, whose one kernel is this routine. It has no rates until it has run.
std::unique_ptr<Device> make_original_device(const Original& original);

/// The floating-point exceptions that such devices have raised on this thread since the last call of this.
int take_raised_exceptions();

}  // namespace shunt::blas
