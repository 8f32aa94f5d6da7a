#include <fmt/core.h>

#include <cmath>
#include <shunt/error.hpp>
#include <shunt/fft.hpp>

#include "core/operations/fft.hpp"
#include "frontends/array/rearranging.hpp"

namespace shunt::fft {
namespace {

constexpr size_t most_axes_at_once = 3;

/// The axes that are transformed, and their whole lengths.
struct Grid {
  Grid(const char* name, const Array& x, const Shape& given, const Axes& named, bool is_a_half)
      : lengths(given) {
    std::vector<int64_t> all = ArrayAccess::axes(named, x);
    if (!ArrayAccess::names_any(named) && !given.empty() && given.size() < all.size())
      all.erase(all.begin(), all.end() - std::ssize(given));
    axis_set(name, all, x.shape(), x.shape().size());
    for (const int64_t axis : all) {
      axes.push_back(axis_index(name, axis, x.shape()));
      if (given.empty()) lengths.push_back(x.shape()[axes.back()]);
    }
    if (given.empty() && is_a_half && !axes.empty()) lengths.back() = 2 * (lengths.back() - 1);
    if (lengths.size() != axes.size() ||
        std::ranges::any_of(lengths, [](int64_t length) { return length < 1; })) {
      throw Error(
          fmt::format("{}: needs a length of at least 1 for each of {} axes of the shape {}, but has {}",
                      name, axes.size(), to_string(x.shape()), to_string(lengths)));
    }
    check_shape(name, lengths);
  }

  /// `x` cropped or padded to it.
  [[nodiscard]] Array fitted(const Array& x, bool is_a_half) const {
    std::vector<Index> kept(x.shape().size(), Slice{});
    std::vector<PadWidths::Pair> added(x.shape().size());
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t length = is_a_half && i + 1 == axes.size() ? (lengths[i] / 2) + 1 : lengths[i];
      kept[axes[i]] = Slice{0, length};
      added[axes[i]].second = std::max<int64_t>(0, length - x.shape()[axes[i]]);
    }
    return pad(x[kept], added);
  }

  [[nodiscard]] Array scaled(const Array& x, Norm norm, bool is_inverse) const {
    const auto points = static_cast<double>(element_count(lengths));
    if (norm == Norm::ortho) return x * (1 / std::sqrt(points));
    return (norm == Norm::backward) == is_inverse ? x * (1 / points) : x;
  }

  std::vector<size_t> axes;
  Shape lengths;
};

/// One call. `length` is that of the last axis, in whole.
Array in_one_call(const Array& x, const std::vector<size_t>& axes, char mode, int64_t length) {
  const AxesLast moved(x, axes);
  const Shape& shape = moved.array.shape();
  Shape whole(std::vector<int64_t>(shape.end() - std::ssize(axes), shape.end()));
  whole.insert(whole.begin(), x.size() / element_count(whole));
  whole.back() = length;
  Shape result = shape;
  result.back() = mode == 'R' ? (length / 2) + 1 : length;
  check_shape("fft", result);
  if (x.size() == 0)
    return moved.restored(zeros(result, mode == 'C' ? real_type_of(x.dtype()) : complex_type_of(x.dtype())));
  return moved.restored(wrap({expression::fft(unwrap(moved.array), whole, mode).node, result}));
}

std::vector<size_t> longer_than_one(const Array& x, std::vector<size_t> axes) {
  std::erase_if(axes, [&](size_t axis) { return x.shape()[axis] == 1; });
  std::ranges::sort(axes);
  return axes;
}

std::vector<size_t> take_last(std::vector<size_t>& axes, size_t most) {
  const std::vector<size_t> last(axes.end() - static_cast<ptrdiff_t>(std::min(most, axes.size())),
                                 axes.end());
  axes.resize(axes.size() - last.size());
  return last;
}

Array of_complex(const Array& x, const std::vector<size_t>& axes, char mode) {
  Array result = astype(x, complex_type_of(x.dtype()));
  for (std::vector<size_t> left = longer_than_one(x, axes); !left.empty();) {
    const std::vector<size_t> next = take_last(left, most_axes_at_once);
    result = in_one_call(result, next, mode, x.shape()[next.back()]);
  }
  return result;
}

Array transform(const char* name, const Array& x, const Shape& lengths, const Axes& axes, Norm norm,
                char mode) {
  const Grid grid(name, x, lengths, axes, mode == 'C');
  if (mode == 'R') require_real(name, x.dtype());
  const Array given = grid.fitted(x, mode == 'C');
  if (mode == 'F' || mode == 'B') return grid.scaled(of_complex(given, grid.axes, mode), norm, mode == 'B');
  if (grid.axes.empty())
    throw Error(fmt::format("{}: needs an axis, but the shape is {}", name, to_string(x.shape())));
  const int64_t length = grid.lengths.back();
  if (length == 1) {
    return grid.scaled(
        mode == 'R' ? of_complex(given, grid.axes, 'F') : real(of_complex(given, grid.axes, 'B')), norm,
        mode == 'C');
  }

  std::vector<size_t> others = longer_than_one(given, {grid.axes.begin(), grid.axes.end() - 1});
  // cuFFT takes the other axes of this kind for one member of the batch at a time.
  constexpr int64_t largest_batch = 8;
  const int64_t batch =
      given.size() / (element_count(grid.lengths) / length) / given.shape()[grid.axes.back()];
  std::vector<size_t> together =
      take_last(others, mode == 'C' && batch > largest_batch ? 0 : most_axes_at_once - 1);
  together.push_back(grid.axes.back());
  if (mode == 'C')
    return grid.scaled(in_one_call(of_complex(given, others, 'B'), together, 'C', length), norm, true);
  const Array reals = astype(given, real_type_of(complex_type_of(x.dtype())));
  return grid.scaled(of_complex(in_one_call(reals, together, 'R', length), others, 'F'), norm, false);
}

Shape one_length(std::optional<int64_t> n) { return n ? Shape{*n} : Shape{}; }

Norm opposite_of(Norm norm) {
  if (norm == Norm::ortho) return norm;
  return norm == Norm::forward ? Norm::backward : Norm::forward;
}

Array frequencies(const char* name, const Array& cycles, int64_t n, double spacing, DType dtype) {
  if (n < 1) throw Error(fmt::format("{}: needs at least 1 sample, but got {}", name, n));
  if (!is_floating(dtype)) {
    throw Error(fmt::format("{}: needs a floating-point type, but got {}", name, name_of(dtype)),
                Error::Kind::type);
  }
  return astype(cycles * (1 / (static_cast<double>(n) * spacing)), dtype);
}

Array rolled_by_half(const char* name, const Array& x, const Axes& axes, int64_t direction) {
  const std::vector<int64_t> named = ArrayAccess::axes(axes, x);
  Shape shifts;
  for (const int64_t axis : named)
    shifts.push_back(direction * (x.shape()[axis_index(name, axis, x.shape())] / 2));
  return named.empty() ? x : roll(x, shifts, named);
}

}  // namespace

Array fftn(const Array& x, const Shape& lengths, const Axes& axes, Norm norm) {
  return transform("fftn", x, lengths, axes, norm, 'F');
}
Array ifftn(const Array& x, const Shape& lengths, const Axes& axes, Norm norm) {
  return transform("ifftn", x, lengths, axes, norm, 'B');
}
Array rfftn(const Array& x, const Shape& lengths, const Axes& axes, Norm norm) {
  return transform("rfftn", x, lengths, axes, norm, 'R');
}
Array irfftn(const Array& x, const Shape& lengths, const Axes& axes, Norm norm) {
  return transform("irfftn", x, lengths, axes, norm, 'C');
}

Array fft(const Array& x, std::optional<int64_t> n, int64_t axis, Norm norm) {
  return transform("fft", x, one_length(n), axis, norm, 'F');
}
Array ifft(const Array& x, std::optional<int64_t> n, int64_t axis, Norm norm) {
  return transform("ifft", x, one_length(n), axis, norm, 'B');
}
Array rfft(const Array& x, std::optional<int64_t> n, int64_t axis, Norm norm) {
  return transform("rfft", x, one_length(n), axis, norm, 'R');
}
Array irfft(const Array& x, std::optional<int64_t> n, int64_t axis, Norm norm) {
  return transform("irfft", x, one_length(n), axis, norm, 'C');
}
Array hfft(const Array& x, std::optional<int64_t> n, int64_t axis, Norm norm) {
  return transform("hfft", conj(x), one_length(n), axis, opposite_of(norm), 'C');
}
Array ihfft(const Array& x, std::optional<int64_t> n, int64_t axis, Norm norm) {
  return conj(transform("ihfft", x, one_length(n), axis, opposite_of(norm), 'R'));
}

Array fftfreq(int64_t n, double spacing, DType dtype) {
  const Array index = arange(n);
  return frequencies("fftfreq", where(index < n - (n / 2), index, index - n), n, spacing, dtype);
}
Array rfftfreq(int64_t n, double spacing, DType dtype) {
  return frequencies("rfftfreq", arange((n / 2) + 1), n, spacing, dtype);
}

Array fftshift(const Array& x, const Axes& axes) { return rolled_by_half("fftshift", x, axes, 1); }
Array ifftshift(const Array& x, const Axes& axes) { return rolled_by_half("ifftshift", x, axes, -1); }

}  // namespace shunt::fft
