#include "plugins/plugin.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "plugins/plugin_operation.hpp"

namespace shunt {
namespace {

// The text must come back unchanged from a stored profile, and must not drive the user's terminal.
template <size_t Capacity>
std::string text_of(const char (&field)[Capacity]) {
  std::string text(field, strnlen(field, Capacity));
  std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

bool is_valid_name(const char* name) {
  const std::string_view text = name == nullptr ? "" : name;
  return !text.empty() && text.size() <= 32 &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == std::string_view::npos;
}

template <class... Functions>
bool all_present(Functions*... functions) {
  return ((functions != nullptr) && ...);
}

}  // namespace

Plugin::Plugin(const shunt_plugin* table, std::optional<Isolation> isolation)
    : isolation_(std::move(isolation)) {
  if (table == nullptr) throw Error("shunt_plugin_entry returned no table");
  if (table->abi_major != SHUNT_ABI_MAJOR) {
    throw Error(
        fmt::format("it was built for ABI {}, and this shunt has ABI {}", table->abi_major, SHUNT_ABI_MAJOR));
  }
  if (table->size < SHUNT_PLUGIN_MINIMUM_SIZE) {
    throw Error(
        fmt::format("its table has {} bytes, and the least is {}", table->size, SHUNT_PLUGIN_MINIMUM_SIZE));
  }
  std::memcpy(&table_, table, std::min(table->size, sizeof table_));
  const shunt_plugin& t = table_;
  if (!is_valid_name(t.name)) throw Error("its name is not 1 to 32 lower-case letters, digits, '_' or '-'");
  if (!all_present(t.version, t.fingerprint, t.count_devices, t.describe, t.open, t.close, t.supports,
                   t.allocate, t.release, t.create_queue, t.destroy_queue, t.create_event, t.destroy_event,
                   t.record, t.wait, t.poll, t.upload, t.download, t.launch)) {
    throw Error("a required member of its table is null");
  }
  if ((t.allocate_pinned == nullptr) != (t.release_pinned == nullptr)) {
    throw Error("its table has only one of allocate_pinned and release_pinned");
  }
  if ((t.begin_range == nullptr) != (t.end_range == nullptr))
    throw Error("its table has only one of begin_range and end_range");
  if ((t.describe_link == nullptr) != (t.copy_from_peer == nullptr))
    throw Error("its table has only one of describe_link and copy_from_peer");
  if ((t.register_pinned == nullptr) != (t.unregister_pinned == nullptr))
    throw Error("its table has only one of register_pinned and unregister_pinned");
  if (t.dlpack_type != 0 && !all_present(t.export_copy, t.import_copy))
    throw Error("its table has a dlpack_type, but not both export_copy and import_copy");
  check_operations(t);
}

std::vector<std::string> Plugin::operation_names() const {
  if (isolation_) return isolation_->operation_names;
  std::vector<std::string> names;
  for (const shunt_operation* operation : operations_of(table_)) names.emplace_back(operation->name);
  return names;
}

void Plugin::supervise(const std::function<void()>& calls) const {
  isolation_ ? calls() : watchdog::run(calls);
}

void Plugin::set_options(const std::vector<PluginOption>& options) {
  for (const auto& [plugin, option, value] : options) {
    if (plugin != name()) continue;
    try {
      if (table_.set_option == nullptr) throw Error("it takes no options");
      call_checked(table_.set_option, option.c_str(), value.c_str());
    } catch (const Error& failure) {
      throw Error(
          fmt::format("SHUNT_PLUGIN_OPTIONS has {}.{}=\"{}\": {}", plugin, option, value, failure.what()));
    }
    options_ += fmt::format("\n{}={}", option, value);
  }
}

std::string Plugin::fingerprint() const {
  std::string text(16384, '\0');
  call_checked(table_.fingerprint, text.data(), text.size());
  text.resize(strnlen(text.data(), text.size()));
  for (const std::string& operation : operation_names()) text += "\n" + operation;
  return fmt::format("{} {}\n{}{}", table_.name, table_.version, text, options_);
}

std::vector<DeviceFacts> Plugin::enumerate() const {
  std::vector<DeviceFacts> devices;
  supervise([&] {
    int32_t count = 0;
    call_checked(table_.count_devices, &count);
    if (count <= 0) throw DeviceError(SHUNT_FAILED, "it found no device");
    for (int index = 0; index < count; ++index) devices.push_back(describe(index));
  });
  return devices;
}

DeviceFacts Plugin::describe(int index) const {
  shunt_device_info info{.size = sizeof info};
  call_checked(table_.describe, index, &info);
  if (info.alignment_bytes != 0 &&
      (!std::has_single_bit(info.alignment_bytes) || info.alignment_bytes > 65536)) {
    throw DeviceError(SHUNT_FAILED, fmt::format("its alignment of {} is not a power of two up to 65536",
                                                info.alignment_bytes));
  }
  return {text_of(info.name),
          text_of(info.driver),
          text_of(info.capability),
          text_of(info.address),
          info.memory_bytes,
          info.compute_units,
          info.flags,
          {info.largest_buffer_bytes, info.largest_extent, info.alignment_bytes}};
}

LinkFacts Plugin::describe_link(int from, int to) const {
  LinkFacts link;
  if (table_.describe_link == nullptr) return link;
  supervise([&] {
    shunt_link_info info{.size = sizeof info};
    call_checked(table_.describe_link, from, to, &info);
    link = {text_of(info.kind), info.has_peer_access != 0};
  });
  return link;
}

}  // namespace shunt
