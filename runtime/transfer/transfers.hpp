// How a value is cut to fit the slots of the pinned ring, and the two copies that move each part.
#pragma once

#include <vector>

#include "plugins/open_device.hpp"
#include "runtime/memory/memory_copy.hpp"

namespace shunt {

// Large enough that the link is seldom idle between slots, small enough that a ring fits a server's L3.
inline constexpr size_t slot_bytes = size_t{8} << 20;

/// The search of a download for NaN and infinity.
struct Screening {
  size_t number_bytes = 0;  ///< 4 or 8; 0 for no search
  /// Otherwise it goes with the copy, which spares a pass over memory but overwrites what was there.
  bool comes_first = false;
};

/// A value's host memory and its buffer on a device.
struct Route {
  std::byte* host = nullptr;
  Layout layout;
  shunt_buffer* buffer = nullptr;
  size_t element_bytes = 1;
  Triangle triangle;
  bool moves_in_strips = false;  ///< a transfer has a part of every row of its region
  // For a buffer that holds only a region of the value. See Binding.
  Layout device_layout;
  int64_t origin = 0;
  Screening screening;
};

/// A part of a value that fits one slot of the ring.
struct Transfer {
  Route route;
  Region region;

  [[nodiscard]] size_t row_bytes() const { return static_cast<size_t>(region.width) * route.element_bytes; }
  [[nodiscard]] size_t bytes() const { return row_bytes() * static_cast<size_t>(region.rows); }
};

/// Appends `region` in parts that fit a slot. Of a triangle, it must be the whole matrix.
void add_transfers(std::vector<Transfer>& transfers, const Route& route, Region region);

enum class Direction { up, down };

/// Between the host's memory and a slot.
MemoryCopy host_copy(const Transfer& transfer, std::byte* slot, Direction direction, bool bypasses_cache);
/// Between a slot, in which the rows have no gaps, and the device's buffer.
shunt_copy device_copy(const Transfer& transfer, std::byte* slot);

}  // namespace shunt
