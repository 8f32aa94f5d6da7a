#pragma once

#include "frontends/numpy/services.hpp"
#include "runtime/place/candidates.hpp"

namespace shunt::numpy {

// See Services.
bool may_have_a_device();
bool offload(const Request& request, CoreLimit cores);

}  // namespace shunt::numpy
