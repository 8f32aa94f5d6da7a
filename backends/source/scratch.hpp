#pragma once

#include <functional>
#include <shunt/plugin.hpp>

#include "backends/source/job.hpp"

namespace shunt::source {

/// The memory in which one queue's launches keep what only they see. The device must let launches that use a
/// buffer finish before it frees that.
class Scratch {
 public:
  explicit Scratch(plugin::Device& device) : device_(device) {}

  /// Whether `take` would keep the buffer.
  [[nodiscard]] bool suits(size_t bytes) const {
    constexpr size_t most_spare_bytes = size_t{256} << 20;
    return bytes <= bytes_ && bytes_ - bytes <= most_spare_bytes;
  }

  shunt_buffer* take(size_t bytes) {
    if (suits(bytes)) return buffer_.get();
    constexpr size_t step_bytes = size_t{1} << 20;
    const size_t rounded = (bytes / step_bytes + 1) * step_bytes;
    buffer_.reset();
    bytes_ = 0;
    buffer_ = {device_.allocate(rounded), std::bind_front(&plugin::Device::release, &device_)};
    bytes_ = rounded;
    return buffer_.get();
  }

  /// Points the job's arguments at enough of it.
  void lend_to(Job& job) {
    shunt_buffer* buffer = take(job.scratch_bytes);
    for (Launch& launch : job.launches) {
      for (Argument& argument : launch.arguments) {
        if (argument.is_scratch) argument = buffer;
      }
    }
  }

 private:
  plugin::Device& device_;
  std::shared_ptr<shunt_buffer> buffer_;
  size_t bytes_ = 0;
};

}  // namespace shunt::source
