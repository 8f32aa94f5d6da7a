#pragma once

#include "core/kernel/kernel.hpp"

namespace shunt {

/// An elementwise kernel with one output, changed to write that as an array of this shape and these strides.
/// Nothing if its axes cannot be split so.
std::optional<Kernel> with_strided_output(const Kernel& kernel, const Shape& shape, const Strides& strides);

}  // namespace shunt
