#pragma once

#include <shunt/arguments.hpp>

namespace shunt {

/// `prod`, which no backend has for complex numbers.
Array product_of_complex(const Array& x, const Axes& axis, bool keepdims);

}  // namespace shunt
