#pragma once

#include <functional>
#include <shunt/routines.hpp>

namespace shunt::source {

/// Gives `run` a trmm or trsm as a sequence of such calls on diagonal blocks of at most `largest_order`, with
/// products between them. A library's own often reaches only a third of the rate of its product.
void split_triangular(const plugin::Level3& routine, int64_t largest_order,
                      const std::function<void(const plugin::Level3&)>& run);

}  // namespace shunt::source
