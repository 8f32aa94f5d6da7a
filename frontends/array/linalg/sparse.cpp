#include <fmt/core.h>

#include <shunt/error.hpp>
#include <shunt/sparse.hpp>

#include "core/operations/csr_product.hpp"
#include "frontends/array/rearranging.hpp"
#include "runtime/evaluate/runtime.hpp"

namespace shunt::sparse {
namespace {

/// Neither a view, which each product would copy, nor borrowed, so that what has been checked cannot change.
Array stored(const Array& x) {
  const NodePtr& node = unwrap(x).node;
  Runtime::instance().arrays().evaluate({&node, 1});
  eval(x);
  return x;
}

Array as_indices(const char* what, const Array& x) {
  if (!is_integer(x.dtype())) {
    throw Error(fmt::format("Csr: the {} must be integers, but they are {}", what, name_of(x.dtype())),
                Error::Kind::type);
  }
  return stored(x.dtype() == int32 ? x : astype(x, int64));
}

void check_structure(const Array& columns, const Array& starts, const Shape& shape) {
  const auto number = [](const Array& x) { return astype(x, int64).item<int64_t>(); };
  if (number(starts[0]) != 0 || number(starts[-1]) != columns.size()) {
    throw Error(fmt::format("Csr: the starts must go from 0 to the {} entries, but go from {} to {}",
                            columns.size(), number(starts[0]), number(starts[-1])));
  }
  if (const Array falls = starts[Slice{1}] < starts[Slice{0, -1}]; any(falls).item<bool>()) {
    const int64_t row = number(argmax(falls));
    throw Error(fmt::format("Csr: row {} starts at {}, but ends at {}", row, number(starts[row]),
                            number(starts[row + 1])));
  }
  if (const Array is_outside = (columns < 0) | (astype(columns, int64) >= shape[1]);
      any(is_outside).item<bool>()) {
    const int64_t entry = number(argmax(is_outside));
    throw Error(fmt::format("Csr: entry {} has the column {}, which is out of range for the shape {}", entry,
                            number(columns[entry]), to_string(shape)),
                Error::Kind::index);
  }
}

/// `x` is a matrix of the values' type.
Array product_with(const Csr& a, const Array& values, const Array& x) {
  if (is_complex(x.dtype())) {
    const auto times = [&](const Array& left, const Array& right) { return product_with(a, left, right); };
    if (!is_complex(values.dtype())) return make_complex(times(values, real(x)), times(values, imag(x)));
    return make_complex(times(real(values), real(x)) - times(imag(values), imag(x)),
                        times(real(values), imag(x)) + times(imag(values), real(x)));
  }
  if (is_floating(x.dtype()))
    return wrap(expression::csr_product(unwrap(a.starts()), unwrap(a.columns()), unwrap(values), unwrap(x)));
  const Array rows = searchsorted(a.starts(), arange(values.size()), Side::right) - 1;
  return scatter_add(zeros({a.shape()[0], x.shape()[1]}, x.dtype()), rows,
                     expand_dims(values, 1) * take(x, a.columns(), 0), 0);
}

}  // namespace

Csr::Csr(const Array& values, const Array& columns, const Array& starts, Shape shape)
    : shape_(std::move(shape)) {
  if (shape_.size() != 2 || std::ranges::min(shape_) < 0)
    throw Error(fmt::format("Csr: {} is not the shape of a matrix", to_string(shape_)));
  if (values.ndim() != 1 || columns.shape() != values.shape() || starts.ndim() != 1 ||
      starts.size() - 1 != shape_[0]) {
    throw Error(fmt::format(
        "Csr: the shape {} needs as many columns as values, and one more start than rows, but their "
        "shapes are {}, {} and {}",
        to_string(shape_), to_string(columns.shape()), to_string(values.shape()), to_string(starts.shape())));
  }
  columns_ = as_indices("columns", columns);
  starts_ = as_indices("starts", starts);
  check_structure(columns_, starts_, shape_);
  // A product waits for memory, of which the indices are a large part.
  const DType index_type = std::max({shape_[0], shape_[1], values.size()}) < INT32_MAX ? int32 : int64;
  columns_ = stored(astype(columns_, index_type));
  starts_ = stored(astype(starts_, index_type));
  values_ = stored(values);
}

Array matmul(const Csr& a, const Array& x) {
  const DType dtype = result_type(a.dtype(), x.dtype());
  if (x.ndim() < 1 || x.ndim() > 2 || x.shape()[0] != a.shape()[1] || dtype == boolean) {
    throw Error(fmt::format(
        "matmul: cannot multiply the sparse {} by {}: {}", to_string(a.shape()), to_string(x.shape()),
        dtype == boolean ? "both are bool" : "it needs a vector or a matrix with a row for each column"));
  }
  Shape shape = x.shape();
  shape[0] = a.shape()[0];
  if (a.values().size() == 0 || x.size() == 0) return zeros(shape, dtype);
  check_shape("matmul", shape);
  const DType working = working_type_of(dtype);
  const Array values = astype(a.values(), is_complex(a.dtype()) ? working : real_type_of(working));
  return reshape(astype(product_with(a, values, reshape(astype(x, working), {x.shape()[0], -1})), dtype),
                 shape);
}

}  // namespace shunt::sparse
