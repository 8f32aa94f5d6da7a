#include "runtime/transfer/transfers.hpp"

#include <algorithm>

#include "core/types/shape.hpp"

namespace shunt {
namespace {

/// A triangle moves as a staircase of rectangles.
void add_steps(std::vector<Transfer>& transfers, const Route& route, int64_t capacity) {
  constexpr int64_t highest_step = 512;
  const auto [side, order] = route.triangle;
  const bool is_upper = side == Triangle::Side::upper;
  for (int64_t row = 0, rows = 0; row < order; row += rows) {
    const int64_t widest = is_upper ? std::min(order, row + highest_step) : order - row;
    rows = std::min({highest_step, capacity / widest, order - row});
    transfers.push_back(
        {route, {(row * order) + (is_upper ? 0 : row), is_upper ? row + rows : order - row, rows, order}});
  }
}

// A full slot and a scrap after it would leave the ring half as deep, and the link would wait for the host.
int64_t even_length(int64_t extent, int64_t longest, int64_t alignment) {
  if (extent <= longest) return extent;
  return std::min(longest, part_length(extent, parts_of(extent, longest), alignment));
}

}  // namespace

void add_transfers(std::vector<Transfer>& transfers, const Route& route, Region region) {
  const auto capacity = static_cast<int64_t>(slot_bytes / route.element_bytes);
  if (route.triangle) return add_steps(transfers, route, capacity);
  const int64_t row_length = route.layout.row_length;
  if (!route.layout.dense() && region.rows == 1 && region.width > row_length) {
    region = {region.offset, row_length, region.width / row_length, row_length};
  }
  constexpr int64_t aligned_columns = 64;
  const int64_t widest =
      even_length(region.width, route.moves_in_strips ? capacity / region.rows : capacity, aligned_columns);
  const int64_t rows_in_slot = even_length(region.rows, capacity / widest, 1);
  for (int64_t row = 0; row < region.rows; row += rows_in_slot) {
    for (int64_t column = 0; column < region.width; column += widest) {
      transfers.push_back(
          {route,
           {region.offset + (row * region.pitch) + column, std::min(widest, region.width - column),
            std::min(rows_in_slot, region.rows - row), region.pitch}});
    }
  }
}

MemoryCopy host_copy(const Transfer& transfer, std::byte* slot, Direction direction, bool bypasses_cache) {
  const auto& [route, region] = transfer;
  std::byte* host =
      route.host + (static_cast<size_t>(route.layout.place(region.offset)) * route.element_bytes);
  const size_t pitch = static_cast<size_t>(route.layout.place(region.pitch)) * route.element_bytes;
  const bool up = direction == Direction::up;
  MemoryCopy copy{up ? slot : host,     up ? transfer.row_bytes() : pitch,
                  up ? host : slot,     up ? pitch : transfer.row_bytes(),
                  transfer.row_bytes(), static_cast<size_t>(region.rows),
                  bypasses_cache};
  if (const auto [side, order] = route.triangle; route.triangle) {
    copy.side = side;
    copy.element_bytes = route.element_bytes;
    copy.diagonal = static_cast<size_t>((region.offset / order) - (region.offset % order));
  }
  return copy;
}

shunt_copy device_copy(const Transfer& transfer, std::byte* slot) {
  const auto& [route, region] = transfer;
  const int64_t pitch = route.device_layout.place(region.pitch);
  const bool one_run = region.rows == 1 || pitch == region.width;
  const size_t run_bytes = one_run ? transfer.bytes() : transfer.row_bytes();
  return {.size = sizeof(shunt_copy),
          .host = slot,
          .buffer = route.buffer,
          .buffer_offset = static_cast<size_t>(route.device_layout.place(region.offset - route.origin)) *
                           route.element_bytes,
          .row_bytes = run_bytes,
          .rows = transfer.bytes() / run_bytes,
          .host_pitch = run_bytes,
          .buffer_pitch = one_run ? run_bytes : static_cast<size_t>(pitch) * route.element_bytes};
}

}  // namespace shunt
