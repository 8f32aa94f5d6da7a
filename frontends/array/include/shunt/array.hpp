#pragma once

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <shunt/dtype.hpp>
#include <shunt/explanation.hpp>
#include <shunt/index.hpp>
#include <shunt/shape.hpp>
#include <span>
#include <vector>

namespace shunt {

struct Expression;
class Array;
class Traced;

namespace detail {

SHUNT_API Traced read_at(const Array& table, const Traced& index);

template <class Value>
void refuse_assignment() {
  static_assert(sizeof(Value) == 0,
                "shunt: this assigns to a temporary Array, and would change nothing. For x[indices] = value, "
                "write x = update(x, indices, value)");
}

template <class Range>
concept Destination = std::ranges::contiguous_range<Range> &&
                      Element<std::remove_reference_t<std::ranges::range_reference_t<Range>>>;

}  // namespace detail

/// An immutable, row-major array. Functions of arrays only record what to compute; it runs when a result is
/// read or passed to `eval`. Copies are cheap, and any thread may use one.
class SHUNT_API Array {
 public:
  /// Holds nothing. Any use but assignment throws.
  Array() = default;
  Array(const Array&) = default;
  Array(Array&&) = default;
  ~Array() = default;

  Array& operator=(const Array&) & = default;
  Array& operator=(Array&&) & = default;
  /// `x[0] = 1` does not compile, and the message names `update`.
  template <class Value = Array>
  void operator=(const Value& /*value*/) const&& {
    detail::refuse_assignment<Value>();
  }
  template <class Value>
  void operator=(std::initializer_list<Value> /*values*/) const&& {
    detail::refuse_assignment<Value>();
  }

  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] int64_t ndim() const { return static_cast<int64_t>(shape().size()); }
  [[nodiscard]] int64_t size() const;

  /// As in NumPy: `x[2]`, `x[Slice{1, -1}]`, `x[{ellipsis, Slice{.step = -1}, newaxis}]`. It copies nothing.
  Array operator[](const Indices& indices) const;
  /// `take` along the first axis, or the elements where a mask of the leading axes is true.
  Array operator[](const Array& indices) const;
  /// In the lambda of a `map`: `x[i]`, or `x[i][j]` for two axes. An index below 0 is out of range.
  template <std::derived_from<Traced> T>
  auto operator[](const T& index) const {
    return detail::read_at(*this, index);
  }

  // In each of the reads, `T` must be the array's own type. The array keeps the value that was read. A
  // temporary need not, which can save a copy, and one that is read through `std::move` then holds nothing.

  template <Element T>
  [[nodiscard]] std::vector<T> to_vector() const& {
    return Array(*this).to_vector<T>();
  }
  template <Element T>
  [[nodiscard]] std::vector<T> to_vector() && {
    check_read("to_vector", dtype_of<T>(), static_cast<size_t>(size()));
    check_room("to_vector");
    if constexpr (std::same_as<T, bool>) {
      std::vector<unsigned char> bytes(static_cast<size_t>(size()));
      read_and_release(bytes.data());
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<T> values;
      values.reserve(static_cast<size_t>(size()));
      back_with_pages(values.data(), values.capacity() * sizeof(T));
      values.resize(static_cast<size_t>(size()));
      read_and_release(values.data());
      return values;
    }
  }

  /// The only element.
  template <Element T>
  [[nodiscard]] T item() const {
    check_read("item", dtype_of<T>(), 1);
    T value{};
    read(&value);
    return value;
  }

  /// `destination` is a span, vector or array with exactly `size()` elements. Arrays that borrow it, and
  /// those made from them, keep their values.
  template <detail::Destination Range>
  void copy_to(Range&& destination) const& {
    Array(*this).copy_to(destination);
  }
  template <detail::Destination Range>
  void copy_to(Range&& destination) && {
    check_read("copy_to", dtype_of<std::ranges::range_value_t<Range>>(), std::ranges::size(destination));
    read_and_release(std::ranges::data(destination));
  }

 private:
  friend struct ArrayAccess;

  void check_read(const char* function, DType asked, size_t count) const;
  void check_room(const char* function) const;
  /// On all cores. One would take longer over new memory than a device does over its contents.
  static void back_with_pages(void* memory, size_t bytes);
  void read(void* destination) const;
  void read_and_release(void* destination);

  std::shared_ptr<const Expression> expression_;
};

/// A C++ number beside an array. It takes the array's type if it is of the same kind or a lower one
/// (bool, then integer, floating-point and complex).
class Scalar {
 public:
  template <class T>
    requires std::is_arithmetic_v<T>
  Scalar(T value) {
    if constexpr (std::floating_point<T>) {
      own_type_ = sizeof(T) == 4 ? float32 : float64;
      value_.real = static_cast<double>(value);
    } else {
      constexpr DType integer_type = sizeof(T) + (std::unsigned_integral<T> ? 1 : 0) <= 4 ? int32 : int64;
      own_type_ = std::same_as<T, bool> ? boolean : integer_type;
      value_.integer = static_cast<int64_t>(value);
      beyond_int64_ = std::unsigned_integral<T> && value_.integer < 0;
    }
  }
  template <DType Type>
  Scalar(ShortFloat<Type> value) : own_type_(Type), value_{.real = value} {}
  template <std::floating_point T>
  Scalar(std::complex<T> value)
      : own_type_(sizeof(T) == 4 ? complex64 : complex128),
        value_{.real = static_cast<double>(value.real())},
        imaginary_(static_cast<double>(value.imag())) {}

 private:
  friend struct ArrayAccess;

  DType own_type_;
  shunt_scalar value_{};
  double imaginary_ = 0;
  bool beyond_int64_ = false;
};

namespace detail {

SHUNT_API Array copy_array(DType dtype, const void* data, size_t count, const Shape& shape);
SHUNT_API Array borrow_array(DType dtype, const void* data, size_t count, const Shape& shape);

template <class Range>
concept ElementRange = std::ranges::sized_range<Range> && Element<std::ranges::range_value_t<Range>>;

}  // namespace detail

/// Copies the elements. The shape must have as many.
template <detail::ElementRange Range>
Array asarray(const Range& values, const Shape& shape) {
  using T = std::ranges::range_value_t<Range>;
  const size_t count = std::ranges::size(values);
  if constexpr (std::ranges::contiguous_range<const Range>) {
    return detail::copy_array(dtype_of<T>(), std::ranges::data(values), count, shape);
  } else {
    const auto gathered = std::make_unique<T[]>(count);
    std::ranges::copy(values, gathered.get());
    return detail::copy_array(dtype_of<T>(), gathered.get(), count, shape);
  }
}

template <detail::ElementRange Range>
Array asarray(const Range& values) {
  return asarray(values, Shape(std::ranges::size(values)));
}

template <Element T>
Array asarray(std::initializer_list<T> values, const Shape& shape) {
  return detail::copy_array(dtype_of<T>(), values.begin(), values.size(), shape);
}

template <Element T>
Array asarray(std::initializer_list<T> values) {
  return asarray(values, Shape(values.size()));
}

/// A matrix, row by row.
template <Element T, size_t Rows, size_t Columns>
Array asarray(const T (&values)[Rows][Columns]) {
  return detail::copy_array(dtype_of<T>(), &values, Rows * Columns, {Rows, Columns});
}

/// With no axes.
template <Element T>
Array asarray(T value) {
  return detail::copy_array(dtype_of<T>(), &value, 1, {});
}

/// Copies nothing. An array that has been read or evaluated no longer depends on the memory. While this
/// array, or one made from it, has not been and is still to be used, the memory must stay alive, and only
/// `copy_to` may change it. Borrow it again to see a change.
template <detail::ElementRange Range>
  requires std::ranges::contiguous_range<Range> && std::ranges::borrowed_range<Range>
Array borrow(Range&& values, const Shape& shape) {
  return detail::borrow_array(dtype_of<std::ranges::range_value_t<Range>>(), std::ranges::data(values),
                              std::ranges::size(values), shape);
}

template <detail::ElementRange Range>
  requires std::ranges::contiguous_range<Range> && std::ranges::borrowed_range<Range>
Array borrow(Range&& values) {
  return borrow(values, Shape(std::ranges::size(values)));
}

/// Has the type of the C++ value, and takes no memory.
SHUNT_API Array full(const Shape& shape, Scalar value);
SHUNT_API Array full(const Shape& shape, Scalar value, DType dtype);

/// How the array would be computed and read now. It runs nothing.
SHUNT_API Explanation explain(const Array& array);

/// Computes the arrays and waits for that. Each stays on the device that computed it, and no longer
/// depends on borrowed memory. So one that is only a borrow, or a view of one, is copied.
SHUNT_API void eval(std::span<const Array> arrays);

template <std::same_as<Array>... More>
void eval(const Array& first, const More&... more) {
  const Array all[] = {first, more...};
  eval(std::span<const Array>(all));
}

/// Begins to compute the arrays, and returns. This thread's next read or `eval` waits for that, and a read of
/// one of them throws any error. Borrowed memory that they need is copied first.
SHUNT_API void async_eval(std::span<const Array> arrays);

template <std::same_as<Array>... More>
void async_eval(const Array& first, const More&... more) {
  const Array all[] = {first, more...};
  async_eval(std::span<const Array>(all));
}

}  // namespace shunt
