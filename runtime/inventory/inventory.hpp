#pragma once

#include <deque>

#include "core/settings/options.hpp"
#include "plugins/plugin_operation.hpp"
#include "runtime/inventory/platform.hpp"
#include "runtime/os/files.hpp"

namespace shunt {

/// The user's folders, and then that of the plugins that come with shunt, if it has any.
std::vector<std::string> with_own_plugin_folder(std::vector<std::string> folders);

/// The CPU and the plugins. Only `cpu()` is free: the others load the plugins, though they start no driver.
class Inventory {
 public:
  explicit Inventory(const Options& options);

  [[nodiscard]] Device& cpu() const { return *cpu_; }
  [[nodiscard]] const std::string& cache_dir() const { return cache_dir_; }
  /// Held by a process that measures devices or changes their profiles.
  [[nodiscard]] std::string lock_path() const {
    return cache_dir_.empty() ? "" : cache_dir_ + "/profiles/lock";
  }
  /// Throws an Error if the program ends meanwhile.
  [[nodiscard]] std::unique_ptr<ProcessLock> wait_for_lock() const;
  /// The complaint, when a profile could not be saved.
  [[nodiscard]] std::string cannot_store(const Device& device) const;
  /// Whether plugins run in device processes.
  [[nodiscard]] bool isolates() const { return isolates_; }
  [[nodiscard]] bool is_loaded() const { return loaded_; }

  /// Takes the cache and the plugins' settings. Throws if they differ and the plugins are loaded.
  void relocate(const Options& options);

  /// The CPU's comes first.
  const std::vector<std::unique_ptr<Platform>>& platforms();
  Platform& platform_of(const Device& device);
  /// Those known so far.
  std::vector<Device*> devices();
  std::vector<Rejection> rejected();
  /// Those of every plugin that has loaded, whether or not it has a device. Their host versions run in this
  /// process, so an unchanged program gets none until it asks for them with `load_operations`.
  const std::deque<PluginOperation>& operations();
  const std::deque<PluginOperation>& load_operations();
  [[nodiscard]] bool has_operations() const { return has_operations_; }

 private:
  void load();
  void add_operations();
  [[nodiscard]] LoadedPlugins load_all() const;

  std::string cache_dir_;
  std::vector<std::string> plugin_folders_;
  std::vector<PluginOption> plugin_options_;
  size_t cache_limit_bytes_;
  std::atomic<bool> isolates_;
  std::deque<PluginOperation> operations_;
  std::atomic<bool> has_operations_ = false;
  std::vector<std::unique_ptr<Platform>> platforms_;
  Device* cpu_;
  std::vector<Rejection> not_loaded_;
  std::mutex mutex_;
  std::atomic<bool> loaded_ = false;
};

}  // namespace shunt
