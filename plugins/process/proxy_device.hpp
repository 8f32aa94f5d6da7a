#pragma once

#include <shunt/plugin.hpp>

#include "core/base/bounded_cache.hpp"
#include "plugins/process/connection.hpp"

namespace shunt {

/// Throws what the C++ helper for plugins turns back into a status.
template <class Work>
auto as_a_plugin(const Work& work) {
  try {
    return work();
  } catch (const DeviceError& failure) {
    throw plugin::Failure(failure.status(), failure.what());
  }
}

/// A device that is open in a device process. Its buffers are that process's handles, and its pinned memory
/// is shared with it.
class ProxyDevice : public plugin::Device {
 public:
  /// Opens it, for a connection that has counted it already.
  ProxyDevice(std::shared_ptr<Connection> connection, int32_t index, bool never_waits);
  ~ProxyDevice() override;

  /// It is to get no more work, so the process need not last for its sake.
  void abandon(const std::string& cause);

  bool supports(const shunt_kernel& kernel) override;
  shunt_readiness prepare(const shunt_kernel& kernel, bool may_be_slow) override;
  shunt_buffer* allocate(size_t bytes) override;
  void release(shunt_buffer* buffer) noexcept override;
  void* allocate_pinned(size_t bytes) override;
  void release_pinned(void* memory) noexcept override;
  std::unique_ptr<plugin::Queue> create_queue() override;
  std::unique_ptr<plugin::Event> create_event() override;

 private:
  class Queue;
  class Event;
  struct Staging {
    std::shared_ptr<void> mapping;
    size_t bytes;
    void* handle;
  };

  /// The handle of the pinned memory that it lies in, and its offset there.
  std::pair<void*, size_t> locate(const void* host);

  std::shared_ptr<Connection> connection_;
  bool never_waits_;
  shunt_device* handle_ = nullptr;
  std::atomic<bool> is_abandoned_ = false;
  std::mutex mutex_;
  std::vector<Staging> stagings_;
  /// Planning asks the same again for each call, and would wake the process even for those that then stay.
  BoundedCache<std::string, bool> supported_{256};
  BoundedCache<std::string, bool> prepared_{256};
};

}  // namespace shunt
