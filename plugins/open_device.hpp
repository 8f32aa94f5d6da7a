#pragma once

#include <functional>
#include <memory>

#include "plugins/plugin.hpp"

namespace shunt {

/// A started device, with owners for its handles. Calls throw DeviceError. It must outlive what it makes.
///
/// Once it has failed or been silent it gets no more calls, and what its owners let go of is kept. That is
/// freed when this is destroyed, unless the device is still at work and might write to it.
class OpenDevice {
 public:
  using Queue = std::unique_ptr<shunt_queue, std::function<void(shunt_queue*)>>;
  using Event = std::unique_ptr<shunt_event, std::function<void(shunt_event*)>>;
  using PinnedMemory = std::unique_ptr<void, std::function<void(void*)>>;

  /// A trusted device is the host itself. It is called on the caller's thread, and whatever has happened.
  OpenDevice(const Plugin& plugin, int index, bool is_trusted = false);
  OpenDevice(const OpenDevice&) = delete;
  OpenDevice& operator=(const OpenDevice&) = delete;
  ~OpenDevice();

  /// As if a call had failed for this cause.
  void retire(const std::string& cause) const;
  [[nodiscard]] bool is_retired() const;

  /// Each call below goes to the watchdog's thread, unless it is made within `calls`, which go there
  /// together.
  void supervise(const std::function<void()>& calls) const;

  /// True once it is retired.
  [[nodiscard]] bool supports(const shunt_kernel& kernel) const;
  [[nodiscard]] shunt_readiness prepare(const shunt_kernel& kernel, bool may_be_slow) const;

  [[nodiscard]] shunt_buffer* allocate(size_t bytes) const;
  void release(shunt_buffer* buffer) const;
  [[nodiscard]] PinnedMemory allocate_pinned(size_t bytes) const;
  /// Pages like those that a device process shares with its program. Null if the plugin takes none.
  [[nodiscard]] PinnedMemory register_shared_pages(size_t bytes) const;

  /// For a plugin with a `dlpack_type`. The copy may outlast this.
  [[nodiscard]] std::shared_ptr<void> export_copy(shunt_buffer* buffer, size_t bytes) const;
  void import_copy(const void* address, shunt_buffer* buffer, size_t bytes) const;

  [[nodiscard]] Queue create_queue() const;
  [[nodiscard]] Event create_event() const;
  void record(const Queue& queue, const Event& event) const;
  void wait(const Queue& queue, const Event& event) const;
  [[nodiscard]] bool done(const Event& event) const;

  void upload(const Queue& queue, const shunt_copy& copy) const;
  void download(const Queue& queue, const shunt_copy& copy) const;
  /// This fills in the copy's `source_device`.
  void copy_from(const OpenDevice& source, const Queue& queue, const shunt_peer_copy& copy) const;
  void launch(const Queue& queue, const shunt_kernel& kernel) const;

 private:
  struct State;

  template <class Call>
  void call(const Call& call) const;
  template <class Handle, class Make>
  Handle* make(const Make& make, std::vector<Handle*> State::* kept) const;
  template <class Handle>
  void let_go(Handle* handle, std::vector<Handle*> State::* kept) const noexcept;

  std::shared_ptr<State> state_;  ///< also held by each call that might be left behind
};

}  // namespace shunt
