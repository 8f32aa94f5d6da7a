#include "frontends/python/array_object.hpp"
#include "frontends/python/module.hpp"

namespace shunt::python {
namespace {

using Arrays = std::vector<Array>;
using Tolerance = const std::optional<Argument>&;
using Weights = const std::optional<Array>&;
using Widths = const std::vector<PadWidths::Pair>&;

// clang-format off
#define SHUNT_ADD(name) module.add(#name, name);
#define SHUNT_ONE(name) module.add(#name, static_cast<Array (*)(const Array&)>(name));
#define SHUNT_TWO(name) module.add(#name, +[](PyObject* x, PyObject* y) { const auto [a, b] = operands_in(x, y); return name(a, b); });

void add_elementwise(Module& module) {
  SHUNT_ONE(abs) SHUNT_ONE(acos) SHUNT_ONE(acosh) SHUNT_ONE(angle) SHUNT_ONE(asin) SHUNT_ONE(asinh) SHUNT_ONE(atan)
  SHUNT_ONE(atanh) SHUNT_ONE(bitwise_invert) SHUNT_ONE(ceil) SHUNT_ONE(conj) SHUNT_ONE(cos) SHUNT_ONE(cosh) SHUNT_ONE(erf)
  SHUNT_ONE(erfc) SHUNT_ONE(exp) SHUNT_ONE(expm1) SHUNT_ONE(floor) SHUNT_ONE(imag) SHUNT_ONE(isfinite) SHUNT_ONE(isinf)
  SHUNT_ONE(isnan) SHUNT_ONE(lgamma) SHUNT_ONE(log) SHUNT_ONE(log10) SHUNT_ONE(log1p) SHUNT_ONE(log2) SHUNT_ONE(logical_not)
  SHUNT_ONE(negative) SHUNT_ONE(positive) SHUNT_ONE(real) SHUNT_ONE(reciprocal) SHUNT_ONE(round) SHUNT_ONE(rsqrt)
  SHUNT_ONE(sign) SHUNT_ONE(signbit) SHUNT_ONE(sin) SHUNT_ONE(sinh) SHUNT_ONE(sqrt) SHUNT_ONE(square) SHUNT_ONE(tan)
  SHUNT_ONE(tanh) SHUNT_ONE(tgamma) SHUNT_ONE(trunc)
  SHUNT_TWO(add) SHUNT_TWO(atan2) SHUNT_TWO(bitwise_and) SHUNT_TWO(bitwise_left_shift) SHUNT_TWO(bitwise_or)
  SHUNT_TWO(bitwise_right_shift) SHUNT_TWO(bitwise_xor) SHUNT_TWO(copysign) SHUNT_TWO(divide) SHUNT_TWO(equal)
  SHUNT_TWO(floor_divide) SHUNT_TWO(fmod) SHUNT_TWO(greater) SHUNT_TWO(greater_equal) SHUNT_TWO(hypot) SHUNT_TWO(less)
  SHUNT_TWO(less_equal) SHUNT_TWO(logaddexp) SHUNT_TWO(logical_and) SHUNT_TWO(logical_or) SHUNT_TWO(logical_xor)
  SHUNT_TWO(make_complex) SHUNT_TWO(maximum) SHUNT_TWO(minimum) SHUNT_TWO(multiply) SHUNT_TWO(nextafter) SHUNT_TWO(not_equal)
  SHUNT_TWO(pow) SHUNT_TWO(remainder) SHUNT_TWO(subtract)
  SHUNT_ADD(astype) SHUNT_ADD(fma) SHUNT_ADD(result_type)
  module.add("where", +[](const Array& condition, PyObject* x, PyObject* y) { const auto [a, b] = operands_in(x, y); return where(condition, a, b); });
  module.add("clip", +[](PyObject* x, PyObject* low, PyObject* high) {
    const auto bound = [&](PyObject* given) { return given == Py_None ? std::nullopt : std::optional(operands_in(x, given).second); };
    return clip(array_in(x), bound(low), bound(high));
  });
}

void add_as_they_are(Module& module) {
  using namespace fft;
  using namespace linalg;
  SHUNT_ADD(linspace) SHUNT_ADD(meshgrid) SHUNT_ADD(tril) SHUNT_ADD(triu)
  SHUNT_ADD(broadcast_to) SHUNT_ADD(concat) SHUNT_ADD(stack) SHUNT_ADD(tile) SHUNT_ADD(roll) SHUNT_ADD(squeeze)
  SHUNT_ADD(take) SHUNT_ADD(take_along_axis) SHUNT_ADD(take_at) SHUNT_ADD(scatter_add)
  SHUNT_ADD(sum) SHUNT_ADD(prod) SHUNT_ADD(mean) SHUNT_ADD(min) SHUNT_ADD(max) SHUNT_ADD(argmin) SHUNT_ADD(argmax) SHUNT_ADD(any)
  SHUNT_ADD(all) SHUNT_ADD(count_nonzero) SHUNT_ADD(cumulative_sum) SHUNT_ADD(cumulative_prod) SHUNT_ADD(diff) SHUNT_ADD(softmax)
  SHUNT_ADD(sort) SHUNT_ADD(argsort) SHUNT_ADD(searchsorted) SHUNT_ADD(interp) SHUNT_ADD(correlate) SHUNT_ADD(cdist) SHUNT_ADD(pdist)
  SHUNT_ADD(fftn) SHUNT_ADD(ifftn) SHUNT_ADD(rfftn) SHUNT_ADD(irfftn) SHUNT_ADD(ifft) SHUNT_ADD(rfft) SHUNT_ADD(irfft) SHUNT_ADD(hfft)
  SHUNT_ADD(ihfft) SHUNT_ADD(fftfreq) SHUNT_ADD(rfftfreq) SHUNT_ADD(fftshift) SHUNT_ADD(ifftshift)
  SHUNT_ADD(matmul) SHUNT_ADD(vecdot) SHUNT_ADD(solve) SHUNT_ADD(solve_triangular) SHUNT_ADD(inv) SHUNT_ADD(cholesky) SHUNT_ADD(eigvalsh)
  SHUNT_ADD(det) SHUNT_ADD(svdvals) SHUNT_ADD(pinv) SHUNT_ADD(matrix_rank) SHUNT_ADD(matrix_power) SHUNT_ADD(diagonal)
  SHUNT_ADD(outer) SHUNT_ADD(cross) SHUNT_ADD(vector_norm)
  module.add("fft", fft::fft);
}
// clang-format on

#undef SHUNT_ADD
#undef SHUNT_ONE
#undef SHUNT_TWO

PyObject* checked_array(PyObject* object) {
  if (!is_an_array(object)) refuse("an array of shunt's", object);
  return object;
}

void add_one_of_several_forms(Module& module) {
  using Spread = Array (*)(const Array&, const Axes&, double, bool);
  using Range = Array (*)(Scalar, Scalar, Scalar, std::optional<DType>);
  module.add("var", static_cast<Spread>(var));
  module.add("std", static_cast<Spread>(shunt::std));
  module.add("arange", static_cast<Range>(arange));
  module.add("full", static_cast<Array (*)(const Shape&, Scalar, DType)>(full));
  module.add("eye", static_cast<Array (*)(int64_t, int64_t, int64_t, DType)>(eye));
  module.add("tensordot", static_cast<Array (*)(const Array&, const Array&, int64_t)>(tensordot));
  module.add(
      "tensordot_over",
      +[](const Array& x, const Array& y, const Shape& a, const Shape& b) { return tensordot(x, y, a, b); });
  module.add(
      "einsum",
      +[](const std::string& subscripts, const Arrays& operands) { return einsum(subscripts, operands); });
  module.add("pad", +[](const Array& x, Widths widths, Scalar value) { return pad(x, widths, value); });
  module.add(
      "pad_by_mode", +[](const Array& x, Widths widths, PadMode mode) { return pad(x, widths, mode); });
  module.add("matrix_norm", static_cast<Array (*)(const Array&, double, bool)>(linalg::matrix_norm));
  module.add("named_matrix_norm",
             static_cast<Array (*)(const Array&, linalg::MatrixNorm, bool)>(linalg::matrix_norm));
  module.add("copy", +[](const Array& x) { return x; });
  module.add(
      "reshape", +[](PyObject* x, const Shape& shape, bool may_copy) {
        return reshaped(checked_array(x), shape, may_copy);
      });
  module.add(
      "permute_dims", +[](PyObject* x, const Shape& axes) { return permuted(checked_array(x), axes); });
  module.add(
      "decode_attention",
      +[](const Array& q, const Argument& sinks, const std::optional<Array>& window, const Argument& start,
          const std::optional<Argument>& length, const std::optional<Array>& compressed,
          const std::optional<Argument>& compressed_length, const std::optional<Array>& mask) {
        return decode_attention(q, sinks, {window, start, length, compressed, compressed_length, mask});
      });
}

template <class Results>
Arrays both(const Results& results) {
  const auto& [first, second] = results;
  return {first, second};
}

template <class Results>
Arrays all_four(const Results& results) {
  const auto& [first, second, third, fourth] = results;
  return {first, second, third, fourth};
}

void add_with_several_results(Module& module) {
  module.add("topk", +[](const Array& x, int64_t k, int64_t axis) { return both(topk(x, k, axis)); });
  module.add("eigh", +[](const Array& x) { return both(linalg::eigh(x)); });
  module.add("slogdet", +[](const Array& x) { return both(linalg::slogdet(x)); });
  module.add("qr", +[](const Array& x, bool complete) { return both(linalg::qr(x, complete)); });
  module.add(
      "lstsq",
      +[](const Array& a, const Array& b, Tolerance rtol) { return all_four(linalg::lstsq(a, b, rtol)); });
  module.add(
      "svd", +[](const Array& x, bool is_full) {
        const auto [u, s, vh] = linalg::svd(x, is_full);
        return Arrays{u, s, vh};
      });
}

void add_those_that_look_at_data(Module& module) {
  module.add_waiting("nonzero", nonzero);
  module.add_waiting("repeat", repeat);
  module.add_waiting("bincount", bincount);
  module.add_waiting("take_at_masks", take_at);
  module.add(
      "update_at", +[](PyObject* x, const Arrays& indices, PyObject* value, bool waits) {
        return update_at(checked_array(x), indices, value, waits), std::monostate{};
      });
  module.add_waiting("unique_all", +[](const Array& x) { return all_four(unique_all(x)); });
  module.add_waiting("quantile",
                     static_cast<Array (*)(const Array&, const Array&, const Axes&, bool)>(quantile));
  module.add_waiting(
      "histogram", +[](const Array& x, int64_t bins, std::optional<std::pair<double, double>> range,
                       Weights weights) { return both(histogram(x, bins, range, weights)); });
  module.add_waiting(
      "histogram_between", +[](const Array& x, const Array& edges, Weights weights) {
        return both(histogram(x, edges, weights));
      });
}

/// A C++ object that Python holds, and hands back to the functions here.
template <class T>
Object boxed(const T& value) {
  const auto destroy = [](PyObject* box) {
    delete static_cast<T*>(PyCapsule_GetPointer(box, typeid(T).name()));
  };
  return owned(PyCapsule_New(new T(value), typeid(T).name(), destroy));
}

template <class T>
T& unboxed(PyObject* box) {
  void* value = PyCapsule_GetPointer(box, typeid(T).name());
  if (value == nullptr) throw Raised{};
  return *static_cast<T*>(value);
}

void add_objects(Module& module) {
  using random::Generator;
  using sparse::Csr;
  module.add(
      "csr", +[](const Array& values, const Array& columns, const Array& starts, const Shape& shape) {
        return boxed(result_of([=] { return Csr(values, columns, starts, shape); }));
      });
  module.add("csr_product", +[](PyObject* a, const Array& x) { return sparse::matmul(unboxed<Csr>(a), x); });
  module.add("generator", +[](int64_t seed) { return boxed(Generator(static_cast<uint64_t>(seed))); });
  module.add(
      "uniform", +[](PyObject* from, const Shape& shape, DType dtype) {
        return random::uniform(unboxed<Generator>(from), shape, dtype);
      });
  module.add(
      "normal", +[](PyObject* from, const Shape& shape, DType dtype) {
        return random::normal(unboxed<Generator>(from), shape, dtype);
      });
  module.add(
      "integers", +[](PyObject* from, int64_t low, int64_t high, const Shape& shape, DType dtype) {
        return random::integers(unboxed<Generator>(from), low, high, shape, dtype);
      });
}

}  // namespace

void add_array_functions(Module& module) {
  add_elementwise(module);
  add_as_they_are(module);
  add_one_of_several_forms(module);
  add_with_several_results(module);
  add_those_that_look_at_data(module);
  add_objects(module);
}

}  // namespace shunt::python
