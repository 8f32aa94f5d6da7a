#include "runtime/kernel_cache.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "core/log.hpp"
#include "runtime/files.hpp"

namespace shunt {
namespace {

// An entry is this heading, the binary, and a digest of both. The heading holds the whole key, so not even a
// collision of file names can return another kernel.
std::string heading_of(const shunt_cache_key& key) {
  std::string text = "shunt kernel 1\n";
  for (const std::string_view part : {key.compiler, key.target, key.options, key.source}) {
    text += fmt::format("{}\n{}\n", part.size(), part);
  }
  return text;
}

constexpr size_t digest_length = 32;

struct SharedCache {
  std::mutex mutex;
  KernelCache cache{""};

  KernelCache get() {
    const std::lock_guard lock(mutex);
    return cache;
  }
};

SharedCache& shared_cache() {
  static auto* const instance = new SharedCache;
  return *instance;
}

thread_local bool cache_hidden = false;

void log_for_plugin(int32_t level, const char* message) {
  log_line(static_cast<LogLevel>(std::clamp<int32_t>(level, SHUNT_LOG_ERROR, SHUNT_LOG_DEBUG)), message);
}

void load_for_plugin(const shunt_cache_key* key, void (*receive)(void*, const void*, size_t), void* context) {
  if (cache_hidden) return;
  if (const auto binary = shared_cache().get().load(*key)) receive(context, binary->data(), binary->size());
}

void store_for_plugin(const shunt_cache_key* key, const void* data, size_t bytes) {
  shared_cache().get().store(*key, {static_cast<const char*>(data), bytes});
}

}  // namespace

std::string KernelCache::path_of(const std::string& heading) const {
  return cache_dir_ + "/kernels/" + digest_of(heading);
}

std::optional<std::string> KernelCache::load(const shunt_cache_key& key) const {
  if (cache_dir_.empty()) return std::nullopt;
  const std::string heading = heading_of(key);
  const std::optional<std::string> entry = read_file(path_of(heading));
  if (!entry || entry->size() < heading.size() + digest_length || !entry->starts_with(heading))
    return std::nullopt;
  const std::string_view checked = std::string_view(*entry).substr(0, entry->size() - digest_length);
  if (!entry->ends_with(digest_of(checked))) return std::nullopt;
  return std::string(checked.substr(heading.size()));
}

void KernelCache::store(const shunt_cache_key& key, std::string_view binary) const {
  if (cache_dir_.empty()) return;
  std::string entry = heading_of(key);
  const std::string path = path_of(entry);
  entry += binary;
  entry += digest_of(entry);
  if (!write_cache_file(path, entry))
    log_line(LogLevel::info, "cannot store a compiled kernel in " + cache_dir_);
}

const shunt_host& host_services(const std::string& cache_dir) {
  static constexpr shunt_host table{sizeof(shunt_host), SHUNT_ABI_MAJOR, log_for_plugin, load_for_plugin,
                                    store_for_plugin};
  const std::lock_guard lock(shared_cache().mutex);
  shared_cache().cache = KernelCache(cache_dir);
  return table;
}

KernelCacheHidden::KernelCacheHidden() { cache_hidden = true; }
KernelCacheHidden::~KernelCacheHidden() { cache_hidden = false; }

}  // namespace shunt
