#pragma once

#include <functional>
#include <memory>

#include "plugins/plugin.hpp"

namespace shunt {

/// A started device, with owners for its handles. Calls throw DeviceError. It must outlive what it makes.
class OpenDevice {
 public:
  using Queue = std::unique_ptr<shunt_queue, void (*)(shunt_queue*)>;
  using Event = std::unique_ptr<shunt_event, void (*)(shunt_event*)>;
  using PinnedMemory = std::unique_ptr<void, std::function<void(void*)>>;

  OpenDevice(const Plugin& plugin, int index);
  OpenDevice(const OpenDevice&) = delete;
  OpenDevice& operator=(const OpenDevice&) = delete;
  ~OpenDevice();

  [[nodiscard]] bool supports(const shunt_kernel& kernel) const;
  [[nodiscard]] shunt_readiness prepare(const shunt_kernel& kernel, bool may_be_slow) const;

  [[nodiscard]] shunt_buffer* allocate(size_t bytes) const;
  void release(shunt_buffer* buffer) const;
  [[nodiscard]] PinnedMemory allocate_pinned(size_t bytes) const;

  [[nodiscard]] Queue create_queue() const;
  [[nodiscard]] Event create_event() const;
  void record(const Queue& queue, const Event& event) const;
  void wait(const Queue& queue, const Event& event) const;
  [[nodiscard]] bool done(const Event& event) const;

  void upload(const Queue& queue, const shunt_copy& copy) const;
  void download(const Queue& queue, const shunt_copy& copy) const;
  void launch(const Queue& queue, const shunt_kernel& kernel) const;

 private:
  shunt_plugin table_;
  shunt_device* device_ = nullptr;
};

}  // namespace shunt
