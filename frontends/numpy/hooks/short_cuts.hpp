// Faster ways to the bits of NumPy's slowest everyday loops.
#pragma once

#include "frontends/numpy/hooks/loops.hpp"

namespace shunt::numpy {

/// A loop that computes the easy elements of `x ** 3` or `x % length` itself, and gives the others to
/// NumPy's. It is NumPy's own for any other ufunc. The second operand must be one number.
const Loop* with_short_cuts(std::string_view ufunc, const Loop& numpys);

}  // namespace shunt::numpy
