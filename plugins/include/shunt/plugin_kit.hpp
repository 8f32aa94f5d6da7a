// Pieces that many backends need. All are optional.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <shunt/plugin.hpp>
#include <sstream>
#include <vector>

namespace shunt::plugin {

inline bool is_operation(const shunt_kernel& kernel, std::string_view name) {
  return kernel.operation == name;
}

/// A device that has one of the two for 16-bit types can usually run the other by the same code.
inline bool is_batched_product(const shunt_kernel& kernel) {
  return is_operation(kernel, SHUNT_OPERATION_GEMM_BATCHED) ||
         is_operation(kernel, SHUNT_OPERATION_GEMM_WIDENING);
}

/// A device whose buffers are host addresses and whose commands block. Add `supports` and `run`.
class HostDevice : public Device {
 public:
  virtual void run(const shunt_kernel& kernel) = 0;

  shunt_buffer* allocate(size_t bytes) override { return static_cast<shunt_buffer*>(::operator new(bytes)); }
  void release(shunt_buffer* buffer) noexcept override { ::operator delete(buffer); }
  std::unique_ptr<Queue> create_queue() override { return std::make_unique<BlockingQueue>(*this); }

 private:
  class BlockingQueue : public Queue {
   public:
    explicit BlockingQueue(HostDevice& device) : device_(device) {}
    void upload(const shunt_copy& copy) override {
      for (uint64_t i = 0; i < copy.rows; ++i)
        std::memcpy(buffer_row(copy, i), host_row(copy, i), copy.row_bytes);
    }
    void download(const shunt_copy& copy) override {
      for (uint64_t i = 0; i < copy.rows; ++i)
        std::memcpy(host_row(copy, i), buffer_row(copy, i), copy.row_bytes);
    }
    void copy_from_peer(const shunt_peer_copy& copy) override {
      for (uint64_t i = 0; i < copy.rows; ++i) {
        std::memcpy(reinterpret_cast<char*>(copy.target) + copy.target_offset + (i * copy.target_pitch),
                    reinterpret_cast<char*>(copy.source) + copy.source_offset + (i * copy.source_pitch),
                    copy.row_bytes);
      }
    }
    void launch(const shunt_kernel& kernel) override { device_.run(kernel); }

   private:
    static char* host_row(const shunt_copy& copy, uint64_t row) {
      return static_cast<char*>(copy.host) + (row * copy.host_pitch);
    }
    static char* buffer_row(const shunt_copy& copy, uint64_t row) {
      return reinterpret_cast<char*>(copy.buffer) + copy.buffer_offset + (row * copy.buffer_pitch);
    }

    HostDevice& device_;
  };
};

/// A library that is too slow to load, or too often absent, to link. It stays loaded.
class Library {
 public:
  /// Throws a Failure with `status` that ends in `advice` if the library does not load.
  Library(const std::string& name, shunt_status status, const std::string& advice, int flags = 0)
      : name_(name), status_(status), handle_(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL | flags)) {
    if (handle_ != nullptr) return;
    const std::string cause = dlerror();
    const bool absent = cause.starts_with(name + ": cannot open");
    throw Failure(status, (absent ? name + " not found" : cause) + ". " + advice);
  }

  [[nodiscard]] void* find_if_present(const char* symbol) const { return dlsym(handle_, symbol); }

  template <class Function>
  Function* find(const char* symbol) const {
    void* address = find_if_present(symbol);
    if (address == nullptr) throw Failure(status_, name_ + " is too old: it has no " + symbol);
    return reinterpret_cast<Function*>(address);
  }

 private:
  std::string name_;
  shunt_status status_;
  void* handle_;
};

/// A data member that holds the function `name` of the Library member `library`. The name is expanded first,
/// because headers rename functions to their newest versions.
#define SHUNT_IMPORT(library, name) SHUNT_IMPORT_EXPANDED(library, name)
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a name
#define SHUNT_IMPORT_EXPANDED(library, name) decltype(&::name) name = (library).find<decltype(::name)>(#name)

/// For fingerprints. Empty if the file cannot be read.
inline std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

/// The files that `dlopen` may take for this name, in the order of its search. It loads none.
inline std::vector<std::string> library_candidates(const std::string& name) {
  if (name.find('/') != std::string::npos) return {name};
  std::vector<std::string> files;
  static const char here = 0;
  Dl_info unused;
  void* self = nullptr;
  if (Dl_serinfo size;
      dladdr1(&here, &unused, &self, RTLD_DL_LINKMAP) != 0 && dlinfo(self, RTLD_DI_SERINFOSIZE, &size) == 0) {
    std::vector<Dl_serinfo> folders((size.dls_size / sizeof size) + 1, size);
    dlinfo(self, RTLD_DI_SERINFO, folders.data());
    for (const Dl_serpath* folder = folders[0].dls_serpath; files.size() < size.dls_cnt; ++folder)
      files.push_back(folder->dls_name + ("/" + name));
  }
  const std::string cache = contents_of("/etc/ld.so.cache");
  const std::string ending = "/" + name + '\0';
  for (size_t at = cache.find(ending); at != std::string::npos; at = cache.find(ending, at + 1))
    files.emplace_back(cache.c_str() + cache.rfind('\0', at) + 1);
  if (void* loaded = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
    if (link_map* map = nullptr; dlinfo(loaded, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0)
      files.emplace_back(map->l_name);
    dlclose(loaded);
  }
  dlerror();
  return files;
}

/// For fingerprints: a line that changes when a library is installed, removed or replaced, where the loader
/// looks or in `more_folders`. It has no folder's name, so that like machines can share a profile.
inline std::string library_line(const std::string& name, const std::vector<std::string>& more_folders = {}) {
  std::vector<std::string> files = library_candidates(name);
  for (const std::string& folder : more_folders) files.push_back(folder + name);
  std::string line = name + ":";
  for (const std::string& each : files) {
    std::error_code absent;
    // A link's target has the version in its name, or at least in its size.
    const std::filesystem::path file = std::filesystem::canonical(each, absent);
    if (absent) continue;
    const std::string entry = " " + file.filename().string() + " (" +
                              std::to_string(std::filesystem::file_size(file, absent)) + ")";
    if (line.find(entry) == std::string::npos) line += entry;
  }
  return line + "\n";
}

/// For fingerprints: a line with the variable and its value, or nothing if it is not set.
inline std::string setting_line(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : std::string(variable) + "=" + value + "\n";
}

}  // namespace shunt::plugin
