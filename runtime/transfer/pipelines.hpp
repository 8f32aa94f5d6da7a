#pragma once

#include <condition_variable>
#include <functional>

#include "runtime/transfer/pipeline.hpp"

namespace shunt {

/// The pipelines of one device. Each serves one thread at a time and has queues of its own, so threads need
/// not take turns. The first is made at once, and the others when they are needed.
class Pipelines {
 public:
  Pipelines(const Plugin& plugin, const OpenDevice& device, std::string device_id, bool never_waits);

  /// See Pipeline::run. With `spares_the_first`, it does not hold up work that needs that one.
  void run(std::span<const Stage> stages, const Staging& staging, size_t& committed, const char* name,
           bool spares_the_first);
  [[nodiscard]] size_t pinned_bytes() const;

 private:
  struct Entry {
    std::unique_ptr<Pipeline> pipeline;
    bool is_taken = false;
  };

  Entry& take(bool needs_the_first, bool spares_the_first);
  void give_back(Entry& entry);

  std::function<std::unique_ptr<Pipeline>(Pipeline::Role)> make_;
  mutable std::mutex mutex_;
  std::condition_variable given_back_;
  /// Each may pin memory, and a few keep a device as busy as it can be.
  std::array<Entry, 4> entries_;
};

}  // namespace shunt
