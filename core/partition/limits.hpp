#pragma once

#include <shunt/kernel.h>

#include <cstdint>

namespace shunt {

/// What a device has declared in shunt_device_info. Each is 0 for none.
struct Limits {
  uint64_t largest_buffer_bytes = 0;
  uint64_t largest_extent = 0;
  uint64_t alignment_bytes = 0;

  /// Whether the kernel's extents and alignment suit the device. Its buffers are not looked at.
  [[nodiscard]] bool admit(const shunt_kernel& kernel) const;
  [[nodiscard]] bool admit_buffer(double bytes) const {
    return largest_buffer_bytes == 0 || bytes <= static_cast<double>(largest_buffer_bytes);
  }
  /// The least leading dimension for columns so long.
  [[nodiscard]] int64_t padded(int64_t elements, size_t element_bytes) const;

  bool operator==(const Limits&) const = default;
};

}  // namespace shunt
