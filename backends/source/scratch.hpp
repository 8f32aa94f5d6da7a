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

  /// Points the job's arguments at enough of it.
  void lend_to(Job& job) {
    constexpr size_t least_bytes = size_t{1} << 20;
    constexpr size_t most_spare_bytes = size_t{64} << 20;
    if (job.scratch_bytes > bytes_ || bytes_ - job.scratch_bytes > most_spare_bytes) {
      buffer_.reset();
      bytes_ = 0;
    }
    if (job.scratch_bytes > bytes_) {
      const size_t bytes = std::max(least_bytes, job.scratch_bytes + (job.scratch_bytes / 4));
      buffer_ = {device_.allocate(bytes), std::bind_front(&plugin::Device::release, &device_)};
      bytes_ = bytes;
    }
    for (Launch& launch : job.launches) {
      for (Argument& argument : launch.arguments) {
        if (argument.is_scratch) argument = buffer_.get();
      }
    }
  }

 private:
  plugin::Device& device_;
  std::shared_ptr<shunt_buffer> buffer_;
  size_t bytes_ = 0;
};

}  // namespace shunt::source
