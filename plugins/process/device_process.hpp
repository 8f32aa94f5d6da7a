#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "plugins/process/channel.hpp"
#include "plugins/process/spawn.hpp"
#include "plugins/watchdog.hpp"

namespace shunt {

/// The program's side of a process in which a plugin may crash or hang. That process ends when this is
/// destroyed, and when the program ends in any way. Any thread may use it.
///
/// The program holds no descriptor for it. A thread with a table of its own keeps the lifeline.
class DeviceProcess {
 public:
  /// Why it answers no more.
  struct Ending {
    bool is_a_hang;
    std::string cause;
  };

  /// Does not wait for it to run. Throws a DeviceError if the host has no room for it.
  explicit DeviceProcess(const Command& command);
  DeviceProcess(const DeviceProcess&) = delete;
  DeviceProcess& operator=(const DeviceProcess&) = delete;
  ~DeviceProcess();

  /// One of its lanes, for as long as this lasts. Calls throw a DeviceError once the process has ended. They
  /// end it if it is silent for `timeout`.
  class Line {
   public:
    explicit Line(DeviceProcess& process);
    Line(const Line&) = delete;
    Line& operator=(const Line&) = delete;
    ~Line();

    std::string call(std::string_view request, Seconds timeout);
    /// The same, but the reply is dropped, and only the lane's next user waits for it.
    void post(std::string_view request, Seconds timeout);

   private:
    std::string receive(Seconds timeout);

    DeviceProcess& process_;
    size_t lane_ = 0;
  };

  /// A part of the shared file that the process has made room for. No forked child inherits it.
  [[nodiscard]] std::shared_ptr<void> map(size_t offset, size_t bytes) const;

  /// Kills it. The first ending is the one that counts.
  void end(Ending ending);
  [[nodiscard]] std::optional<Ending> ending() const;
  /// For one that has been ended, so that another finds its device free. It does not wait long.
  void wait_until_gone() const;

  /// From now on every call fails, so that nothing keeps the program's exit waiting for a driver.
  static void stop_waiting_for_all();

 private:
  struct Shared;
  struct OwnLane {
    LaneEnd end;
    bool awaits_a_reply = false;
  };

  void throw_if_ended();
  void keep_waiting(watchdog::Timeout& deadline);

  std::shared_ptr<Shared> shared_;
  std::vector<OwnLane> lanes_;
  std::atomic<uint64_t> taken_lanes_ = 0;
};

}  // namespace shunt
