#pragma once

#include "plugins/process/device_process.hpp"
#include "plugins/process/protocol.hpp"

namespace shunt {

/// One run of a plugin in a device process. Handles that it gives out mean nothing to a later one. Any thread
/// may use it.
class Connection {
 public:
  explicit Connection(const Command& command) : process_(command) {}

  template <class... Arguments>
  static MessageWriter request(protocol::Call call, const Arguments&... arguments) {
    return MessageWriter(header_for(call), arguments...);
  }

  /// Gives the results, or throws the plugin's DeviceError.
  MessageReader call(const MessageWriter& request);
  template <class... Arguments>
  MessageReader call(protocol::Call call, const Arguments&... arguments) {
    return this->call(request(call, arguments...));
  }

  /// Within a range it does not wait, since this thread's next call comes after it anyway.
  void post(const MessageWriter& request);

  /// For a call that frees something. A process that has ended has freed it all.
  template <class... Arguments>
  void let_go(protocol::Call call, const Arguments&... arguments) noexcept try {
    this->call(call, arguments...);
  } catch (const std::exception& failure) {
    log_line(LogLevel::debug, failure.what());
  }

  /// A profiler follows threads, so all this thread's calls in between go to one. The beginning does not
  /// wait, and so wakes that thread while the first upload is staged. The end does, since the program may
  /// exit next.
  static void begin_range(std::shared_ptr<Connection> connection, const char* name) noexcept;
  static void end_range() noexcept;

  /// The process is ended once none of its devices is in use, which frees whatever the driver has kept.
  void add_device();
  [[nodiscard]] bool has_devices() const { return devices_ > 0; }
  void remove_device(const std::string& cause);

  DeviceProcess& process() { return process_; }

 private:
  DeviceProcess::Line* line_of_the_range() const;
  static protocol::Header header_for(protocol::Call call);

  DeviceProcess process_;
  std::atomic<int> devices_ = 0;
};

}  // namespace shunt
