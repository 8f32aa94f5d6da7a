// Arrays computed one element at a time, with no code of the library's.
#pragma once

#include <functional>
#include <shunt/array.hpp>

namespace shunt::test {

/// It holds every value of every type exactly.
using Number = long double;
using Position = std::vector<int64_t>;

/// As astype would.
Number convert(Number value, DType from, DType to);

struct Naive {
  Naive(DType its_type, Shape its_shape, const std::function<Number(const Position&)>& element);

  /// With broadcasting.
  [[nodiscard]] Number at(const Position& position) const;
  [[nodiscard]] size_t flat(const Position& position) const;
  /// The elements along an axis, through this position.
  [[nodiscard]] std::vector<Number> line(Position position, size_t axis) const;

  DType dtype;
  Shape shape;
  std::vector<Number> values;
};

void for_each_position(const Shape& shape, const std::function<void(const Position&)>& visit);

}  // namespace shunt::test
