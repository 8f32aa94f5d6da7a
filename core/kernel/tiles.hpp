#pragma once

#include "core/kernel/kernel.hpp"

/// What operations cut their loops with. See Operation::Tiling.
namespace shunt {

/// Beyond this, more tiles hide no more of the transfers, and only add launches.
inline constexpr int64_t most_tiles = 64;

/// The ends of about `count` nearly equal parts of `extent`, each but the last a multiple of `alignment`.
std::vector<int64_t> part_ends(int64_t extent, int64_t count, int64_t alignment);
int64_t part_count(double bytes, size_t tile_bytes, int64_t most);
std::vector<Box> slabs(const Kernel& kernel, size_t axis, const std::vector<int64_t>& ends);

}  // namespace shunt
