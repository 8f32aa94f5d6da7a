#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "runtime/os/process.hpp"

namespace shunt {

/// Lets any number of threads work, or one alone. That one goes before those that come later, which a
/// std::shared_mutex does not promise. In a forked child it is always open.
class ReadWriteLock {
 public:
  /// These do not nest.
  class Reader {
   public:
    explicit Reader(ReadWriteLock& shared) : shared_(shared) {
      while (++shared_.inside_, shared_.is_closed_ && !process::in_forked_child()) {
        --shared_.inside_;
        const std::lock_guard wait(shared_.writer_);
      }
    }
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader() { --shared_.inside_; }

    [[nodiscard]] bool has_company() const { return shared_.inside_ > 1; }

   private:
    ReadWriteLock& shared_;
  };

  class Writer {
   public:
    explicit Writer(ReadWriteLock& shared) : shared_(shared), lock_(shared.writer_) {
      shared_.is_closed_ = true;
      while (shared_.inside_ > 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    ~Writer() { shared_.is_closed_ = false; }

   private:
    ReadWriteLock& shared_;
    std::lock_guard<std::mutex> lock_;
  };

 private:
  std::mutex writer_;
  std::atomic<bool> is_closed_ = false;
  std::atomic<int> inside_ = 0;
};

}  // namespace shunt
