#pragma once

#include <concepts>
#include <cstdint>
#include <shunt/export.hpp>
#include <string>
#include <utility>
#include <vector>

namespace shunt {

/// The extents of an array, outermost first. `{rows, cols}` works with integers of any type.
class Shape : public std::vector<int64_t> {
 public:
  Shape() = default;
  Shape(std::vector<int64_t> extents) : std::vector<int64_t>(std::move(extents)) {}
  template <std::integral First, std::integral... Rest>
  Shape(First first, Rest... rest)
      : std::vector<int64_t>{static_cast<int64_t>(first), static_cast<int64_t>(rest)...} {}
};

/// As Python prints it: "(3, 4)", "(5,)", "()".
SHUNT_API std::string to_string(const Shape& shape);

}  // namespace shunt
