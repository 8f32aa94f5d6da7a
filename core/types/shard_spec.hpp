#pragma once

#include <algorithm>
#include <cstdint>

#include "core/types/strides.hpp"

namespace shunt {

struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  [[nodiscard]] int64_t length() const { return end - begin; }
};

/// One of `count` blocks whose lengths differ by at most 1, the longer ones first.
constexpr Interval block_of(int64_t extent, int64_t count, int64_t index) {
  const auto begin_of = [&](int64_t i) { return (i * (extent / count)) + std::min(i, extent % count); };
  return {begin_of(index), begin_of(index + 1)};
}

/// The same, but with fewer things than takers, neighbours have the same one.
constexpr Interval share_of(int64_t things, int64_t takers, int64_t index) {
  return things >= takers ? block_of(things, takers, index)
                          : Interval{index * things / takers, (index * things / takers) + 1};
}

/// How a value is sharded: seen as [outer][extent][inner], its middle axis is shared out by `block_of`. Each
/// shard is dense.
struct ShardSpec {
  int64_t inner = 0;
  int64_t extent = 0;  ///< 0 if it is not sharded

  /// Specs that give the same `count` shards compare equal if this has made them.
  static ShardSpec of(int64_t inner, int64_t extent, int64_t count) {
    return extent % count == 0 ? ShardSpec{inner * (extent / count), count} : ShardSpec{inner, extent};
  }

  explicit operator bool() const { return extent != 0; }
  bool operator==(const ShardSpec&) const = default;
  [[nodiscard]] int64_t period() const { return inner * extent; }

  /// Where a shard lies in a value of so many elements.
  [[nodiscard]] Region region(int64_t elements, int64_t count, int64_t index) const {
    const Interval block = block_of(extent, count, index);
    return {block.begin * inner, block.length() * inner, elements / period(), period()};
  }
};

}  // namespace shunt
