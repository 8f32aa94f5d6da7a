#include "core/kernel/tiles.hpp"

#include <algorithm>
#include <utility>

#include "core/types/shape.hpp"

namespace shunt {

std::vector<int64_t> part_ends(int64_t extent, int64_t count, int64_t alignment) {
  const int64_t length = part_length(extent, count, alignment);
  std::vector<int64_t> ends;
  for (int64_t end = length; end + (length / 4) < extent; end += length) ends.push_back(end);
  ends.push_back(extent);
  return ends;
}

int64_t part_count(double bytes, size_t tile_bytes, int64_t most) {
  const auto wanted = static_cast<int64_t>(bytes / static_cast<double>(tile_bytes));
  return std::max<int64_t>(1, std::min({wanted, most, most_tiles}));
}

std::vector<Box> slabs(const Kernel& kernel, size_t axis, const std::vector<int64_t>& ends) {
  const Box whole = Box::whole(kernel.extents);
  std::vector<Box> tiles;
  tiles.reserve(ends.size());
  int64_t begin = 0;
  for (const int64_t end : ends) tiles.push_back(whole.slab(axis, std::exchange(begin, end), end));
  return tiles;
}

}  // namespace shunt
