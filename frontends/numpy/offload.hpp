#pragma once

#include <shunt/array.hpp>

#include "frontends/numpy/services.hpp"
#include "runtime/place/candidates.hpp"

namespace shunt::numpy {

// See Services.
bool may_have_a_device();
Offloaded offload(const Request& request, CoreLimit cores);
bool predicts();
std::shared_ptr<void> predict_call(const Request& request);

/// Predicts the arrays that `lower` gives, in a row of that name. Null if they cannot be predicted, or are
/// part of work that has been.
std::shared_ptr<void> predict_arrays(const char* row, bool results_to_host, int calls_ahead,
                                     FunctionRef<std::vector<Array>()> lower);

}  // namespace shunt::numpy
