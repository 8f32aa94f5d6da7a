#pragma once

#include <optional>
#include <shunt/array.hpp>
#include <variant>

namespace shunt {

/// An array or a C++ number.
class Argument {
 public:
  Argument(const Array& array) : value_(array) {}
  template <std::convertible_to<Scalar> T>
  Argument(T number) : value_(Scalar(number)) {}

 private:
  friend struct ArrayAccess;
  std::variant<Array, Scalar> value_;
};

/// No axis named means all of them. `1` and `{0, -1}` both work; negative axes count from the end.
class Axes {
 public:
  Axes() = default;
  Axes(std::nullopt_t /*all*/) {}
  Axes(std::vector<int64_t> axes) : axes_(std::move(axes)) {}
  template <std::integral First, std::integral... Rest>
    requires(!std::same_as<First, bool>)
  Axes(First first, Rest... rest) : axes_(Shape(first, rest...)) {}

 private:
  friend struct ArrayAccess;
  std::optional<std::vector<int64_t>> axes_;
};

}  // namespace shunt
