// For a driver whose calls return only when their work is done. It is optional.
#pragma once

#include <shunt/plugin.hpp>

#if __cplusplus >= 202002L

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <shunt/kernel_copy.hpp>
#include <thread>
#include <utility>

namespace shunt::plugin {

/// Makes queues and events from blocking calls. Add `supports` and the five private functions that follow.
///
/// Each queue has a thread that makes the calls, so the device may declare SHUNT_DEVICE_NEVER_WAITS. What a
/// call throws comes out where a later event is polled, and the commands that depend on it are skipped. After
/// SHUNT_FAILED no queue makes another call. After any other failure, those that are given from that poll on
/// run as usual.
class BlockingDevice : public Device {
  /// Throw std::bad_alloc if the device is full.
  virtual shunt_buffer* allocate_memory(size_t bytes) = 0;
  virtual void release_memory(shunt_buffer* buffer) noexcept = 0;
  /// `offset` is in bytes.
  virtual void upload(shunt_buffer* buffer, size_t offset, const void* host, size_t bytes) = 0;
  virtual void download(shunt_buffer* buffer, size_t offset, void* host, size_t bytes) = 0;
  /// Gets only kernels that `supports` has accepted.
  virtual void run(const shunt_kernel& kernel) = 0;

 public:
  /// Of those five. If they may overlap, so do copies and kernels.
  enum class Calls { one_at_a_time, may_overlap };

  explicit BlockingDevice(Calls calls = Calls::one_at_a_time) : calls_(calls) {}

  shunt_buffer* allocate(size_t bytes) final {
    const std::unique_lock turn = take_turn();
    return allocate_memory(bytes);
  }
  void release(shunt_buffer* buffer) noexcept final {
    const std::unique_lock turn = take_turn();
    release_memory(buffer);
  }
  std::unique_ptr<Queue> create_queue() final { return std::make_unique<ThreadQueue>(*this); }
  std::unique_ptr<Event> create_event() final { return std::make_unique<QueuedEvent>(*this); }

 protected:
  /// Hold this in a `prepare` or an `allocate_pinned` that calls the driver, and never in `supports`.
  [[nodiscard]] std::unique_lock<std::mutex> take_turn() {
    return calls_ == Calls::one_at_a_time ? std::unique_lock(driver_mutex_) : std::unique_lock<std::mutex>();
  }

 private:
  struct Fault {
    Failure failure;
    uint64_t first_command_spared = UINT64_MAX;
  };

  /// One recording of an event.
  struct Mark {
    std::shared_ptr<Fault> fault;  ///< set before it is reached
    std::atomic<bool> is_reached = false;
  };

  /// It has one of a call, a mark to set, and a mark to wait for.
  struct Command {
    std::function<void()> call{};
    std::shared_ptr<Mark> recorded{};
    std::shared_ptr<Mark> awaited{};
    uint64_t number = 0;  ///< counted over all the device's queues
  };

  struct QueuedEvent : Event {
    explicit QueuedEvent(BlockingDevice& its_device) : device(its_device) {}

    bool done() override {
      if (!mark) return true;
      if (!mark->is_reached) return false;
      if (!mark->fault) return true;
      const std::lock_guard lock(device.mutex_);
      Fault& fault = *mark->fault;
      if (fault.failure.status() != SHUNT_FAILED)
        fault.first_command_spared = std::min(fault.first_command_spared, device.commands_given_);
      throw Failure(fault.failure);
    }

    BlockingDevice& device;
    std::shared_ptr<Mark> mark;
  };

  class ThreadQueue : public Queue {
   public:
    explicit ThreadQueue(BlockingDevice& device) : device_(device), thread_([this] { work(); }) {}

    ~ThreadQueue() override {
      {
        const std::lock_guard lock(device_.mutex_);
        is_closing_ = true;
      }
      device_.changed_.notify_all();
      thread_.join();
    }

    void upload(const shunt_copy& copy) override { add_copy(copy, &BlockingDevice::upload); }
    void download(const shunt_copy& copy) override { add_copy(copy, &BlockingDevice::download); }

    void launch(const shunt_kernel& kernel) override {
      if (!device_.supports(kernel))
        throw Failure(SHUNT_BAD_KERNEL, std::string("it does not support this ") + kernel.operation);
      add({.call = [this, kept = std::make_shared<KernelCopy>(kernel)] { device_.run(kept->get()); }});
    }

    void record(Event& event) override {
      auto mark = std::make_shared<Mark>();
      add({.recorded = mark});
      static_cast<QueuedEvent&>(event).mark = std::move(mark);
    }

    void wait(Event& event) override {
      if (const std::shared_ptr<Mark>& mark = static_cast<QueuedEvent&>(event).mark) add({.awaited = mark});
    }

   private:
    void add(Command command) {
      {
        const std::lock_guard lock(device_.mutex_);
        command.number = device_.commands_given_++;
        commands_.push_back(std::move(command));
      }
      device_.changed_.notify_all();
    }

    template <class Direction>
    void add_copy(shunt_copy copy, Direction direction) {
      if (copy.host_pitch == copy.row_bytes && copy.buffer_pitch == copy.row_bytes)
        copy.row_bytes *= std::exchange(copy.rows, 1);
      add({.call = [this, copy, direction] {
        for (uint64_t row = 0; row < copy.rows; ++row) {
          (device_.*direction)(copy.buffer, copy.buffer_offset + (row * copy.buffer_pitch),
                               static_cast<char*>(copy.host) + (row * copy.host_pitch), copy.row_bytes);
        }
      }});
    }

    // A queue that is closing still sets its marks, since another may be waiting for one.
    void work() {
      std::unique_lock lock(device_.mutex_);
      while (true) {
        device_.changed_.wait(lock, [&] { return is_closing_ || can_go_on(); });
        if (commands_.empty()) return;
        const Command command = std::move(commands_.front());
        commands_.pop_front();
        if (fault_ && command.number >= fault_->first_command_spared) fault_ = nullptr;
        if (!fault_ && is_closing_ && !command.recorded)
          fault_ = fault_of(SHUNT_FAILED, "its queue was destroyed");
        if (command.recorded) {
          command.recorded->fault = fault_;
          command.recorded->is_reached = true;
          device_.changed_.notify_all();
        } else if (!fault_) {
          lock.unlock();
          fault_ = command.awaited ? command.awaited->fault : device_.attempt(command.call);
          lock.lock();
        }
      }
    }

    [[nodiscard]] bool can_go_on() const {
      return !commands_.empty() && (!commands_.front().awaited || commands_.front().awaited->is_reached);
    }

    BlockingDevice& device_;
    std::deque<Command> commands_;
    bool is_closing_ = false;
    std::shared_ptr<Fault> fault_;  ///< only the thread uses this pointer
    std::thread thread_;
  };

  static std::shared_ptr<Fault> fault_of(shunt_status status, const char* text) {
    return std::make_shared<Fault>(Fault{{status, text}});
  }

  /// Null if it succeeds.
  std::shared_ptr<Fault> attempt(const std::function<void()>& call) {
    const std::unique_lock turn = take_turn();
    if (const std::lock_guard lock(mutex_); fatal_) return fatal_;
    shunt_message message;
    const shunt_status status = detail::guarded(&message, call);
    if (status == SHUNT_OK) return nullptr;
    std::shared_ptr<Fault> fault = fault_of(status, message.text);
    const std::lock_guard lock(mutex_);
    if (status == SHUNT_FAILED) fatal_ = fault;
    return fault;
  }

  Calls calls_;
  std::mutex driver_mutex_;
  std::mutex mutex_;  ///< for what follows, the queues' commands, and the faults. No call is made under it
  std::condition_variable changed_;
  uint64_t commands_given_ = 0;
  std::shared_ptr<Fault> fatal_;
};

}  // namespace shunt::plugin

#endif
