#include "plugins/open_device.hpp"

#include <sys/mman.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <shunt/kernel_copy.hpp>
#include <shunt/programs.hpp>
#include <thread>

#include "core/base/log.hpp"

namespace shunt {
namespace {

template <class Function, class... Arguments>
void call_for_nothing(Function* function, Arguments... arguments) {
  watchdog::enter_plugin();
  function(arguments...);
  watchdog::leave_plugin(true);
}

/// The kernel, or a copy if its owner may be gone before the plugin reads it.
class LastingKernel {
 public:
  explicit LastingKernel(const shunt_kernel& kernel) : kernel_(kernel) {
    if (!watchdog::may_be_left_behind()) return;
    kernel_ = copy_.emplace(kernel).get();
    kernel_.operation = kernel.operation;  // which lasts as long as the process
  }

  [[nodiscard]] const shunt_kernel* get() const { return &kernel_; }

 private:
  std::optional<plugin::KernelCopy> copy_;
  shunt_kernel kernel_;
};

}  // namespace

struct OpenDevice::State {
  State(const Plugin& plugin, bool trusted)
      : table(plugin.table()), isolation(plugin.isolation()), is_trusted(trusted) {}

  void free(shunt_queue* queue) const { call_for_nothing(table.destroy_queue, queue); }
  void free(shunt_event* event) const { call_for_nothing(table.destroy_event, event); }
  void free(shunt_buffer* buffer) const { call_for_nothing(table.release, device, buffer); }
  void free(void* memory) const {
    table.release_pinned != nullptr ? call_for_nothing(table.release_pinned, device, memory)
                                    : ::operator delete(memory);
  }

  template <class Handle>
  void keep(Handle* handle, std::vector<Handle*> State::* kept) {
    const std::lock_guard lock(mutex);
    (this->*kept).push_back(handle);
  }

  // The lock orders this after what a late call has kept.
  void revive() {
    const std::lock_guard lock(mutex);
    is_retired = false;
  }

  /// Throws a DeviceError if it is silent. A queue that fails has stopped.
  void wait_until_stopped(shunt_queue* queue) const {
    constexpr Seconds longest_wait = 5;
    const auto is_running = [&](auto... call) {
      try {
        call_checked(call...);
        return true;
      } catch (const DeviceError&) {
        return false;
      }
    };
    if (events.empty() || !is_running(table.record, queue, events.front())) return;
    int32_t is_done = 0;
    for (watchdog::Timeout deadline(longest_wait);
         is_running(table.poll, events.front(), &is_done) && is_done == 0; deadline.check())
      std::this_thread::sleep_for(std::chrono::microseconds(100));
  }

  void close() const {
    for (shunt_queue* queue : queues) wait_until_stopped(queue);
    for (shunt_queue* queue : queues) free(queue);
    for (shunt_event* event : events) free(event);
    for (shunt_buffer* buffer : buffers) free(buffer);
    for (void* memory : pinned) free(memory);
    call_for_nothing(table.close, device);
  }

  shunt_plugin table;
  std::optional<Isolation> isolation;
  bool is_trusted;
  shunt_device* device = nullptr;

  std::atomic<bool> is_retired = false;
  std::mutex mutex;
  std::string cause;
  // What has been let go of since.
  std::vector<shunt_queue*> queues;
  std::vector<shunt_event*> events;
  std::vector<shunt_buffer*> buffers;
  std::vector<void*> pinned;
};

void OpenDevice::supervise(const std::function<void()>& calls) const {
  if (state_->is_trusted) return watchdog::run_unwatched(calls);
  if (state_->is_retired) {
    const std::lock_guard lock(state_->mutex);
    throw DeviceError(SHUNT_FAILED, state_->cause);
  }
  try {
    state_->isolation ? calls() : watchdog::run(calls);
  } catch (const DeviceError& failure) {
    if (!failure.leaves_it_working()) retire(failure.what());
    throw;
  }
}

/// `call` gets the state. What it gives the plugin lies on its own stack, and it touches nothing else until
/// the plugin has returned in time.
template <class Call>
void OpenDevice::call(const Call& call) const {
  supervise([&] { watchdog::may_be_left_behind() ? call(*std::shared_ptr(state_)) : call(*state_); });
}

template <class Handle, class Make>
Handle* OpenDevice::make(const Make& make, std::vector<Handle*> State::* kept) const {
  Handle* result = nullptr;
  call([&](State& state) {
    const auto its_list = kept;
    Handle* made = nullptr;
    try {
      make(state, &made);
    } catch (const watchdog::LeftBehind& late) {
      if (late.call_succeeded) state.keep(made, its_list);
      throw;
    }
    result = made;
  });
  return result;
}

template <class Handle>
void OpenDevice::let_go(Handle* handle, std::vector<Handle*> State::* kept) const noexcept {
  bool was_passed_on = false;
  try {
    call([&](const State& state) {
      was_passed_on = true;
      state.free(handle);
    });
  } catch (const DeviceError&) {
    if (!was_passed_on) state_->keep(handle, kept);
  }
}

OpenDevice::OpenDevice(const Plugin& plugin, int index, bool is_trusted)
    : state_(std::make_shared<State>(plugin, is_trusted)) {
  call([index](State& state) {
    try {
      call_checked(state.table.open, index, &state.device);
    } catch (const watchdog::LeftBehind& late) {
      if (late.call_succeeded) state.table.close(state.device);
      throw;
    }
  });
}

OpenDevice::~OpenDevice() {
  try {
    constexpr Seconds longest_wait = 1;
    for (watchdog::Timeout deadline(longest_wait); state_.use_count() > 1; deadline.check())
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    state_->revive();
    call([](const State& state) { state.close(); });
  } catch (const std::exception& failure) {
    // Its driver may still use what it was given. Leak checkers are to see that this is meant.
    static std::mutex mutex;
    static auto* const left_open = new std::vector<std::shared_ptr<State>>;
    const std::lock_guard lock(mutex);
    left_open->push_back(state_);
    log_line(LogLevel::info, std::string("a device was left open, with its memory: ") + failure.what());
  }
}

void OpenDevice::retire(const std::string& cause) const {
  const std::lock_guard lock(state_->mutex);
  if (state_->is_trusted || state_->is_retired) return;
  state_->cause = cause;
  state_->is_retired = true;
  if (state_->isolation && state_->device != nullptr) state_->isolation->abandon(state_->device, cause);
}

bool OpenDevice::is_retired() const { return state_->is_retired; }

bool OpenDevice::supports(const shunt_kernel& kernel) const {
  const State& state = *state_;
  if (state.is_retired) return true;  // so that the next call reports the cause
  if (kernel.program != nullptr && plugin::program_version_of(kernel) > state.table.program_version)
    return false;
  return state.table.supports(state.device, &kernel) != 0;
}

shunt_readiness OpenDevice::prepare(const shunt_kernel& kernel, bool may_be_slow) const {
  shunt_readiness result = SHUNT_READY;
  if (state_->table.prepare == nullptr) return result;
  call([&](const State& state) {
    shunt_readiness readiness = SHUNT_READY;
    call_checked(state.table.prepare, state.device, LastingKernel(kernel).get(), may_be_slow ? 1 : 0,
                 &readiness);
    result = readiness;
  });
  return result;
}

shunt_buffer* OpenDevice::allocate(size_t bytes) const {
  return make([&](const State& state,
                  shunt_buffer** made) { call_checked(state.table.allocate, state.device, bytes, made); },
              &State::buffers);
}

void OpenDevice::release(shunt_buffer* buffer) const { let_go(buffer, &State::buffers); }

OpenDevice::PinnedMemory OpenDevice::allocate_pinned(size_t bytes) const {
  const auto pin = [&](const State& state, void** made) {
    call_checked(state.table.allocate_pinned, state.device, bytes, made);
  };
  void* memory = state_->table.allocate_pinned != nullptr ? make(pin, &State::pinned)
                                                          : ::operator new(bytes, std::nothrow);
  if (memory == nullptr) throw DeviceError(SHUNT_OUT_OF_MEMORY, "the host has no memory for its transfers");
  return {memory, [this](void* pinned) { let_go(pinned, &State::pinned); }};
}

OpenDevice::PinnedMemory OpenDevice::register_shared_pages(size_t bytes) const {
  if (state_->table.register_pinned == nullptr) return {};
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw DeviceError(SHUNT_OUT_OF_MEMORY, "the host has no memory for its transfers");
  bool is_registered = false;
  call([&](const State& state) {
    int32_t answer = 0;
    call_checked(state.table.register_pinned, state.device, pages, bytes, &answer);
    is_registered = answer != 0;
  });
  // The driver of a device that has failed may still use them, so they then stay.
  const auto unregister = [this, bytes](void* registered) {
    try {
      call([&](const State& state) {
        call_for_nothing(state.table.unregister_pinned, state.device, registered);
      });
      munmap(registered, bytes);
    } catch (const DeviceError& failure) {
      log_line(LogLevel::debug, failure.what());
    }
  };
  if (is_registered) return {pages, unregister};
  munmap(pages, bytes);
  return {};
}

std::shared_ptr<void> OpenDevice::export_copy(shunt_buffer* buffer, size_t bytes) const {
  shunt_export result{};
  call([&](const State& state) {
    shunt_export made{.size = sizeof made};
    call_checked(state.table.export_copy, state.device, buffer, bytes, &made);
    result = made;
  });
  return {result.address, [result](void* /*address*/) { result.release(result.context); }};
}

void OpenDevice::import_copy(const void* address, shunt_buffer* buffer, size_t bytes) const {
  call([&](const State& state) {
    call_checked(state.table.import_copy, state.device, address, buffer, bytes);
  });
}

OpenDevice::Queue OpenDevice::create_queue() const {
  return {make([](const State& state,
                  shunt_queue** made) { call_checked(state.table.create_queue, state.device, made); },
               &State::queues),
          [this](shunt_queue* queue) { let_go(queue, &State::queues); }};
}

OpenDevice::Event OpenDevice::create_event() const {
  return {make([](const State& state,
                  shunt_event** made) { call_checked(state.table.create_event, state.device, made); },
               &State::events),
          [this](shunt_event* event) { let_go(event, &State::events); }};
}

void OpenDevice::record(const Queue& queue, const Event& event) const {
  call([&](const State& state) { call_checked(state.table.record, queue.get(), event.get()); });
}

void OpenDevice::wait(const Queue& queue, const Event& event) const {
  call([&](const State& state) { call_checked(state.table.wait, queue.get(), event.get()); });
}

bool OpenDevice::done(const Event& event) const {
  bool result = false;
  call([&](const State& state) {
    int32_t is_done = 0;
    call_checked(state.table.poll, event.get(), &is_done);
    result = is_done != 0;
  });
  return result;
}

void OpenDevice::upload(const Queue& queue, const shunt_copy& copy) const {
  call([&](const State& state) {
    const shunt_copy lasting = copy;
    call_checked(state.table.upload, queue.get(), &lasting);
  });
}

void OpenDevice::download(const Queue& queue, const shunt_copy& copy) const {
  call([&](const State& state) {
    const shunt_copy lasting = copy;
    call_checked(state.table.download, queue.get(), &lasting);
  });
}

void OpenDevice::copy_from(const OpenDevice& source, const Queue& queue, const shunt_peer_copy& copy) const {
  call([&](const State& state) {
    const std::shared_ptr<const State> kept_open = source.state_;
    shunt_peer_copy lasting = copy;
    lasting.source_device = kept_open->device;
    call_checked(state.table.copy_from_peer, queue.get(), &lasting);
  });
}

void OpenDevice::launch(const Queue& queue, const shunt_kernel& kernel) const {
  call([&](const State& state) {
    call_checked(state.table.launch, queue.get(), LastingKernel(kernel).get());
  });
}

}  // namespace shunt
