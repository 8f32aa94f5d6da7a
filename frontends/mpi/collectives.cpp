// Every rank hears from every other in each of these, so each finds a disagreement in the call that has it.
#include <fmt/core.h>

#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "core/types/shard_spec.hpp"
#include "frontends/mpi/round.hpp"

namespace shunt::mpi {
namespace {

using Kind = Call::Kind;

// Below this, a second round costs more than it saves in bytes.
constexpr size_t most_bytes_to_reduce_in_one_round = size_t{256} << 10;

void check_rank(const char* function, int rank, const Channel& channel) {
  if (rank < 0 || rank >= channel.size())
    throw Error(fmt::format("{}: there is no rank {} in a group of {}", function, rank, channel.size()));
}

void check_reduction(const char* function, Reduction reduction, DType dtype) {
  if (reduction < Reduction::sum || reduction > Reduction::maximum)
    throw Error(fmt::format("{}: {} is not a Reduction", function, static_cast<int>(reduction)));
  if (is_complex(dtype) && (reduction == Reduction::minimum || reduction == Reduction::maximum))
    throw Error(fmt::format("{}: {} has no minimum and no maximum", function, name_of(dtype)));
  if (dtype == boolean && (reduction == Reduction::sum || reduction == Reduction::product))
    throw Error(fmt::format("{}: bool has only a minimum and a maximum. Use astype to count", function));
}

Array combined(const Array& x, const Array& y, Reduction reduction) {
  if (x.dtype() == boolean) return reduction == Reduction::minimum ? logical_and(x, y) : logical_or(x, y);
  if (reduction == Reduction::minimum) return minimum(x, y);
  if (reduction == Reduction::maximum) return maximum(x, y);
  return reduction == Reduction::sum ? x + y : x * y;
}

Array reduced(const std::vector<Array>& terms, Reduction reduction) {
  const DType dtype = terms.front().dtype();
  const DType working = working_type_of(dtype);
  Array result = astype(terms.front(), working);
  for (const Array& term : std::span(terms).subspan(1))
    result = combined(result, astype(term, working), reduction);
  return astype(result, dtype);
}

Array block_along(const Array& x, size_t axis, int64_t count, int64_t index) {
  const Interval block = block_of(x.shape()[axis], count, index);
  std::vector<Index> indices(axis, Slice{});
  indices.emplace_back(Slice{block.begin, block.end});
  return x[indices];
}

/// Each of the others gets its own block.
std::vector<Parcel> blocks_for_others(const Channel& channel, const Array& x, size_t axis) {
  if (channel.size() > 1) detail::compute({x});
  std::vector<Parcel> parcels;
  parcels.reserve(channel.others().size());
  for (const int& other : channel.others())
    parcels.emplace_back(block_along(x, axis, channel.size(), other), std::span(&other, 1));
  return parcels;
}

/// An array from each rank, in their order. `shape_of` gives the shape of a delivery.
template <class ShapeOf>
std::vector<Array> from_all(Channel& channel, const Call& call, std::span<Parcel> parcels, const Array& own,
                            const ShapeOf& shape_of) {
  std::vector<Array> arrays(static_cast<size_t>(channel.size()), own);
  for (Delivery& delivery : trade(channel, call, parcels, channel.others()))
    arrays[static_cast<size_t>(delivery.sender)] = delivery.as_array(shape_of(delivery));
  return arrays;
}

Array reduced_from_all(Channel& channel, const Call& call, std::span<Parcel> parcels, const Array& own) {
  return reduced(from_all(channel, call, parcels, own, [&](const Delivery&) { return own.shape(); }),
                 call.reduction);
}

template <class Rounds>
Array perform(Channel& channel, const Call& call, std::span<const int> partners, const Meanwhile& meanwhile,
              const Rounds& rounds) {
  Array result;
  const auto run = [&] { result = rounds(); };
  const auto compute = [&] {
    try {
      eval(meanwhile.arrays);
    } catch (const Error&) {
      return;  // reading the array throws it again, and that does not put the ranks out of step
    }
  };
  channel.perform(call, partners, [&] { meanwhile.arrays.empty() ? run() : channel.overlap(compute, run); });
  return result;
}

}  // namespace

Array Group::all_reduce(const Array& x, Reduction reduction, const Meanwhile& meanwhile) {
  Channel& channel = usable("all_reduce");
  check_reduction("all_reduce", reduction, x.dtype());
  const Call call = Call::of(Kind::all_reduce, x.dtype(), x.shape(), 0, reduction);
  const size_t bytes_in_one_round =
      static_cast<size_t>(x.size()) * bytes_of(x.dtype()) * channel.others().size();
  if (size_ <= 2 || bytes_in_one_round <= most_bytes_to_reduce_in_one_round) {
    Parcel parcel(x, channel.others());
    return perform(channel, call, channel.others(), meanwhile,
                   [&] { return reduced_from_all(channel, call, {&parcel, 1}, x); });
  }
  const Array flat = reshape(x, {x.size()});
  std::vector<Parcel> parcels = blocks_for_others(channel, flat, 0);
  return perform(channel, call, channel.others(), meanwhile, [&] {
    const Array own = reduced_from_all(channel, call, parcels, block_along(flat, 0, size_, rank_));
    Parcel parcel(own, channel.others());
    const auto shape_of = [&](const Delivery& delivery) {
      return Shape(block_of(x.size(), size_, delivery.sender).length());
    };
    return reshape(concat(from_all(channel, call, {&parcel, 1}, own, shape_of)), x.shape());
  });
}

Array Group::all_gather(const Array& x, int64_t axis, const Meanwhile& meanwhile) {
  Channel& channel = usable("all_gather");
  const Call call =
      Call::of(Kind::all_gather, x.dtype(), x.shape(), axis_index("all_gather", axis, x.shape()));
  Parcel parcel(x, channel.others());
  const auto shape_of = [](const Delivery& delivery) { return delivery.call.shape(); };
  return perform(channel, call, channel.others(), meanwhile,
                 [&] { return concat(from_all(channel, call, {&parcel, 1}, x, shape_of), axis); });
}

Array Group::reduce_scatter(const Array& x, int64_t axis, Reduction reduction, const Meanwhile& meanwhile) {
  Channel& channel = usable("reduce_scatter");
  check_reduction("reduce_scatter", reduction, x.dtype());
  const size_t along = axis_index("reduce_scatter", axis, x.shape());
  const Call call = Call::of(Kind::reduce_scatter, x.dtype(), x.shape(), along, reduction);
  std::vector<Parcel> parcels = blocks_for_others(channel, x, along);
  return perform(channel, call, channel.others(), meanwhile, [&] {
    return reduced_from_all(channel, call, parcels, block_along(x, along, size_, rank_));
  });
}

Array Group::broadcast(const Array& x, int root, const Meanwhile& meanwhile) {
  Channel& channel = usable("broadcast");
  check_rank("broadcast", root, channel);
  const Call call = rank_ == root || detail::holds_an_array(x)
                        ? Call::of(Kind::broadcast, x.dtype(), x.shape(), static_cast<size_t>(root))
                        : Call{Kind::broadcast, root};
  Parcel parcel = rank_ == root ? Parcel(x, channel.others()) : Parcel(channel.others());
  return perform(channel, call, channel.others(), meanwhile, [&] {
    for (Delivery& delivery : trade(channel, call, {&parcel, 1}, channel.others())) {
      if (delivery.sender == root) return delivery.as_array(delivery.call.shape());
    }
    return x;
  });
}

Array Group::exchange(const Array& x, int peer, const Meanwhile& meanwhile) {
  Channel& channel = usable("exchange");
  check_rank("exchange", peer, channel);
  const Call call = Call::of(Kind::exchange, x.dtype(), x.shape());
  const std::span<const int> partners(&peer, peer == rank_ ? 0 : 1);
  Parcel parcel(x, partners);
  return perform(channel, call, partners, meanwhile, [&] {
    return partners.empty() ? x : trade(channel, call, {&parcel, 1}, partners).front().as_array(x.shape());
  });
}

void Group::barrier() {
  Channel& channel = usable("barrier");
  const Call call{Kind::barrier};
  channel.perform(call, channel.others(), [&] { compare_calls(channel, call); });
}

}  // namespace shunt::mpi
