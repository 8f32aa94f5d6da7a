// The four operations on real numbers, over a whole tile at once. They are rounded correctly, so any loop
// gives NumPy's bits and flags. NumPy's own would have to be called for each row.
#pragma once

#include <string_view>

#include "frontends/numpy/hooks/grid.hpp"

namespace shunt::numpy {

/// The output's columns have no gaps. It is the same as an input, or shares nothing with it.
using TileLoop = void (*)(const Block& block);

/// For inputs with these steps from column to column. Null unless each is 0 or an element's size.
TileLoop tile_loop_for(std::string_view ufunc, DType dtype, npy_intp left_step, npy_intp right_step);

}  // namespace shunt::numpy
