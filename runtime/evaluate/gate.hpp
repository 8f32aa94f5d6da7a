#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "runtime/os/process.hpp"

namespace shunt {

/// Lets any number of threads work, or one alone. That one goes before those that come later, which a
/// std::shared_mutex does not promise. In a forked child it is always open.
class Gate {
 public:
  /// These do not nest.
  class Passage {
   public:
    explicit Passage(Gate& gate) : gate_(gate) {
      while (++gate_.inside_, gate_.is_closed_ && !process::in_forked_child()) {
        --gate_.inside_;
        const std::lock_guard wait(gate_.closer_);
      }
    }
    Passage(const Passage&) = delete;
    Passage& operator=(const Passage&) = delete;
    ~Passage() { --gate_.inside_; }

   private:
    Gate& gate_;
  };

  class Closure {
   public:
    explicit Closure(Gate& gate) : gate_(gate), lock_(gate.closer_) {
      gate_.is_closed_ = true;
      while (gate_.inside_ > 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    Closure(const Closure&) = delete;
    Closure& operator=(const Closure&) = delete;
    ~Closure() { gate_.is_closed_ = false; }

   private:
    Gate& gate_;
    std::lock_guard<std::mutex> lock_;
  };

 private:
  std::mutex closer_;
  std::atomic<bool> is_closed_ = false;
  std::atomic<int> inside_ = 0;
};

}  // namespace shunt
