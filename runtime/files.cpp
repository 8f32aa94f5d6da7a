#include "runtime/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>

namespace shunt {
namespace {

void make_folders_above(const std::string& path) {
  for (size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    mkdir(path.substr(0, slash).c_str(), S_IRWXU);
  }
}

bool write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

// Closing any descriptor of a file drops the process's lock on it, so its threads share one.
struct HeldLocks {
  struct Entry {
    int file;
    int holders;
  };
  std::mutex mutex;
  std::map<std::string, Entry> entries;
};

HeldLocks& held_locks() {
  static auto* const instance = new HeldLocks;
  return *instance;
}

}  // namespace

std::optional<std::string> read_file(const std::string& path) {
  constexpr uintmax_t largest = uintmax_t{256} << 20;
  std::error_code failure;
  const uintmax_t bytes = std::filesystem::file_size(path, failure);
  if (failure || bytes > largest) return std::nullopt;
  std::string contents(bytes, '\0');
  if (!std::ifstream(path, std::ios::binary).read(contents.data(), static_cast<std::streamsize>(bytes))) {
    return std::nullopt;
  }
  return contents;
}

bool write_cache_file(const std::string& path, std::string_view contents) {
  make_folders_above(path);
  std::string draft = path + ".XXXXXX";
  const int file = mkostemp(draft.data(), O_CLOEXEC);
  if (file < 0) return false;
  const bool written = write_all(file, contents);
  if (close(file) == 0 && written && rename(draft.c_str(), path.c_str()) == 0) return true;
  unlink(draft.c_str());
  return false;
}

std::string digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

ProcessLock::ProcessLock(std::string path) : path_(std::move(path)) {
  const std::lock_guard lock(held_locks().mutex);
  auto& entries = held_locks().entries;
  if (!entries.contains(path_)) {
    make_folders_above(path_);
    const int file = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) return;
    if (lockf(file, F_TLOCK, 0) != 0) {
      if (errno == EACCES || errno == EAGAIN) state_ = State::busy;
      close(file);
      return;
    }
    entries[path_] = {file, 0};
  }
  ++entries[path_].holders;
  state_ = State::held;
}

ProcessLock::~ProcessLock() {
  if (state_ != State::held) return;
  const std::lock_guard lock(held_locks().mutex);
  const auto entry = held_locks().entries.find(path_);
  if (--entry->second.holders > 0) return;
  close(entry->second.file);
  held_locks().entries.erase(entry);
}

}  // namespace shunt
