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
      number_ = ++shared_.readers_;
      met_another_ = shared_.inside_ > 1;
    }
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader() { --shared_.inside_; }

    [[nodiscard]] bool has_had_company() const {
      return met_another_ || shared_.inside_ > 1 || shared_.readers_ != number_;
    }

   private:
    ReadWriteLock& shared_;
    uint64_t number_ = 0;
    bool met_another_ = false;
  };

  class Writer {
   public:
    explicit Writer(ReadWriteLock& shared) : shared_(shared), lock_(shared.writer_) {
      shared_.is_closed_ = true;
      while (shared_.inside_ > 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    /// Does not wait for readers. It has the lock only if `is_alone`.
    Writer(ReadWriteLock& shared, std::try_to_lock_t /*unused*/) : shared_(shared), lock_(shared.writer_) {
      shared_.is_closed_ = true;
      is_alone_ = shared_.inside_ == 0;
    }
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    ~Writer() { shared_.is_closed_ = false; }

    [[nodiscard]] bool is_alone() const { return is_alone_; }

   private:
    ReadWriteLock& shared_;
    std::lock_guard<std::mutex> lock_;
    bool is_alone_ = true;
  };

 private:
  std::mutex writer_;
  std::atomic<bool> is_closed_ = false;
  std::atomic<int> inside_ = 0;
  std::atomic<uint64_t> readers_ = 0;  ///< that have ever entered
};

}  // namespace shunt
