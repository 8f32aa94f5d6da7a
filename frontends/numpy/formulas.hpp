// NumPy's and SciPy's heavy functions in the runtime's.
#pragma once

#include <shunt/array.hpp>

#include "frontends/numpy/services.hpp"

namespace shunt::numpy {

struct LoweredFormula {
  Array result;
  /// If it has a true element, the result need not be NumPy's.
  std::optional<Array> doubts;
};

/// Throws an Error for arguments that the function refuses.
LoweredFormula lower(const Formula& formula, const std::vector<Array>& inputs);

}  // namespace shunt::numpy
