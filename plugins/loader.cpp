#include "plugins/loader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/dll/shared_library.hpp>
#include <filesystem>
#include <set>

#include "plugins/plugin_operation.hpp"

namespace shunt {
namespace {

namespace fs = std::filesystem;

/// Boost wraps the loader's words, which are the useful part, in its own.
std::string loader_message(const std::string& what) {
  constexpr std::string_view opening = "dlerror system message: ";
  const size_t begin = what.find(opening);
  const size_t end = what.rfind("): ");
  if (begin == std::string::npos || end == std::string::npos || end < begin) return what;
  return what.substr(begin + opening.size(), end - begin - opening.size());
}

std::set<fs::path> libraries_in(const std::string& folder, std::vector<Rejection>& rejected) {
  std::set<fs::path> files;
  std::error_code failure;
  for (fs::directory_iterator it(folder, failure), end; !failure && it != end; it.increment(failure)) {
    if (it->path().extension() == ".so") files.insert(it->path());
  }
  if (failure) rejected.push_back({folder, "cannot read this folder of plugins: " + failure.message()});
  return files;
}

// Users call an operation by its name alone.
void check_for_clashes(const Plugin& plugin, const std::vector<Plugin>& earlier) {
  for (const std::string& operation : plugin.operation_names()) {
    for (const Plugin& other : earlier) {
      if (std::ranges::count(other.operation_names(), operation) > 0) {
        throw Error(
            fmt::format("its operation {}: the plugin {} has one of that name", operation, other.name()));
      }
    }
  }
}

}  // namespace

void for_each_plugin_file(const std::vector<std::string>& folders, std::vector<Rejection>& rejected,
                          const std::function<void(const std::string& file)>& visit) {
  std::set<fs::path> seen;
  for (const std::string& folder : folders) {
    for (const fs::path& file : libraries_in(folder, rejected)) {
      std::error_code dangling;
      if (seen.insert(fs::weakly_canonical(file, dangling)).second) visit(file);
    }
  }
}

std::string name_from_file(const std::string& file) {
  const std::string stem = fs::path(file).stem();
  constexpr std::string_view prefix = "libshunt_";
  return stem.starts_with(prefix) ? stem.substr(prefix.size()) : file;
}

Plugin load_plugin(const std::string& file, const shunt_host& host) {
  // Drivers leave threads and exit handlers behind, so the library is never unloaded.
  const auto mode = static_cast<boost::dll::load_mode::type>(RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  boost::dll::shared_library library;
  try {
    library.load(fs::absolute(file), mode);
  } catch (const std::system_error& failure) {
    throw Error(loader_message(failure.what()));
  }
  if (!library.has("shunt_plugin_entry")) throw Error(fmt::format("{} has no shunt_plugin_entry", file));
  return Plugin(library.get<decltype(shunt_plugin_entry)>("shunt_plugin_entry")(&host));
}

LoadedPlugins load_plugins(const std::vector<std::string>& folders, const BeginLoading& begin_loading,
                           const std::vector<PluginOption>& options) {
  LoadedPlugins loaded;
  std::vector<std::pair<std::string, std::function<Plugin()>>> under_way;
  for_each_plugin_file(folders, loaded.rejected, [&](const std::string& file) {
    try {
      under_way.emplace_back(file, begin_loading(file));
    } catch (const Error& failure) {
      loaded.rejected.push_back({name_from_file(file), failure.what()});
    }
  });
  std::set<std::string> names{"cpu", "original"};
  for (const auto& [file, finish_loading] : under_way) {
    std::string name = name_from_file(file);
    try {
      Plugin plugin = finish_loading();
      if (names.insert(plugin.name()).second) {
        name = plugin.name();
        check_for_clashes(plugin, loaded.plugins);
        plugin.set_options(options);
        loaded.plugins.push_back(plugin);
      } else {
        loaded.rejected.push_back({file, fmt::format("the name {} is already taken", plugin.name())});
      }
    } catch (const std::exception& failure) {
      loaded.rejected.push_back({name, failure.what()});
    }
  }
  return loaded;
}

LoadedPlugins load_plugins(const std::vector<std::string>& folders, const shunt_host& host,
                           const std::vector<PluginOption>& options) {
  const auto here = [&](const std::string& file) {
    return [&host, file] { return load_plugin(file, host); };
  };
  return load_plugins(folders, here, options);
}

}  // namespace shunt
