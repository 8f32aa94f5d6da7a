// fft and csr_product.
#include <algorithm>
#include <numbers>

#include "plugins/conformance/cases.hpp"
#include "plugins/conformance/total.hpp"

namespace shunt::conformance {
namespace {

/// By the definition, along the axis whose elements lie `stride` apart.
void transform_along(std::vector<Complex>& values, int64_t length, int64_t stride, double direction) {
  std::vector<Complex> roots(length);
  for (int64_t k = 0; k < length; ++k)
    roots[k] = std::polar(1.0L, direction * 2 * std::numbers::pi_v<long double> * k / length);
  const std::vector<Complex> before = values;
  for (int64_t index = 0; index < std::ssize(values); ++index) {
    const int64_t k = index / stride % length;
    std::complex<long double> sum = 0;
    for (int64_t j = 0; j < length; ++j) sum += before[index + ((j - k) * stride)] * roots[j * k % length];
    values[index] = sum;
  }
}

void verify_fft(const Call& call, Judge& judge) {
  const char mode = call.modes[0];
  const Operand& x = mode == 'C' ? call.outputs[1] : call.inputs[0];
  const Operand& y = call.outputs[0];
  const shunt_tensor& whole = mode == 'R' ? x.tensor : y.tensor;
  const int last = whole.rank - 1;
  const int64_t length = whole.shape[last];
  std::vector<Complex> values(whole.shape[0] * whole.strides[0]);
  for (int64_t index = 0; index < x.count(); ++index) {
    const int64_t column = index % x.extent(last);
    // In the real part of the result, an element and its missing conjugate count the same.
    const double weight = mode == 'C' && column > 0 && 2 * column < length ? 2 : 1;
    values[(index / x.extent(last) * length) + column] = weight * x.before.number(x.place_of(index));
  }
  for (int axis = 1; axis <= last; ++axis)
    transform_along(values, whole.shape[axis], whole.strides[axis], mode == 'F' || mode == 'R' ? -1 : 1);
  const double size = std::abs(std::ranges::max(values, {}, [](Complex each) { return std::abs(each); }));
  for (int64_t index = 0; index < y.count(); ++index) {
    const Complex expected = values[(index / y.extent(last) * length) + (index % y.extent(last))];
    judge.compare(y, y.place_of(index), mode == 'C' ? expected.real() : expected, epsilons_of_a_sum, size);
  }
}

// The batch is k long.
Trial fft(const Setup& setup, DType dtype, char mode, int axes) {
  const auto [m, n, k] = setup.sizes;
  Axes whole{k, n};
  if (axes > 1) whole.insert(whole.begin() + 1, m);
  if (axes > 2) whole.insert(whole.begin() + 1, 3);
  Axes half = whole;
  half.back() = (n / 2) + 1;
  Call call(SHUNT_OPERATION_FFT, setup);
  call.modes = {mode};
  if (mode == 'C') {
    call.add(Role::output, dtype, whole, Order::contiguous);
    call.add(Role::output, complex_type_of(dtype), half, Order::contiguous).fill(call.dice);
  } else {
    call.add(Role::input, mode == 'R' ? dtype : complex_type_of(dtype), whole, Order::contiguous)
        .fill(call.dice);
    call.add(Role::output, complex_type_of(dtype), mode == 'R' ? half : whole, Order::contiguous);
  }
  return {std::move(call), verify_fft};
}

void verify_csr_product(const Call& call, Judge& judge) {
  const auto element = [&](size_t input, int64_t i, int64_t j = 0) {
    return call.inputs[input].before.scalar(call.inputs[input].place(i, j));
  };
  const Operand& y = call.outputs[0];
  for (int64_t row = 0; row < y.extent(0); ++row) {
    for (int64_t side = 0; side < y.extent(1); ++side) {
      Total total(y.dtype());
      for (int64_t at = element(0, row).integer; at < element(0, row + 1).integer; ++at)
        total.add({.real = element(2, at).real * element(3, element(1, at).integer, side).real});
      total.judge_by_it(y, y.place(row, side), judge);
    }
  }
}

// m x n, with k right-hand sides. The first row is long, and some are empty.
Trial csr_product(const Setup& setup, DType dtype, DType index_type) {
  const auto [m, n, k] = setup.sizes;
  Call call(SHUNT_OPERATION_CSR_PRODUCT, setup);
  call.modes = std::to_string(bytes_of(index_type));
  Operand& starts = call.add(Role::input, index_type, {m + 1}, Order::contiguous);
  int64_t entries = 0;
  for (int64_t row = 0; row <= m; ++row) {
    starts.before.set_scalar(starts.place(row), {.integer = entries});
    if (row < m) entries += row == 0 ? n : call.dice.below(std::min<int64_t>(n, 9));
  }
  Operand& columns = call.add(Role::input, index_type, {entries}, Order::contiguous);
  for (int64_t at = 0; at < entries; ++at)
    columns.before.set_scalar(columns.place(at), {.integer = call.dice.below(n)});
  call.add(Role::input, dtype, {entries}, Order::contiguous).fill(call.dice);
  call.add(Role::input, dtype, {n, k}, Order::contiguous).fill(call.dice);
  call.add(Role::output, dtype, {m, k}, Order::contiguous);
  return {std::move(call), verify_csr_product};
}

}  // namespace

void add_transform_cases(Computations& cases) {
  // A power of two, a prime, and small factors.
  constexpr std::array<Sizes, 3> by_axes{{{1, 256, 5}, {6, 67, 2}, {17, 30, 2}}};
  for (const DType dtype : {float32, float64}) {
    for (const char mode : {'F', 'B', 'R', 'C'}) {
      for (int axes = 1; axes <= 3; ++axes) {
        cases.push_back({SHUNT_OPERATION_FFT, dtype, std::string{mode} + " over " + std::to_string(axes),
                         by_axes.at(axes - 1), Layout::flush,
                         [=](const Setup& setup) { return fft(setup, dtype, mode, axes); },
                         mode == 'F' && axes == 1 ? Depth::first_type : Depth::full});
      }
    }
    for (const DType index_type : {int32, int64}) {
      for (const Sizes& sizes : {Sizes{301, 1003, 1}, Sizes{37, 29, 7}, Sizes{2, 3, 1}}) {
        cases.push_back({SHUNT_OPERATION_CSR_PRODUCT, dtype, name_of(index_type), sizes, Layout::flush,
                         [=](const Setup& setup) { return csr_product(setup, dtype, index_type); },
                         index_type == int32 && sizes.m == 301 ? Depth::first_type : Depth::full});
      }
    }
  }
}

}  // namespace shunt::conformance
