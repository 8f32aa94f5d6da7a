#pragma once

#include <shunt/plugin.h>

#include <optional>
#include <string>
#include <string_view>

namespace shunt {

/// Compiled kernels on disk. A missing, damaged or unwritable cache is only a miss.
class KernelCache {
 public:
  /// With an empty `cache_dir` nothing is kept.
  explicit KernelCache(std::string cache_dir) : cache_dir_(std::move(cache_dir)) {}

  [[nodiscard]] std::optional<std::string> load(const shunt_cache_key& key) const;
  void store(const shunt_cache_key& key, std::string_view binary) const;

 private:
  [[nodiscard]] std::string path_of(const std::string& heading) const;

  std::string cache_dir_;
};

/// The table that plugins get. There is one for the process, and its cache is the one last named here.
const shunt_host& host_services(const std::string& cache_dir);

/// While it lives, plugins find nothing in the cache on this thread, so that compiling can be timed.
class KernelCacheHidden {
 public:
  KernelCacheHidden();
  KernelCacheHidden(const KernelCacheHidden&) = delete;
  KernelCacheHidden& operator=(const KernelCacheHidden&) = delete;
  ~KernelCacheHidden();
};

}  // namespace shunt
