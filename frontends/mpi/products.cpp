// Ranks as a ring for core/partition/ring_products.hpp.
#include <fmt/core.h>

#include <cmath>

#include "core/partition/ring_products.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shard_spec.hpp"
#include "frontends/mpi/round.hpp"

namespace shunt::mpi {
namespace {

class RankRing {
 public:
  /// The blocks have so many rows, by their index.
  RankRing(Channel& channel, const Call& call, std::vector<int64_t> rows)
      : channel_(channel), call_(call), rows_(std::move(rows)) {}

  [[nodiscard]] int rank() const { return channel_.rank(); }
  [[nodiscard]] int size() const { return channel_.size(); }

  Array pass(const Array& block, int index, const std::function<void()>& work) {
    Parcel parcel(block, channel_.others().first(1));
    const Shape shape{rows_[static_cast<size_t>(index)], block.shape()[1]};
    Array received;
    channel_.overlap(work, [&] {
      received = trade(channel_, call_, {&parcel, 1}, channel_.others().last(1)).front().as_array(shape);
    });
    return received;
  }

 private:
  Channel& channel_;
  const Call& call_;
  std::vector<int64_t> rows_;
};

/// Gives the type of the product. `rows` of the result may be unknown as yet.
DType check_operands(const char* function, const Array& a, const Array& b, const Scaling& scaling,
                     std::optional<int64_t> rows) {
  const auto refuse = [&](std::string_view fault) {
    throw Error(fmt::format("{}: cannot multiply {} by {}: {}", function, to_string(a.shape()),
                            to_string(b.shape()), fault));
  };
  if (a.ndim() != 2 || b.ndim() != 2) refuse("each needs two axes");
  if (a.shape()[1] != b.shape()[0]) refuse("the inner sizes differ");
  const DType dtype = result_type(a.dtype(), b.dtype());
  if (dtype == boolean) refuse("both are bool");
  const auto is_whole = [](double factor) {
    return std::trunc(factor) == factor && std::abs(factor) < 0x1p31;
  };
  if (!is_inexact(dtype) && !(is_whole(scaling.alpha) && is_whole(scaling.beta)))
    refuse("they are integers, so alpha and beta must be whole numbers of 32 bits");
  if (scaling.beta == 0) return dtype;
  if (!scaling.c) refuse(fmt::format("beta is {}, but there is no c", scaling.beta));
  const Array c = scaling.c.value_or(Array());
  const Shape expected{rows.value_or(c.ndim() > 0 ? c.shape()[0] : 0), b.shape()[1]};
  if (c.dtype() != dtype || c.shape() != expected) {
    refuse(fmt::format("c is {} {}, but this rank's result is {} ({}, {})", name_of(c.dtype()),
                       to_string(c.shape()), name_of(dtype), rows ? std::to_string(*rows) : "all rows",
                       expected[1]));
  }
  return dtype;
}

/// A product of 16-bit arrays comes in float32, and is rounded once.
Array scaled(const Array& product, const Scaling& scaling, DType dtype) {
  const auto times = [&](const Array& x, double factor) {
    const Array wide = astype(x, working_type_of(dtype));
    return is_inexact(dtype) ? wide * factor
                             : wide * astype(full({}, static_cast<int32_t>(factor)), wide.dtype());
  };
  Array result = scaling.alpha == 1 ? product : times(product, scaling.alpha);
  if (scaling.beta != 0 && scaling.c) result = result + times(*scaling.c, scaling.beta);
  return astype(result, dtype);
}

Array computed(Array x) {
  eval(x);
  return x;
}

}  // namespace

Array Group::all_gather_matmul(const Array& a, const Array& b, const Scaling& scaling) {
  Channel& channel = usable("all_gather_matmul");
  const DType dtype = check_operands("all_gather_matmul", a, b, scaling, std::nullopt);
  detail::compute({a, b});
  const Call call = Call::of(Call::Kind::all_gather_matmul, dtype, a.shape());
  const auto multiply = scaling.alpha == 1 && scaling.beta == 0 ? matmul : matmul_wide;
  std::vector<Array> products(static_cast<size_t>(size_));
  channel.perform(call, channel.others(), [&] {
    std::vector<int64_t> rows(products.size(), a.shape()[0]);
    for (const Delivery& delivery : compare_calls(channel, call))
      rows[static_cast<size_t>(delivery.sender)] = delivery.call.extents[0];
    RankRing ring(channel, call, std::move(rows));
    all_gather_product(ring, a, [&](const Array& block, int index) {
      products[static_cast<size_t>(index)] = computed(multiply(block, b));
    });
  });
  const Array product = concat(products);
  check_operands("all_gather_matmul", a, b, scaling, product.shape()[0]);
  return scaled(product, scaling, dtype);
}

Array Group::matmul_reduce_scatter(const Array& a, const Array& b, const Scaling& scaling) {
  Channel& channel = usable("matmul_reduce_scatter");
  const int64_t all_rows = a.ndim() > 0 ? a.shape()[0] : 0;
  const DType dtype =
      check_operands("matmul_reduce_scatter", a, b, scaling, block_of(all_rows, size_, rank_).length());
  detail::compute({a, b});
  const Call call = Call::of(Call::Kind::matmul_reduce_scatter, dtype, {all_rows, b.shape()[1]});
  std::vector<int64_t> rows(static_cast<size_t>(size_));
  for (int index = 0; index < size_; ++index)
    rows[static_cast<size_t>(index)] = block_of(all_rows, size_, index).length();
  const auto multiply = [&](int index) {
    const Interval block = block_of(all_rows, size_, index);
    return computed(matmul_wide(a[Slice{block.begin, block.end}], b));
  };
  const auto add = [](const Array& sum, const Array& term, int /*index*/) { return sum + term; };
  Array sum;
  channel.perform(call, channel.others(), [&] {
    compare_calls(channel, call);
    RankRing ring(channel, call, std::move(rows));
    sum = product_reduce_scatter(ring, multiply, add);
  });
  return scaled(sum, scaling, dtype);
}

}  // namespace shunt::mpi
