#pragma once

#include <optional>
#include <shunt/array.hpp>
#include <string>

namespace shunt {

/// Computes the array now, with a block of `axis` on each of several devices. The lengths of the blocks
/// differ by at most 1. Work on it then runs where its shards lie, and its results stay sharded.
///
/// `devices` is a list such as "cuda:0,cuda:1". The default is those that are forced, or else the largest
/// group of like devices. With fewer than two besides the CPU, it only evaluates `x`.
SHUNT_API Array shard(const Array& x, int64_t axis = 0, const std::string& devices = "");

struct Sharding {
  std::vector<std::string> devices;  ///< in the order of their blocks
  std::optional<int64_t> axis;       ///< nothing if the array has been reshaped across its shards
};

/// Nothing unless the array has been computed, and lies in shards.
SHUNT_API std::optional<Sharding> sharding_of(const Array& x);

}  // namespace shunt
