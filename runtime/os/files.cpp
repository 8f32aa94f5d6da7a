#include "runtime/os/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <map>
#include <mutex>

#include "runtime/os/descriptor.hpp"
#include "runtime/os/process.hpp"

namespace shunt {
namespace {

void make_folders_above(const std::string& path) {
  for (size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    mkdir(path.substr(0, slash).c_str(), S_IRWXU);
  }
}

/// What is judged is the very file that is read, whatever happens to its name meanwhile.
std::optional<std::string> read_if(const std::string& path, bool (*suits)(const struct stat&)) {
  constexpr off_t largest = off_t{256} << 20;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return std::nullopt;
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > largest ||
      !suits(status))
    return std::nullopt;
  std::string contents(static_cast<size_t>(status.st_size), '\0');
  for (size_t done = 0; done < contents.size();) {
    const ssize_t count = read(file.get(), &contents[done], contents.size() - done);
    if (count == 0 || (count < 0 && errno != EINTR)) return std::nullopt;
    done += static_cast<size_t>(std::max<ssize_t>(count, 0));
  }
  return contents;
}

// The threads of a process share each lock.
struct HeldLocks {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<void>> by_path;
};

}  // namespace

std::optional<std::string> read_file(const std::string& path) {
  return read_if(path, [](const struct stat&) { return true; });
}

std::optional<std::string> read_private_file(const std::string& path) {
  return read_if(path, [](const struct stat& status) {
    return status.st_uid == geteuid() && !others_can_write(status);
  });
}

// Where each user has a group, it has the user's number, and new files are writable by it.
bool others_can_write(const struct stat& status) {
  const bool is_own_group = status.st_gid == getegid() && getegid() == geteuid();
  return (status.st_mode & (is_own_group ? S_IWOTH : S_IWGRP | S_IWOTH)) != 0;
}

bool write_cache_file(const std::string& path, std::string_view contents) {
  if (!is_within_file_limit(contents.size())) return false;
  make_folders_above(path);
  std::string formed = path + ".XXXXXX";
  Descriptor file(mkostemp(formed.data(), O_CLOEXEC));
  if (!file) return false;
  if (file.write(contents) && file.close() && rename(formed.c_str(), path.c_str()) == 0) return true;
  unlink(formed.c_str());
  return false;
}

bool append_to_file(const std::string& path, std::string_view contents) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  struct stat status{};
  return file && fstat(file.get(), &status) == 0 &&
         is_within_file_limit(static_cast<size_t>(status.st_size) + contents.size()) &&
         write(file.get(), contents.data(), contents.size()) == std::ssize(contents);
}

std::string digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

// The lock belongs to the open file, which a mapping keeps open. So there is no descriptor for the program to
// close.
ProcessLock::ProcessLock(const std::string& path) {
  auto& held = process::own<HeldLocks>();
  // A child that inherited the descriptor would hold the lock for as long as it lives.
  const process::Loading holds_up_fork;
  const std::lock_guard lock(held.mutex);
  mapping_ = held.by_path[path].lock();
  if (mapping_) return;
  make_folders_above(path);
  const Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file) return;
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    is_busy_ = errno == EWOULDBLOCK;
    return;
  }
  void* page = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, file.get(), 0);
  if (page == MAP_FAILED) return;
  madvise(page, 1, MADV_DONTFORK);
  held.by_path[path] = mapping_ = {page, [](void* mapped) { munmap(mapped, 1); }};
}

ProcessLock::~ProcessLock() {
  const std::lock_guard lock(process::own<HeldLocks>().mutex);
  mapping_.reset();
}

}  // namespace shunt
