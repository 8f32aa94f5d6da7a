#pragma once

#include <shunt/shape.hpp>
#include <string_view>

namespace shunt {

/// The Python dictionary that describes the data of a .npy file.
struct NpyHeader {
  std::string descr;
  bool fortran_order = false;
  Shape shape;
};

/// Throws an Error that says only what is wrong with the text.
NpyHeader parse_npy_header(std::string_view text);

}  // namespace shunt
