#pragma once

#include <functional>
#include <string>
#include <vector>

#include "plugins/plugin.hpp"

namespace shunt {

struct Rejection {
  std::string plugin;
  std::string reason;
};

struct LoadedPlugins {
  std::vector<Plugin> plugins;
  std::vector<Rejection> rejected;
};

/// Visits each `.so` file in the folders once, in the order to load them. Adds to `rejected` any folder that
/// cannot be read.
void for_each_plugin_file(const std::vector<std::string>& folders, std::vector<Rejection>& rejected,
                          const std::function<void(const std::string& file)>& visit);

/// libshunt_cuda.so is "cuda" even when it does not load.
std::string name_from_file(const std::string& file);

/// Gives what finishes loading the file.
using BeginLoading = std::function<std::function<Plugin()>(const std::string& file)>;

/// Loads the files in the folders. Of two plugins with one name, the first wins.
LoadedPlugins load_plugins(const std::vector<std::string>& folders, const BeginLoading& begin_loading,
                           const std::vector<PluginOption>& options);
/// The same, into this process.
LoadedPlugins load_plugins(const std::vector<std::string>& folders, const shunt_host& host,
                           const std::vector<PluginOption>& options = {});

/// One file, which has not been given its options. Throws an Error that says why it is no plugin.
Plugin load_plugin(const std::string& file, const shunt_host& host);

}  // namespace shunt
