// The memory through which a program and its device process talk. It has no name, so only those two have it.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <string>
#include <string_view>

#include "core/base/seconds.hpp"

namespace shunt {

/// What a device process inherits: that memory, and a socket that closes when either side is gone.
inline constexpr int channel_descriptor = 3;
inline constexpr int lifeline_descriptor = 4;

/// A counter that one process raises and the other waits on.
class Doorbell {
 public:
  void ring();
  /// Spins while a sleep would show, and then sleeps. With `between_naps`, it wakes often to call that, which
  /// may throw.
  void wait_for(uint32_t rings, const std::function<void()>& between_naps);

 private:
  std::atomic<uint32_t> rings_;
  std::atomic<uint32_t> is_asleep_;
};

/// A short message shares a cache line with its doorbell, since each line that passes between two cores takes
/// a tenth of a microsecond.
struct alignas(64) Mailbox {
  Doorbell doorbell;
  uint32_t bytes;
  uint32_t is_last;
  std::array<char, size_t{16} << 10> text;
};

/// One conversation. The two sides take turns, and a long message goes in pieces.
struct Lane {
  Mailbox to_device;
  Mailbox to_program;
};

/// It starts as all zeros. Staging memory follows it in the same file.
struct Channel {
  static constexpr size_t lane_count = 64;

  enum class Ending : int32_t { unknown, signal, exit };
  std::atomic<Ending> ending;
  std::atomic<int32_t> signal_or_status;
  std::array<Lane, lane_count> lanes;
};

/// One side of a lane, for one thread at a time.
class LaneEnd {
 public:
  enum class Side { program, device };

  LaneEnd(Lane& lane, Side side)
      : own_(side == Side::program ? &lane.to_program : &lane.to_device),
        others_(side == Side::program ? &lane.to_device : &lane.to_program) {}

  // See Doorbell::wait_for.
  void send(std::string_view message, const std::function<void()>& between_naps = {});
  std::string receive(const std::function<void()>& between_naps = {});

 private:
  Mailbox* own_;
  Mailbox* others_;
  uint32_t turns_ = 0;
};

}  // namespace shunt
