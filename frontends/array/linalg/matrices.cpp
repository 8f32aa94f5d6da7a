#include "frontends/array/linalg/matrices.hpp"

#include <fmt/core.h>

#include <shunt/error.hpp>

namespace shunt::linalg {

Shape batch_of(const Array& x) { return std::vector<int64_t>(x.shape().begin(), x.shape().end() - 2); }

Shape followed_by(Shape shape, const Shape& more) {
  shape.insert(shape.end(), more.begin(), more.end());
  return shape;
}

std::pair<int64_t, int64_t> sides_of(const char* name, const Array& x) {
  if (x.ndim() < 2)
    throw Error(fmt::format("{}: needs at least 2 axes, but the shape is {}", name, to_string(x.shape())));
  return {x.shape()[x.shape().size() - 2], x.shape().back()};
}

int64_t order_of(const char* name, const Array& x) {
  const Shape& shape = x.shape();
  if (shape.size() < 2 || shape.back() != shape[shape.size() - 2]) {
    throw Error(fmt::format("{}: needs square matrices, but the shape is {}", name, to_string(shape)),
                Error::Kind::matrix);
  }
  return shape.back();
}

Expression stacked(const Array& matrices) {
  const auto [rows, columns] = sides_of("", matrices);
  return unwrap(reshape(matrices, {-1, rows, columns}));
}

Array as_right_hand_sides(const char* name, const Array& a, const Array& b) {
  const int64_t rows = sides_of(name, a).first;
  if (b.ndim() == 0 || b.shape()[b.ndim() == 1 ? 0 : b.shape().size() - 2] != rows) {
    throw Error(
        fmt::format("{}: matrices of shape {} need right-hand sides with {} rows, but their shape is {}",
                    name, to_string(a.shape()), rows, to_string(b.shape())));
  }
  return b.ndim() == 1 ? expand_dims(b, 1) : b;
}

Array is_all_finite(const Array& matrices) { return all(isfinite(matrices), {-2, -1}, true); }

Array or_identity(const Array& is_finite, const Array& matrices) {
  const auto [rows, columns] = sides_of("", matrices);
  return where(is_finite, matrices, eye(rows, columns, boolean));
}

// Like LAPACK, this scales no further than it must, or the smallest entries would vanish instead.
Moderate::Moderate(const Array& given) {
  const Array sizes = is_complex(given.dtype()) ? maximum(abs(real(given)), abs(imag(given))) : abs(given);
  const Array largest = max(sizes, {-2, -1}, true);
  const double bound = largest.dtype() == float32 ? 0x1p51 : 0x1p485;
  const Array divisor = where(largest > bound, largest / bound,
                              where((largest < 1 / bound) & (largest > 0), largest * bound, 1));
  is_finite = isfinite(largest);
  scale = or_nan(divisor);
  matrices = or_identity(is_finite, given / divisor);
}

std::string in_batch(int64_t index) { return fmt::format("matrix {} of the batch", index); }

std::vector<Array> for_each_matrix(const RoutineCall& call, const Shape& batch,
                                   const std::vector<Array>& operands, Complaint complaint) {
  const int64_t count = element_count(batch);
  std::vector<std::vector<Array>> outputs;
  for (int64_t index = 0; index < count; ++index) {
    std::vector<Expression> matrices;
    matrices.reserve(operands.size());
    for (const Array& each : operands) matrices.push_back(unwrap(reshape(each, {count, -1})[index]));
    std::function<std::string(int64_t)> about_this_one;
    if (complaint != nullptr) {
      about_this_one =
          std::bind_front(complaint, batch.empty() ? std::string("the matrix") : in_batch(index));
    }
    const std::vector<Expression> results = expression::lapack(call, matrices, std::move(about_this_one));
    outputs.resize(results.size() - (results.back().dtype() == int32 ? 1 : 0));
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(wrap(results[i]));
  }
  std::vector<Array> joined;
  joined.reserve(outputs.size());
  for (const std::vector<Array>& rows : outputs) joined.push_back(stack(rows));
  return joined;
}

}  // namespace shunt::linalg
