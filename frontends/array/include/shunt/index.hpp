#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

namespace shunt {

/// Python's `start:stop:step`. Negative bounds count from the end, and bounds past an end stop there.
struct Slice {
  std::optional<int64_t> start = std::nullopt;
  std::optional<int64_t> stop = std::nullopt;
  int64_t step = 1;
};

/// Adds an axis of extent 1.
inline constexpr struct NewAxis {
} newaxis;

/// Stands for every axis that the other indices leave out.
inline constexpr struct Ellipsis {
} ellipsis;

/// What stands between two commas in NumPy's brackets. An integer picks one position and drops its axis.
struct Index {
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Index(T position) : value(static_cast<int64_t>(position)) {}
  Index(Slice slice) : value(slice) {}
  Index(NewAxis added) : value(added) {}
  Index(Ellipsis rest) : value(rest) {}

  std::variant<int64_t, Slice, NewAxis, Ellipsis> value;
};

/// Axes that are left over at the end are taken whole.
class Indices : public std::vector<Index> {
 public:
  Indices(std::initializer_list<Index> indices) : std::vector<Index>(indices) {}
  Indices(std::vector<Index> indices) : std::vector<Index>(std::move(indices)) {}
  template <std::convertible_to<Index> T>
  Indices(T only) : std::vector<Index>(1, only) {}
};

}  // namespace shunt
