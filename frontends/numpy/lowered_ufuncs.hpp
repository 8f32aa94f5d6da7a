// NumPy's ufuncs in the runtime's functions.
#pragma once

#include <shunt/array.hpp>
#include <string_view>

namespace shunt::numpy {

struct LoweredUfunc {
  Array result;
  /// A bit for each input of which an infinity or a NaN always makes the result one too.
  unsigned propagating_inputs;
  bool may_raise_flags;
  /// Unless it is finite, it need not be what NumPy gives.
  bool needs_a_test = false;
};

/// It is real: 0 where `x` is finite, and NaN elsewhere.
Array trace_in(const Array& x);

/// Throws an Error if a device cannot match it.
LoweredUfunc lower_ufunc(std::string_view name, std::span<const Array> inputs, bool fuses_complex_products);

}  // namespace shunt::numpy
