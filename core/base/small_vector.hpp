#pragma once

// GCC cannot tell that a move from the inline storage stays within it.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wstringop-overread"
#endif
#include <boost/container/small_vector.hpp>
#pragma GCC diagnostic pop

namespace shunt {

/// A vector that allocates only beyond `Usual` elements. Allocating is most of what a small graph costs.
template <class T, size_t Usual>
using SmallVector = boost::container::small_vector<T, Usual>;

}  // namespace shunt
