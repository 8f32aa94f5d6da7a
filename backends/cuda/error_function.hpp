#pragma once

#include <string>

namespace shunt::cuda {

/// Source that replaces CUDA's `erf` in float64, with less than half of its arithmetic.
const std::string& error_function();

}  // namespace shunt::cuda
