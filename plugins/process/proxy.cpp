#include "plugins/process/proxy.hpp"

#include <pthread.h>

#include "core/base/stopwatch.hpp"
#include "plugins/process/proxy_device.hpp"

namespace shunt {
namespace {

using protocol::Call;

class Proxy {
 public:
  explicit Proxy(Command command)
      : command_(std::move(command)), connection_(std::make_shared<Connection>(command_)) {}

  /// Adds what the plugin says of itself to a table that has the functions. Gives the names of its
  /// operations.
  std::vector<std::string> load(shunt_plugin& table) {
    MessageReader reply = connection_->call(Call::load);
    table.name = (name_ = reply.take_text()).c_str();
    table.version = (version_ = reply.take_text()).c_str();
    table.program_version = reply.take<int32_t>();
    if (!reply.take<bool>()) table.set_option = nullptr;
    if (!reply.take<bool>()) {
      table.describe_link = nullptr;
      table.copy_from_peer = nullptr;
    }
    std::vector<std::string> operations;
    while (!reply.is_empty()) operations.push_back(reply.take_text());
    return operations;
  }

  void set_option(std::string_view name, std::string_view value) {
    const std::lock_guard lock(mutex_);
    set_up_by(Connection::request(Call::set_option, name, value));
  }

  // Most programs never start a device, and then keep no process.
  std::string fingerprint(size_t capacity) {
    const std::lock_guard lock(mutex_);
    const auto let_go = [this](void* /*unused*/) {
      if (!has_started_) connected(nullptr);
    };
    const std::unique_ptr<void, decltype(let_go)> afterwards(this, let_go);
    return set_up_by(Connection::request(Call::fingerprint, capacity)).take_text();
  }

  int32_t count_devices() {
    const std::lock_guard lock(mutex_);
    const MessageWriter request = Connection::request(Call::count_devices);
    try {
      const auto count = (has_started_ ? running()->call(request) : set_up_by(request)).take<int32_t>();
      has_started_ = true;
      return count;
    } catch (const DeviceError&) {
      if (!has_started_) connected(nullptr);
      throw;
    }
  }

  template <class Info, class... Arguments>
  Info describe(Call call, const Arguments&... arguments) {
    const std::lock_guard lock(mutex_);
    return running()->call(call, arguments...).template take<Info>();
  }

  shunt_device* open(int32_t index) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Connection> connection = running();
    const auto info = connection->call(Call::describe, index).take<shunt_device_info>();
    connection->add_device();
    lock.unlock();
    plugin::Device* device = new ProxyDevice(connection, index, (info.flags & SHUNT_DEVICE_NEVER_WAITS) != 0);
    return reinterpret_cast<shunt_device*>(device);
  }

  void end_if_unused_for(Seconds seconds) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock && connection_ && !connection_->has_devices() && since_last_use_.elapsed() > seconds)
      connected(nullptr);
  }

  /// It may be null, or have ended.
  std::shared_ptr<Connection> latest() {
    const std::lock_guard lock(latest_mutex_);
    return connection_;
  }

 private:
  void connected(std::shared_ptr<Connection> next) {
    const std::lock_guard lock(latest_mutex_);
    connection_.swap(next);
  }

  std::shared_ptr<Connection> running() {
    since_last_use_ = {};
    if (connection_ && !connection_->process().ending()) return connection_;
    if (connection_) connection_->process().wait_until_gone();
    auto next = std::make_shared<Connection>(command_);
    next->call(Call::load);
    for (const MessageWriter& request : set_up_) next->call(request);
    connected(next);
    return next;
  }

  /// Makes a call that each later process needs too.
  MessageReader set_up_by(const MessageWriter& request) {
    MessageReader reply = running()->call(request);
    set_up_.push_back(request);
    return reply;
  }

  Command command_;
  std::string name_;
  std::string version_;
  std::mutex mutex_;
  std::vector<MessageWriter> set_up_;
  bool has_started_ = false;
  Stopwatch since_last_use_;
  std::mutex latest_mutex_;  ///< a change of `connection_` takes both
  std::shared_ptr<Connection> connection_;
};

// A table's functions take no context, so each proxy has functions of its own, which find it here.
constexpr size_t most_proxies = 32;
std::array<std::atomic<Proxy*>, most_proxies> proxies;

template <class Work>
shunt_status guarded(shunt_message* message, const Work& work) {
  return plugin::detail::guarded(message, [&] { as_a_plugin(work); });
}

template <size_t Slot>
void add_functions(shunt_plugin& table) {
  static constexpr auto proxy = []() -> Proxy& { return *proxies[Slot]; };
  table.set_option = [](const char* name, const char* value, shunt_message* message) {
    return guarded(message, [&] { proxy().set_option(name, value); });
  };
  table.fingerprint = [](char* text, size_t capacity, shunt_message* message) {
    return guarded(message, [&] { plugin::write_text(text, capacity, proxy().fingerprint(capacity)); });
  };
  table.count_devices = [](int32_t* count, shunt_message* message) {
    return guarded(message, [&] { *count = proxy().count_devices(); });
  };
  table.describe = [](int32_t index, shunt_device_info* info, shunt_message* message) {
    return guarded(message,
                   [&] { *info = proxy().template describe<shunt_device_info>(Call::describe, index); });
  };
  table.describe_link = [](int32_t from, int32_t to, shunt_link_info* info, shunt_message* message) {
    return guarded(
        message, [&] { *info = proxy().template describe<shunt_link_info>(Call::describe_link, from, to); });
  };
  table.open = [](int32_t index, shunt_device** device, shunt_message* message) {
    return guarded(message, [&] { *device = proxy().open(index); });
  };
  table.begin_range = [](const char* name) { Connection::begin_range(proxy().latest(), name); };
}

/// Gives the proxy a slot for as long as the result lasts, and the table the functions of that slot.
std::shared_ptr<void> publish(const std::shared_ptr<Proxy>& proxy, shunt_plugin& table) {
  static constexpr auto adders = []<size_t... Slot>(std::index_sequence<Slot...>) {
    return std::array{&add_functions<Slot>...};
  }(std::make_index_sequence<most_proxies>{});
  // A forked child calls none of its parent's.
  [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] {
    for (std::atomic<Proxy*>& each : proxies) each = nullptr;
  });
  for (size_t slot = 0; slot < most_proxies; ++slot) {
    if (Proxy* none = nullptr; !proxies[slot].compare_exchange_strong(none, proxy.get())) continue;
    adders[slot](table);
    return {proxy.get(), [proxy, slot](void* /*unused*/) { proxies[slot] = nullptr; }};
  }
  throw Error("at most " + std::to_string(most_proxies) + " plugins can have a process of their own");
}

void abandon(shunt_device* device, const std::string& cause) {
  static_cast<ProxyDevice&>(plugin::detail::of(device)).abandon(cause);
}

}  // namespace

std::function<Plugin()> start_isolated_plugin(const std::string& file, const Command& command) {
  return [file, proxy = std::make_shared<Proxy>(command)] {
    shunt_plugin table{
        .size = sizeof table, .abi_major = SHUNT_ABI_MAJOR, .end_range = Connection::end_range};
    plugin::detail::add_device_functions(table);
    plugin::detail::add_queue_functions(table);
    table.register_pinned = nullptr;
    table.unregister_pinned = nullptr;
    Isolation isolation{.proxy = publish(proxy, table),
                        .abandon = abandon,
                        .end_if_unused_for = [proxy](Seconds seconds) { proxy->end_if_unused_for(seconds); },
                        .file = file};
    isolation.operation_names = proxy->load(table);
    return Plugin(&table, std::move(isolation));
  };
}

}  // namespace shunt
