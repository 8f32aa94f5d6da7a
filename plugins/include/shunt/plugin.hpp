// Write a backend as C++ classes that throw, and get the table of <shunt/plugin.h> from `table_for`.
// Each method has the contract of the C function of the same name.
#pragma once

#if __cplusplus < 202002L
#error "shunt's headers need C++20. Compile with -std=c++20 or later."
#else

#include <shunt/plugin.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace shunt::plugin {

/// Any other exception counts as SHUNT_FAILED, except that std::bad_alloc is SHUNT_OUT_OF_MEMORY.
class Failure : public std::runtime_error {
 public:
  Failure(shunt_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] shunt_status status() const { return status_; }

 private:
  shunt_status status_;
};

/// Something with one owner, used through a base class.
class Handle {
 public:
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  virtual ~Handle() = default;
};

/// As it stands, this is the event of a device whose commands block.
class Event : public Handle {
 public:
  virtual bool done() { return true; }
};

class Queue : public Handle {
 public:
  virtual void upload(const shunt_copy& copy) = 0;
  virtual void download(const shunt_copy& copy) = 0;
  virtual void launch(const shunt_kernel& kernel) = 0;
  /// Only for a backend whose `describe_link` gives peer access. See `source_of`.
  virtual void copy_from_peer(const shunt_peer_copy& /*copy*/) {
    throw Failure(SHUNT_FAILED, "it cannot copy from a peer");
  }
  /// A queue whose commands block needs neither of these.
  virtual void record(Event& /*event*/) {}
  virtual void wait(Event& /*event*/) {}
};

class Device : public Handle {
 public:
  virtual bool supports(const shunt_kernel& kernel) = 0;
  virtual shunt_readiness prepare(const shunt_kernel& /*kernel*/, bool /*may_be_slow*/) {
    return SHUNT_READY;
  }
  virtual shunt_buffer* allocate(size_t bytes) = 0;
  virtual void release(shunt_buffer* buffer) noexcept = 0;
  virtual void* allocate_pinned(size_t bytes) {
    takes_any_memory_ = true;
    return ::operator new(bytes);
  }
  virtual void release_pinned(void* memory) noexcept { ::operator delete(memory); }
  /// False if it cannot. As it stands, it accepts the memory unless `allocate_pinned` is overridden.
  virtual bool register_pinned(void* /*memory*/, size_t /*bytes*/) {
    if (!takes_any_memory_) release_pinned(allocate_pinned(1));
    return takes_any_memory_;
  }
  virtual void unregister_pinned(void* /*memory*/) noexcept {}
  /// These two are only for a backend with a `dlpack_type`. The result's deleter releases the copy.
  virtual std::shared_ptr<void> export_copy(shunt_buffer* /*buffer*/, size_t /*bytes*/) {
    throw Failure(SHUNT_BAD_KERNEL, "it cannot export memory");
  }
  virtual void import_copy(const void* /*address*/, shunt_buffer* /*buffer*/, size_t /*bytes*/) {
    throw Failure(SHUNT_BAD_KERNEL, "it cannot import memory");
  }
  virtual std::unique_ptr<Queue> create_queue() = 0;
  virtual std::unique_ptr<Event> create_event() { return std::make_unique<Event>(); }

 private:
  std::atomic<bool> takes_any_memory_ = false;
};

class Backend : public Handle {
 public:
  virtual std::string fingerprint() = 0;
  virtual int count_devices() = 0;
  virtual void describe(int index, shunt_device_info& info) = 0;
  virtual std::unique_ptr<Device> open(int index) = 0;
  virtual void describe_link(int /*from*/, int /*to*/, shunt_link_info& /*info*/) {}
  virtual int32_t program_version() { return 0; }
  virtual int32_t dlpack_type() { return 0; }
  virtual void begin_range(const char* /*name*/) noexcept {}
  virtual void end_range() noexcept {}

  virtual void set_option(std::string_view name, std::string_view /*value*/) {
    throw Failure(SHUNT_FAILED, "it has no option " + std::string(name));
  }
  /// They, and the list, last as long as the process.
  virtual std::span<const shunt_operation* const> operations() { return {}; }
};

/// One that this backend has opened.
inline Device& source_of(const shunt_peer_copy& copy) {
  return *reinterpret_cast<Device*>(copy.source_device);
}

/// Copies what fits, and always ends it with a zero.
inline void write_text(char* field, size_t capacity, std::string_view text) {
  field[text.copy(field, capacity - 1)] = '\0';
}
template <size_t Capacity>
void write_text(char (&field)[Capacity], std::string_view text) {
  write_text(field, Capacity, text);
}

/// shunt's cache of compiled kernels, for one compiler and target.
class KernelCache {
 public:
  KernelCache(const shunt_host& host, std::string options, std::string target, std::string compiler)
      : host_(host),
        options_(std::move(options)),
        target_(std::move(target)),
        compiler_(std::move(compiler)) {}

  [[nodiscard]] std::optional<std::string> load(const std::string& source) const {
    std::optional<std::string> binary;
    const auto receive = [](void* context, const void* data, size_t bytes) {
      static_cast<std::optional<std::string>*>(context)->emplace(static_cast<const char*>(data), bytes);
    };
    const shunt_cache_key key = key_for(source);
    host_.cache_load(&key, receive, &binary);
    return binary;
  }

  void store(const std::string& source, std::string_view binary) const {
    const shunt_cache_key key = key_for(source);
    host_.cache_store(&key, binary.data(), binary.size());
  }

 private:
  [[nodiscard]] shunt_cache_key key_for(const std::string& source) const {
    return {sizeof(shunt_cache_key), source.c_str(), options_.c_str(), target_.c_str(), compiler_.c_str()};
  }

  const shunt_host& host_;
  std::string options_;
  std::string target_;
  std::string compiler_;
};

namespace detail {

template <class Body>
shunt_status guarded(shunt_message* message, const Body& body) noexcept {
  try {
    body();
    return SHUNT_OK;
  } catch (const Failure& failure) {
    write_text(message->text, failure.what());
    return failure.status();
  } catch (const std::bad_alloc&) {
    write_text(message->text, "out of memory");
    return SHUNT_OUT_OF_MEMORY;
  } catch (const std::exception& failure) {
    write_text(message->text, failure.what());
  } catch (...) {
    write_text(message->text, "an exception of an unknown type");
  }
  return SHUNT_FAILED;
}

inline Device& of(shunt_device* device) { return *reinterpret_cast<Device*>(device); }
inline Queue& of(shunt_queue* queue) { return *reinterpret_cast<Queue*>(queue); }
inline Event& of(shunt_event* event) { return *reinterpret_cast<Event*>(event); }

inline void add_device_functions(shunt_plugin& table) {
  table.close = [](shunt_device* device) { delete &of(device); };
  table.supports = [](shunt_device* device, const shunt_kernel* kernel) -> int32_t {
    shunt_message unused;
    bool supported = false;
    guarded(&unused, [&] { supported = of(device).supports(*kernel); });
    return supported ? 1 : 0;
  };
  table.prepare = [](shunt_device* device, const shunt_kernel* kernel, int32_t may_be_slow,
                     shunt_readiness* readiness, shunt_message* message) {
    return guarded(message, [&] { *readiness = of(device).prepare(*kernel, may_be_slow != 0); });
  };
  table.allocate = [](shunt_device* device, uint64_t bytes, shunt_buffer** buffer, shunt_message* message) {
    return guarded(message, [&] { *buffer = of(device).allocate(bytes); });
  };
  table.release = [](shunt_device* device, shunt_buffer* buffer) { of(device).release(buffer); };
  table.allocate_pinned = [](shunt_device* device, uint64_t bytes, void** memory, shunt_message* message) {
    return guarded(message, [&] { *memory = of(device).allocate_pinned(bytes); });
  };
  table.release_pinned = [](shunt_device* device, void* memory) { of(device).release_pinned(memory); };
  table.register_pinned = [](shunt_device* device, void* memory, uint64_t bytes, int32_t* is_registered,
                             shunt_message* message) {
    return guarded(message, [&] { *is_registered = of(device).register_pinned(memory, bytes) ? 1 : 0; });
  };
  table.unregister_pinned = [](shunt_device* device, void* memory) { of(device).unregister_pinned(memory); };
  table.export_copy = [](shunt_device* device, shunt_buffer* buffer, uint64_t bytes, shunt_export* copy,
                         shunt_message* message) {
    return guarded(message, [&] {
      auto* owner = new std::shared_ptr<void>(of(device).export_copy(buffer, bytes));
      copy->address = owner->get();
      copy->context = owner;
      copy->release = [](void* context) { delete static_cast<std::shared_ptr<void>*>(context); };
    });
  };
  table.import_copy = [](shunt_device* device, const void* address, shunt_buffer* buffer, uint64_t bytes,
                         shunt_message* message) {
    return guarded(message, [&] { of(device).import_copy(address, buffer, bytes); });
  };
  table.create_queue = [](shunt_device* device, shunt_queue** queue, shunt_message* message) {
    return guarded(message,
                   [&] { *queue = reinterpret_cast<shunt_queue*>(of(device).create_queue().release()); });
  };
  table.create_event = [](shunt_device* device, shunt_event** event, shunt_message* message) {
    return guarded(message,
                   [&] { *event = reinterpret_cast<shunt_event*>(of(device).create_event().release()); });
  };
}

inline void add_queue_functions(shunt_plugin& table) {
  table.destroy_queue = [](shunt_queue* queue) { delete &of(queue); };
  table.destroy_event = [](shunt_event* event) { delete &of(event); };
  table.record = [](shunt_queue* queue, shunt_event* event, shunt_message* message) {
    return guarded(message, [&] { of(queue).record(of(event)); });
  };
  table.wait = [](shunt_queue* queue, shunt_event* event, shunt_message* message) {
    return guarded(message, [&] { of(queue).wait(of(event)); });
  };
  table.poll = [](shunt_event* event, int32_t* done, shunt_message* message) {
    return guarded(message, [&] { *done = of(event).done() ? 1 : 0; });
  };
  table.upload = [](shunt_queue* queue, const shunt_copy* copy, shunt_message* message) {
    return guarded(message, [&] { of(queue).upload(*copy); });
  };
  table.download = [](shunt_queue* queue, const shunt_copy* copy, shunt_message* message) {
    return guarded(message, [&] { of(queue).download(*copy); });
  };
  table.copy_from_peer = [](shunt_queue* queue, const shunt_peer_copy* copy, shunt_message* message) {
    return guarded(message, [&] { of(queue).copy_from_peer(*copy); });
  };
  table.launch = [](shunt_queue* queue, const shunt_kernel* kernel, shunt_message* message) {
    return guarded(message, [&] { of(queue).launch(*kernel); });
  };
}

}  // namespace detail

/// The table to return from `shunt_plugin_entry`. It makes one `YourBackend`, from `*host` if that has such a
/// constructor, and never destroys it, because drivers do not survive static destructors.
template <class YourBackend>
const shunt_plugin* table_for(const shunt_host* host, const char* name, const char* version) {
  using detail::guarded;
  static Backend* const backend = [&] {
    if constexpr (std::is_constructible_v<YourBackend, const shunt_host&>) {
      return new YourBackend(*host);
    } else {
      return new YourBackend();
    }
  }();
  static const shunt_plugin table = [&] {
    shunt_plugin made{};
    made.size = sizeof made;
    made.abi_major = SHUNT_ABI_MAJOR;
    made.name = name;
    made.version = version;
    made.program_version = backend->program_version();
    made.dlpack_type = backend->dlpack_type();
    made.fingerprint = [](char* text, size_t capacity, shunt_message* message) {
      return guarded(message, [&] { write_text(text, capacity, backend->fingerprint()); });
    };
    made.count_devices = [](int32_t* count, shunt_message* message) {
      return guarded(message, [&] { *count = backend->count_devices(); });
    };
    made.describe = [](int32_t index, shunt_device_info* info, shunt_message* message) {
      return guarded(message, [&] {
        shunt_device_info whole{};
        whole.size = std::min(info->size, sizeof whole);
        backend->describe(index, whole);
        std::memcpy(info, &whole, whole.size);
      });
    };
    made.describe_link = [](int32_t from, int32_t to, shunt_link_info* info, shunt_message* message) {
      return guarded(message, [&] {
        shunt_link_info whole{};
        whole.size = std::min(info->size, sizeof whole);
        backend->describe_link(from, to, whole);
        std::memcpy(info, &whole, whole.size);
      });
    };
    made.open = [](int32_t index, shunt_device** device, shunt_message* message) {
      return guarded(message,
                     [&] { *device = reinterpret_cast<shunt_device*>(backend->open(index).release()); });
    };
    made.begin_range = [](const char* range) { backend->begin_range(range); };
    made.end_range = [] { backend->end_range(); };
    made.set_option = [](const char* option, const char* value, shunt_message* message) {
      return guarded(message, [&] { backend->set_option(option, value); });
    };
    made.operations = backend->operations().data();
    made.operation_count = static_cast<int32_t>(backend->operations().size());
    detail::add_device_functions(made);
    detail::add_queue_functions(made);
    return made;
  }();
  return &table;
}

}  // namespace shunt::plugin

#endif
