#include "runtime/inventory/inventory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "core/base/text.hpp"
#include "plugins/process/proxy.hpp"
#include "runtime/inventory/host_operations.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/os/process.hpp"
#include "runtime/profile/host_services.hpp"

namespace shunt {

std::vector<std::string> with_own_plugin_folder(std::vector<std::string> folders) {
  const std::string own = process::library_folder() + "/shunt/plugins";
  if (std::error_code absent; std::filesystem::exists(own, absent)) folders.push_back(own);
  return folders;
}

Inventory::Inventory(const Options& options)
    : cache_dir_(options.cache_dir),
      plugin_folders_(options.plugin_folders),
      plugin_options_(options.plugin_options),
      cache_limit_bytes_(options.cache_limit_bytes),
      isolates_(options.isolates.value_or(process::is_preloaded())) {
  watchdog::set_timeout(options.timeout);
  platforms_.push_back(std::make_unique<Platform>(cpu_plugin(host_services()), Device::Memory::host));
  cpu_ = platforms_.front()->devices().front();
  if (process::is_preloaded()) cpu_->run_routines_aside();
}

void Inventory::relocate(const Options& options) {
  const std::lock_guard lock(mutex_);
  const bool isolates = options.isolates.value_or(process::is_preloaded());
  cache_limit_bytes_ = options.cache_limit_bytes;
  if (isolates == isolates_ && options.cache_dir == cache_dir_ && options.plugin_folders == plugin_folders_ &&
      options.plugin_options == plugin_options_)
    return;
  if (loaded_) {
    throw Error(
        "configure: cache_dir, plugin_path and plugin_options cannot change once the plugins have been "
        "loaded, and nor can isolate");
  }
  cache_dir_ = options.cache_dir;
  plugin_folders_ = options.plugin_folders;
  plugin_options_ = options.plugin_options;
  isolates_ = isolates;
}

std::unique_ptr<ProcessLock> Inventory::wait_for_lock() const {
  while (true) {
    auto lock = std::make_unique<ProcessLock>(lock_path());
    if (lock->state() != ProcessLock::State::busy) return lock;
    if (process::is_exiting()) throw Error("the program ended while another was measuring");
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

std::string Inventory::cannot_store(const Device& device) const {
  return fmt::format(
      "{}: cannot store its profile in \"{}\". Set SHUNT_CACHE_DIR to a folder that you can write",
      device.id(), cache_dir_);
}

LoadedPlugins Inventory::load_all() const {
  const std::vector<std::string> folders = with_own_plugin_folder(plugin_folders_);
  if (!isolates_) return load_plugins(folders, host_services(), plugin_options_);
  CopyThreads::instance().leave_a_core();
  const std::string server = process::library_folder() + "/shunt/shunt-device";
  const auto start = [&](const std::string& file) {
    return start_isolated_plugin(file,
                                 Command({server, file, cache_dir_, std::to_string(cache_limit_bytes_)}));
  };
  return load_plugins(folders, start, plugin_options_);
}

// Their functions need no driver.
void Inventory::add_operations() {
  for (const auto& platform : platforms_) {
    Plugin plugin = platform->plugin();
    if (const std::optional<Isolation> isolation = plugin.isolation();
        isolation && !isolation->operation_names.empty()) {
      plugin = load_plugin(isolation->file, host_services());
      plugin.set_options(plugin_options_);
    }
    for (const shunt_operation* operation : operations_of(plugin.table())) {
      operations_.emplace_back(plugin, *operation);
      serve_on_host(*operation);
    }
  }
  has_operations_ = true;
}

void Inventory::load() {
  const process::Loading loading;
  const std::lock_guard lock(mutex_);
  if (loaded_) return;
  platforms_.front()->attach(cache_dir_, "");
  const DeviceFacts cpu = cpu_->facts();

  LoadedPlugins found = load_all();
  not_loaded_ = std::move(found.rejected);
  for (const auto& [plugin, reason] : not_loaded_)
    log_line(LogLevel::info, fmt::format("{}: skipped, {}", plugin, reason));
  for (const Plugin& plugin : found.plugins) {
    platforms_.push_back(std::make_unique<Platform>(plugin, Device::Memory::own));
    // A link is as fast as the cores that fill its slots.
    platforms_.back()->attach(cache_dir_, fmt::format("{}, {} cores", cpu.name, cpu.compute_units));
  }
  std::set<std::string> absent;
  for (const PluginOption& option : plugin_options_) {
    const bool is_known = std::ranges::count(found.plugins, option.plugin, &Plugin::name) +
                              std::ranges::count(not_loaded_, option.plugin, &Rejection::plugin) >
                          0;
    if (!is_known && absent.insert(option.plugin).second) {
      log_line(LogLevel::warning, fmt::format("SHUNT_PLUGIN_OPTIONS: there is no plugin named \"{}\".",
                                              printable(option.plugin)));
    }
  }
  if (!isolates_ || !process::is_preloaded()) add_operations();
  loaded_ = true;
}

const std::vector<std::unique_ptr<Platform>>& Inventory::platforms() {
  if (!loaded_) load();
  return platforms_;
}

const std::deque<PluginOperation>& Inventory::operations() {
  static const auto* const none = new std::deque<PluginOperation>;
  if (!loaded_) load();
  return has_operations_ ? operations_ : *none;
}

const std::deque<PluginOperation>& Inventory::load_operations() {
  if (!loaded_) load();
  if (has_operations_) return operations_;
  const process::Loading loading;
  const std::lock_guard lock(mutex_);
  if (!has_operations_) add_operations();
  return operations_;
}

Platform& Inventory::platform_of(const Device& device) {
  return **std::ranges::find(platforms(), device.plugin_name(), &Platform::name);
}

std::vector<Device*> Inventory::devices() {
  std::vector<Device*> all;
  for (const auto& platform : platforms()) std::ranges::copy(platform->devices(), std::back_inserter(all));
  return all;
}

std::vector<Rejection> Inventory::rejected() {
  std::vector<Rejection> all;
  for (const auto& platform : platforms()) {
    if (const std::optional<std::string> reason = platform->rejection())
      all.push_back({platform->name(), *reason});
  }
  all.insert(all.end(), not_loaded_.begin(), not_loaded_.end());
  return all;
}

}  // namespace shunt
