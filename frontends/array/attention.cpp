#include <fmt/core.h>

#include <shunt/attention.hpp>
#include <shunt/error.hpp>

#include "core/operations/decode_attention.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/ranges.hpp"
#include "frontends/array/views.hpp"

namespace shunt {
namespace {

constexpr int64_t widest_row = 512;

[[noreturn]] void refuse(const std::string& fault) { throw Error("decode_attention: " + fault); }

void check_type(const char* what, DType dtype) {
  if (working_type_of(dtype) != float32) {
    refuse(
        fmt::format("{} must be float32, float16 or bfloat16, but is {}. Use astype", what, name_of(dtype)));
  }
}

/// The number of its rows.
int64_t check_rows(const char* what, const std::optional<Array>& rows, int64_t width) {
  if (!rows) return 0;
  check_type(what, rows->dtype());
  const Shape& shape = rows->shape();
  if (shape.size() < 2 || shape.back() != width) {
    refuse(fmt::format("{} must have rows of {} elements, as q has, but its shape is {}", what, width,
                       to_string(shape)));
  }
  return shape[shape.size() - 2];
}

Expression span_of(const char* name, const std::optional<Argument>& given, int64_t highest,
                   int64_t sequences) {
  if (!given) return expression::whole_number(int64, highest);
  const Expression numbers = ArrayAccess::operand(name, *given, *given);
  if (!is_integer(numbers.dtype()))
    throw Error(fmt::format("{} must be an integer, but is {}", name, name_of(numbers.dtype())));
  const Expression valid = within(numbers, 0, highest, [=](int64_t found) {
    return fmt::format("{} is {}, but must be from 0 to {}", name, found, highest);
  });
  return broadcast_to(name, expression::cast(valid, int64), {sequences});
}

}  // namespace

Array decode_attention(const Array& q, const Argument& sinks, const AttentionCache& cache) {
  check_type("q", q.dtype());
  if (q.ndim() != 2 && q.ndim() != 3)
    refuse(fmt::format("q must be [B][H][D] or [H][D], but its shape is {}", to_string(q.shape())));
  const int64_t sequences = q.ndim() == 3 ? q.shape()[0] : 1;
  const int64_t heads = q.shape()[q.shape().size() - 2];
  const int64_t width = q.shape().back();
  if (width > widest_row) refuse(fmt::format("D is {}, but may be at most {}", width, widest_row));
  const int64_t capacity = check_rows("window", cache.window, width);
  const int64_t rows = check_rows("compressed", cache.compressed, width);

  DType dtype = capacity + rows == 0 ? float32 : boolean;
  if (capacity > 0) dtype = unwrap(cache.window.value_or(q)).dtype();
  if (rows > 0) dtype = result_type(dtype, cache.compressed.value_or(q).dtype());
  const auto rows_of = [&](const char* name, const std::optional<Array>& given, int64_t count) {
    const Shape shape{sequences, count, width};
    return given ? broadcast_to(name, expression::cast(unwrap(*given), dtype), shape)
                 : expression::constant(dtype, shape, {});
  };
  expression::AttentionOperands operands{
      .q = {expression::cast(unwrap(q), float32).node, {sequences, heads, width}},
      .sinks =
          broadcast_to("decode_attention: sinks",
                       ArrayAccess::as_type("decode_attention: sinks", sinks, float32), {sequences, heads}),
      .window = rows_of("decode_attention: window", cache.window, capacity),
      .compressed = rows_of("decode_attention: compressed", cache.compressed, rows),
      .spans = {
          span_of("decode_attention: start", cache.start, std::max<int64_t>(capacity - 1, 0), sequences),
          span_of("decode_attention: length", cache.length, capacity, sequences),
          span_of("decode_attention: compressed_length", cache.compressed_length, rows, sequences)}};
  if (cache.mask) {
    if (!is_floating(cache.mask->dtype())) {
      refuse(fmt::format("mask is added to the scores, so it cannot be {}. Use where(keep, 0.0f, -INFINITY)",
                         name_of(cache.mask->dtype())));
    }
    const Expression mask = broadcast_to("decode_attention: mask",
                                         expression::cast(unwrap(*cache.mask), float32), {sequences, rows});
    if (rows > 0) operands.mask = mask;
  }
  if (q.size() == 0 || capacity + rows == 0) return zeros_like(q);

  // A kernel has no empty operand, so one row of the other cache stands in. None of it is read.
  const auto first_row = [](const Expression& other) { return unwrap(wrap(other)[{Slice{}, Slice{0, 1}}]); };
  if (capacity == 0) operands.window = first_row(operands.compressed);
  if (rows == 0) operands.compressed = first_row(operands.window);
  return astype(wrap({expression::decode_attention(operands).node, q.shape()}), q.dtype());
}

}  // namespace shunt
