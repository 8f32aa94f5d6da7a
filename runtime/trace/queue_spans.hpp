#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <map>

#include "runtime/trace/timeline.hpp"

namespace shunt {

/// Puts the commands of one pass over a device's three queues on the timeline. Events have no times, so a
/// command ends when it is seen to have, and begins once it is queued and what it waits for has ended.
class QueueSpans {
 public:
  using Lane = timeline::Lane;

  explicit QueueSpans(std::string_view device) : device_(device) {}

  void enqueue(Lane lane) { queue_of(lane).waiting.push_back(timeline::now()); }

  /// For the lane's oldest command, which waited for the lane before in its stage. Without a name it leaves
  /// no span.
  void end(Lane lane, const char* name, uint64_t bytes, size_t stage) {
    Queue& queue = queue_of(lane);
    Seconds begin = std::max(queue.waiting.front(), queue.free_at);
    queue.waiting.pop_front();
    if (lane != Lane::upload)
      begin = std::max(begin, queue_of(lane == Lane::compute ? Lane::upload : Lane::compute).ends[stage]);
    if (name != nullptr) timeline::add(lane, device_, name, begin, bytes);
    queue.ends[stage] = queue.free_at = timeline::now();
  }

 private:
  struct Queue {
    std::deque<Seconds> waiting;
    Seconds free_at = 0;
    std::map<size_t, Seconds> ends;  ///< by stage
  };

  Queue& queue_of(Lane lane) { return queues_.at(static_cast<size_t>(lane) - 1); }

  std::string_view device_;
  std::array<Queue, 3> queues_;
};

}  // namespace shunt
