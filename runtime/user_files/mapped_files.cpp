#include "runtime/user_files/mapped_files.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <mutex>
#include <shunt/error.hpp>

#include "runtime/memory/host_memory.hpp"
#include "runtime/os/descriptor.hpp"

namespace shunt {
namespace {

struct Mappings {
  struct Entry {
    dev_t device;
    ino_t inode;
    size_t bytes;
  };
  std::mutex mutex;
  std::map<void*, Entry> by_address;
};

Mappings& mappings() {
  static auto* const instance = new Mappings;  // static arrays outlive other statics
  return *instance;
}

// Touching the pages of a private mapping would copy them too, but shortening the file drops even those.
std::error_code replace_with_copy(void* mapping, size_t bytes) {
  if (bytes > host_memory_bytes() / 2) return std::make_error_code(std::errc::not_enough_memory);
  void* copy = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (copy == MAP_FAILED) return last_error();
  std::memcpy(copy, mapping, bytes);
  if (mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, mapping) != MAP_FAILED) return {};
  const std::error_code failure = last_error();
  munmap(copy, bytes);
  return failure;
}

}  // namespace

std::shared_ptr<void> map_file(const std::string& path, size_t bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) throw Error(last_error().message());
  void* memory = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (memory == MAP_FAILED) throw Error("it cannot be mapped: " + last_error().message());
  std::shared_ptr<void> mapping(memory, [bytes](void* start) {
    const std::lock_guard lock(mappings().mutex);
    mappings().by_address.erase(start);
    munmap(start, bytes);
  });
  const std::lock_guard lock(mappings().mutex);
  mappings().by_address[memory] = {status.st_dev, status.st_ino, bytes};
  return mapping;
}

std::error_code detach_mappings_of(const struct stat& file) {
  const std::lock_guard lock(mappings().mutex);
  auto& all = mappings().by_address;
  for (auto next = all.begin(); next != all.end();) {
    const auto [address, entry] = *next++;
    if (entry.device != file.st_dev || entry.inode != file.st_ino) continue;
    if (const std::error_code failure = replace_with_copy(address, entry.bytes)) return failure;
    all.erase(address);
  }
  return {};
}

}  // namespace shunt
