#pragma once

#include <memory>
#include <span>

#include "plugins/conformance/judge.hpp"
#include "plugins/open_device.hpp"

namespace shunt::conformance {

/// An event was not done in time.
class Silence : public Error {
 public:
  using Error::Error;
};

/// On a steady clock.
Seconds now();

/// A device under test. It owns all that a case makes on the device, until `tidy`.
class Rig {
 public:
  /// A call's operands in device memory, each with pinned memory to copy it through.
  struct Staged {
    Call& call;
    std::vector<shunt_buffer*> buffers;
    std::vector<std::byte*> pinned;
  };

  Rig(const Plugin& plugin, int index, const Request& request, Listener& listener);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  void open();
  /// Frees all without waiting, which suits a device that has failed too.
  void close();
  /// Gives up a device that may still be at work: nothing of it is freed, and it gets no more calls.
  void abandon();
  /// For another device of the plugin. It is open.
  [[nodiscard]] std::unique_ptr<Rig> for_peer(int index) const;
  [[nodiscard]] bool is_open() const { return device_ != nullptr; }

  [[nodiscard]] const Plugin& plugin() const { return plugin_; }
  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] const DeviceFacts& facts() const { return facts_; }
  [[nodiscard]] const OpenDevice& device() const { return *device_; }
  /// The wish, or less if the device's buffers or its memory are small.
  [[nodiscard]] size_t buffer_bytes(size_t wish) const;

  /// Restarts the time that the device has to answer.
  void allow(Seconds seconds);
  void allow_timeout() { allow(request_.timeout); }
  [[nodiscard]] bool is_overdue() const { return now() >= deadline_; }

  shunt_buffer* new_buffer(size_t bytes);
  std::span<std::byte> new_pinned(size_t bytes);
  /// Throws Unclaimed if the plugin registers no memory.
  std::span<std::byte> new_registered(size_t bytes);
  const OpenDevice::Queue& new_queue();
  const OpenDevice::Event& new_event();
  /// Waits for the queues, and frees all of the above.
  void tidy();

  void await(const OpenDevice::Event& event);
  void finish(const OpenDevice::Queue& queue);

  /// Whether the call keeps to the limits that the device has declared.
  [[nodiscard]] bool fits(Call& call) const;
  /// Whether the plugin is recent enough to be shown the call.
  [[nodiscard]] bool knows(const Call& call) const;
  [[nodiscard]] bool claims(const Call& call) const;
  [[nodiscard]] bool is_ready_for(const Call& call) const;
  void prepare(const Call& call);

  Staged stage(Call& call);
  void upload(const OpenDevice::Queue& queue, const Staged& staged) const;
  void launch(const OpenDevice::Queue& queue, const Staged& staged);
  void download(const OpenDevice::Queue& queue, const Staged& staged) const;
  /// Once the download is done, sets each operand's `after` and checks the guards.
  static void collect(const Staged& staged);
  /// All of these in turn.
  void run(Call& call);
  /// The shortest of a few launches, with the data on the device.
  Seconds time(Call& call);

 private:
  struct Holdings;

  const Plugin& plugin_;
  int index_;
  const Request& request_;
  Listener& listener_;
  DeviceFacts facts_;
  Seconds deadline_ = 0;
  std::shared_ptr<OpenDevice> device_;
  std::unique_ptr<Holdings> holdings_;
};

/// Of a buffer from its start.
shunt_copy whole_copy(std::span<std::byte> host, shunt_buffer* buffer);

}  // namespace shunt::conformance
