#include "plugins/process/proxy_device.hpp"

#include <sys/mman.h>

#include "core/types/dtype.hpp"

namespace shunt {
namespace {

using protocol::Call;

/// Empty if it is too long to remember.
std::string key_of(shunt_kernel kernel) {
  constexpr size_t longest_key = 8192;
  // A program's real numbers may be new in each step of a loop, and are only its arguments.
  std::vector<shunt_scalar> scalars(kernel.scalars, kernel.scalars + kernel.scalar_count);
  for (int32_t index = 0; kernel.program != nullptr && index < kernel.program->step_count; ++index) {
    const shunt_step& step = kernel.program->steps[index];
    if (step.opcode == SHUNT_OP_SCALAR && is_floating(static_cast<DType>(step.dtype)))
      scalars[step.operands[0]] = {};
  }
  kernel.scalars = scalars.data();
  MessageWriter message;
  protocol::add_kernel(message, kernel);
  return message.bytes().size() <= longest_key ? message.bytes() : "";
}

size_t hash_of(const shunt_program& program) {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(program.steps),
                                        static_cast<size_t>(program.step_count) * sizeof *program.steps});
}

MessageWriter with_kernel(MessageWriter request, const shunt_kernel& kernel) {
  protocol::add_kernel(request, kernel);
  return request;
}

}  // namespace

class ProxyDevice::Event : public plugin::Event {
 public:
  explicit Event(ProxyDevice& device)
      : connection_(*device.connection_),
        handle_(connection_.call(Call::create_event, device.handle_).take<void*>()) {}
  ~Event() override { connection_.let_go(Call::destroy_event, handle_); }

  static void* handle_of(plugin::Event& event) { return static_cast<Event&>(event).handle_; }

  bool done() override {
    return as_a_plugin([&] { return connection_.call(Call::poll, handle_).take<int32_t>() != 0; });
  }

 private:
  Connection& connection_;
  void* handle_;
};

class ProxyDevice::Queue : public plugin::Queue {
 public:
  explicit Queue(ProxyDevice& device)
      : device_(device),
        connection_(*device.connection_),
        handle_(connection_.call(Call::create_queue, device.handle_).take<void*>()) {}
  ~Queue() override { connection_.let_go(Call::destroy_queue, handle_); }

  void upload(const shunt_copy& copy) override { transfer(Call::upload, copy); }
  void download(const shunt_copy& copy) override { transfer(Call::download, copy); }
  void record(plugin::Event& event) override { send(Call::record, Event::handle_of(event)); }
  void wait(plugin::Event& event) override { send(Call::wait, Event::handle_of(event)); }

  void launch(const shunt_kernel& kernel) override {
    if (kernel.program == nullptr || !device_.never_waits_) return launch_now(kernel);
    const size_t program = hash_of(*kernel.program);
    if (!launched_programs_.find(program)) {
      launch_now(kernel);
      return launched_programs_.store(program, true);
    }
    // A round trip for each would show in a loop of small steps.
    constexpr int most_held = 16;
    if (!held_) held_ = Connection::request(Call::launch_deferred, handle_);
    protocol::add_kernel(*held_, kernel);
    if (++held_count_ == most_held) as_a_plugin([&] { post_what_is_held(); });
  }

  void copy_from_peer(const shunt_peer_copy& copy) override {
    const auto& source = static_cast<const ProxyDevice&>(plugin::source_of(copy));
    if (source.connection_ != device_.connection_)
      throw plugin::Failure(SHUNT_OUT_OF_MEMORY, "the other device's process has ended");
    shunt_peer_copy there = copy;
    there.source_device = source.handle_;
    send(Call::copy_from_peer, there);
  }

 private:
  template <class... Arguments>
  void send(Call call, const Arguments&... arguments) {
    as_a_plugin([&] {
      post_what_is_held();
      connection_.call(call, handle_, arguments...);
    });
  }

  void launch_now(const shunt_kernel& kernel) {
    as_a_plugin([&] {
      post_what_is_held();
      connection_.call(with_kernel(Connection::request(Call::launch, handle_), kernel));
    });
  }

  void post_what_is_held() {
    held_count_ = 0;
    if (const std::optional<MessageWriter> request = std::exchange(held_, {})) connection_.post(*request);
  }

  void transfer(Call call, const shunt_copy& copy) {
    const auto [staging, offset] = device_.locate(copy.host);
    send(call, staging, copy, offset);
  }

  ProxyDevice& device_;
  Connection& connection_;
  void* handle_;
  /// Only these are held back, so that a refusal comes from the call with the kernel that is refused.
  BoundedCache<size_t, bool> launched_programs_{256};
  std::optional<MessageWriter> held_;
  int held_count_ = 0;
};

ProxyDevice::ProxyDevice(std::shared_ptr<Connection> connection, int32_t index, bool never_waits)
    : connection_(std::move(connection)), never_waits_(never_waits) {
  try {
    handle_ = connection_->call(Call::open, index).take<shunt_device*>();
  } catch (const DeviceError& failure) {
    abandon(failure.what());
    throw;
  }
}

ProxyDevice::~ProxyDevice() {
  connection_->let_go(Call::close, handle_);
  abandon("it was closed");
}

void ProxyDevice::abandon(const std::string& cause) {
  if (!is_abandoned_.exchange(true)) connection_->remove_device(cause);
}

bool ProxyDevice::supports(const shunt_kernel& kernel) {
  const std::string key = key_of(kernel);
  if (const std::optional<bool> known = supported_.find(key)) return *known;
  try {
    const bool does = connection_->call(with_kernel(Connection::request(Call::supports, handle_), kernel))
                          .take<int32_t>() != 0;
    if (!key.empty()) supported_.store(key, does);
    return does;
  } catch (const DeviceError&) {
    return true;  // so that the next call reports the cause
  }
}

shunt_readiness ProxyDevice::prepare(const shunt_kernel& kernel, bool may_be_slow) {
  const std::string key = key_of(kernel);
  if (prepared_.find(key)) return SHUNT_READY;
  const MessageWriter request =
      with_kernel(Connection::request(Call::prepare, handle_, int32_t{may_be_slow ? 1 : 0}), kernel);
  const auto readiness = as_a_plugin([&] { return connection_->call(request).take<shunt_readiness>(); });
  if (readiness != SHUNT_NOT_READY && !key.empty()) prepared_.store(key, true);
  return readiness;
}

shunt_buffer* ProxyDevice::allocate(size_t bytes) {
  return as_a_plugin([&] { return connection_->call(Call::allocate, handle_, bytes).take<shunt_buffer*>(); });
}

void ProxyDevice::release(shunt_buffer* buffer) noexcept {
  connection_->let_go(Call::release, handle_, buffer);
}

void* ProxyDevice::allocate_pinned(size_t bytes) {
  return as_a_plugin([&] {
    MessageReader reply = connection_->call(Call::allocate_pinned, handle_, bytes);
    Staging staging{.bytes = bytes, .handle = reply.take<void*>()};
    try {
      staging.mapping = connection_->process().map(reply.take<size_t>(), bytes);
    } catch (const DeviceError&) {
      connection_->let_go(Call::release_pinned, handle_, staging.handle);
      throw;
    }
    // Otherwise the first transfer would meet a fault on every page.
    madvise(staging.mapping.get(), bytes, MADV_POPULATE_WRITE);
    const std::lock_guard lock(mutex_);
    return stagings_.emplace_back(std::move(staging)).mapping.get();
  });
}

void ProxyDevice::release_pinned(void* memory) noexcept {
  std::unique_lock lock(mutex_);
  const auto found =
      std::ranges::find(stagings_, memory, [](const Staging& each) { return each.mapping.get(); });
  void* handle = found->handle;
  stagings_.erase(found);
  lock.unlock();
  connection_->let_go(Call::release_pinned, handle_, handle);
}

std::pair<void*, size_t> ProxyDevice::locate(const void* host) {
  const std::lock_guard lock(mutex_);
  for (const auto& [mapping, bytes, handle] : stagings_) {
    const size_t offset = reinterpret_cast<uintptr_t>(host) - reinterpret_cast<uintptr_t>(mapping.get());
    if (offset < bytes) return {handle, offset};
  }
  throw plugin::Failure(SHUNT_FAILED, "a copy names memory that is not pinned");
}

std::unique_ptr<plugin::Queue> ProxyDevice::create_queue() {
  return as_a_plugin([&] { return std::make_unique<Queue>(*this); });
}

std::unique_ptr<plugin::Event> ProxyDevice::create_event() {
  return as_a_plugin([&] { return std::make_unique<Event>(*this); });
}

}  // namespace shunt
