#pragma once

#include <shunt/plugin.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shunt {

/// Compiled kernels on disk. A missing, damaged or unwritable cache is only a miss. They are code, so a cache
/// that others could have written is neither read nor added to.
class KernelCache {
 public:
  struct Contents {
    size_t kernels = 0;
    size_t bytes = 0;
  };

  /// With an empty `cache_dir` nothing is kept. Past the limit, the kernels that were used longest ago go.
  KernelCache(const std::string& cache_dir, size_t limit_bytes = SIZE_MAX)
      : cache_dir_(cache_dir),
        folder_(cache_dir.empty() ? "" : cache_dir + "/kernels"),
        limit_bytes_(limit_bytes) {}

  [[nodiscard]] std::optional<std::string> load(const shunt_cache_key& key) const;
  void store(const shunt_cache_key& key, std::string_view binary) const;

  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] Contents contents() const;
  /// Empty if it is trusted.
  [[nodiscard]] std::string why_untrusted() const;
  /// Removes nothing but kernels, and gives what it removed. Throws an Error if one stays.
  [[nodiscard]] Contents clear() const;

  /// The binary in a file's contents, if that is whole and has this key.
  static std::optional<std::string_view> binary_in(std::string_view entry, const shunt_cache_key& key);

 private:
  struct File;

  [[nodiscard]] bool may_be_used() const;
  [[nodiscard]] std::vector<File> files() const;
  void count(size_t new_bytes) const;

  std::string cache_dir_;
  std::string folder_;
  size_t limit_bytes_;
};

}  // namespace shunt
