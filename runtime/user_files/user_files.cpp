#include "runtime/user_files/user_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <optional>
#include <random>
#include <vector>

#include "core/base/log.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/os/descriptor.hpp"
#include "runtime/user_files/mapped_files.hpp"

namespace shunt {
namespace {

using Path = std::filesystem::path;
using Contents = std::initializer_list<std::string_view>;

constexpr mode_t as_the_umask_allows = 0666;
constexpr mode_t only_for_the_user = 0600;

size_t length_of(Contents contents) {
  size_t bytes = 0;
  for (const std::string_view part : contents) bytes += part.size();
  return bytes;
}

bool write_parts(const Descriptor& file, Contents contents, size_t bytes_to_skip = 0) {
  for (const std::string_view part : contents) {
    const size_t skipped = std::min(bytes_to_skip, part.size());
    bytes_to_skip -= skipped;
    if (!file.write(part.substr(skipped))) return false;
  }
  return true;
}

bool rewind_file(const Descriptor& file) { return lseek(file.get(), 0, SEEK_SET) == 0; }
bool flush_to_disk(const Descriptor& file) { return fsync(file.get()) == 0 || errno == EINVAL; }

bool copy_contents(const Descriptor& from, const Descriptor& to) {
  std::vector<char> buffer(size_t{1} << 20);
  if (!rewind_file(from) || !rewind_file(to)) return false;
  while (true) {
    const ssize_t count = read(from.get(), buffer.data(), buffer.size());
    if (count == 0) return true;
    if (count < 0 ? errno != EINTR : !to.write({buffer.data(), static_cast<size_t>(count)})) return false;
  }
}

/// A new file, which is removed again unless it is kept.
class ScratchFile {
 public:
  ScratchFile(const Path& folder, std::string_view prefix, mode_t mode)
      : path_(folder / fmt::format("{}-{:08x}", prefix, std::random_device{}())),
        file_(open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode)),
        is_to_be_removed_(file_) {}
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() {
    if (is_to_be_removed_) unlink(path_.c_str());
  }

  [[nodiscard]] const Path& path() const { return path_; }
  Descriptor& file() { return file_; }
  void keep() { is_to_be_removed_ = false; }

 private:
  Path path_;
  Descriptor file_;
  bool is_to_be_removed_;
};

/// The file that a link names need not exist.
Path behind_links(Path path) {
  constexpr int most_links = 40;
  for (int link = 0; link < most_links; ++link) {
    std::error_code is_no_link;
    const Path next = std::filesystem::read_symlink(path, is_no_link);
    if (is_no_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

bool is_same_file(const struct stat& one, const struct stat& other) {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

bool is_mount_point(const Path& path) {
  struct statx status{};
  return statx(AT_FDCWD, path.c_str(), 0, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

/// The owner, the permissions and the extended attributes, among which is the access control list.
bool copy_metadata(const Path& from, const struct stat& status, const Descriptor& to) {
  if (fchown(to.get(), status.st_uid, status.st_gid) != 0) return false;
  fremovexattr(to.get(), "system.posix_acl_access");  // it may have inherited its folder's
  std::vector<char> names(XATTR_LIST_MAX);
  std::vector<char> value(XATTR_SIZE_MAX);
  const ssize_t length = listxattr(from.c_str(), names.data(), names.size());
  for (const char* name = names.data(); name - names.data() < length; name += std::strlen(name) + 1) {
    const ssize_t bytes = getxattr(from.c_str(), name, value.data(), value.size());
    if (bytes < 0 || fsetxattr(to.get(), name, value.data(), static_cast<size_t>(bytes), 0) != 0)
      return false;
  }
  return fchmod(to.get(), status.st_mode) == 0;
}

/// Writes a new file and renames it. `old` is null if there is no file yet. Gives nothing if the old one can
/// only be overwritten.
std::optional<std::error_code> replace_file(const Path& target, const struct stat* old, Contents contents) {
  const auto outcome_of_errno = [&] {
    const bool is_refused = errno == EACCES || errno == EPERM || errno == EROFS || errno == EBUSY;
    return old != nullptr && is_refused ? std::nullopt : std::optional(last_error());
  };
  ScratchFile formed(target.parent_path(), ".shunt",
                     old != nullptr ? only_for_the_user : as_the_umask_allows);
  if (!formed.file()) return outcome_of_errno();
  if (old != nullptr && !copy_metadata(target, *old, formed.file())) return std::nullopt;
  // If the name reached the disk before the data, a power cut would leave neither version.
  if (!write_parts(formed.file(), contents) || (old != nullptr && !flush_to_disk(formed.file())) ||
      !formed.file().close())
    return last_error();
  if (rename(formed.path().c_str(), target.c_str()) != 0) return outcome_of_errno();
  formed.keep();
  return std::error_code{};
}

// Readers know a format by its first bytes. Those come last, so a program that is killed half way leaves no
// mixture that passes for whole.
bool write_over(const Descriptor& file, Contents contents) {
  const std::string_view mark = contents.size() == 0 ? "" : contents.begin()->substr(0, 8);
  return rewind_file(file) && file.write(std::string(mark.size(), '\0')) &&
         write_parts(file, contents, mark.size()) &&
         ftruncate(file.get(), static_cast<off_t>(length_of(contents))) == 0 && flush_to_disk(file) &&
         rewind_file(file) && file.write(mark) && flush_to_disk(file);
}

/// `backup` has the old contents, and `on_loss` is called if not even those can be written.
template <class OnLoss>
std::error_code write_or_roll_back(const Descriptor& file, const struct stat& old, Contents contents,
                                   const Descriptor& backup, const OnLoss& on_loss) {
  // Most file systems can tell beforehand that the disk is full.
  const int refusal = posix_fallocate(file.get(), 0, static_cast<off_t>(length_of(contents)));
  const bool has_room = refusal != ENOSPC && refusal != EDQUOT && refusal != EFBIG;
  if (has_room && write_over(file, contents)) return {};
  const std::error_code failure = has_room ? last_error() : std::error_code(refusal, std::generic_category());
  if (ftruncate(file.get(), old.st_size) != 0 ||
      (has_room && !(copy_contents(backup, file) && flush_to_disk(file))))
    on_loss();
  return failure;
}

std::error_code overwrite_file(const Path& target, const struct stat& old, Contents contents) {
  const auto old_bytes = static_cast<size_t>(old.st_size);
  if (!is_within_file_limit(old_bytes)) return std::make_error_code(std::errc::file_too_large);
  const Descriptor file(open(target.c_str(), O_RDWR | O_CLOEXEC));
  if (!file) return last_error();
  if (const std::error_code failure = detach_mappings_of(old)) return failure;
  const auto report_loss = [&](const std::string& advice) {
    log_line(LogLevel::error, fmt::format("{} could not be put back as it was.{}", target.string(), advice));
  };

  // The temporary folder has a turn first, since a backup beside the file takes room that the file may need.
  std::error_code has_none;
  for (const Path& folder : {std::filesystem::temp_directory_path(has_none), target.parent_path()}) {
    ScratchFile backup(folder.empty() ? target.parent_path() : folder, "shunt-backup", only_for_the_user);
    if (!backup.file() || !copy_contents(file, backup.file()) || !flush_to_disk(backup.file())) continue;
    return write_or_roll_back(file, old, contents, backup.file(), [&] {
      backup.keep();
      report_loss(fmt::format(" Its old contents are in {}.", backup.path().string()));
    });
  }
  if (old_bytes > host_memory_bytes() / 4) return std::make_error_code(std::errc::no_space_on_device);
  const Descriptor in_memory(memfd_create("shunt-backup", MFD_CLOEXEC));
  if (!in_memory || !copy_contents(file, in_memory)) return last_error();
  return write_or_roll_back(file, old, contents, in_memory, [&] { report_loss(""); });
}

/// Gives -1 unless the program's output or errors go to this file.
int standard_stream_to(const struct stat& file) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (struct stat status{}; fstat(stream, &status) == 0 && is_same_file(status, file)) return stream;
  }
  return -1;
}

std::error_code write_to_stream(int descriptor, Contents contents) {
  Descriptor file(descriptor);
  return file && write_parts(file, contents) && file.close() ? std::error_code{} : last_error();
}

}  // namespace

std::error_code write_user_file(const std::string& path, std::initializer_list<std::string_view> contents) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) return last_error();
  if (exists && !S_ISREG(old.st_mode))
    return write_to_stream(open(path.c_str(), O_WRONLY | O_CLOEXEC), contents);
  if (!is_within_file_limit(length_of(contents))) return std::make_error_code(std::errc::file_too_large);
  if (!exists) return replace_file(behind_links(path), nullptr, contents).value_or(std::error_code{});

  // These stand for a file that is open already.
  if (path.starts_with("/dev/std") || path.starts_with("/dev/fd/") || path.starts_with("/proc/")) {
    // What the program has printed there stays.
    const int stream = standard_stream_to(old);
    return stream >= 0 ? write_to_stream(fcntl(stream, F_DUPFD_CLOEXEC, 0), contents)
                       : overwrite_file(path, old, contents);
  }
  const Path target = behind_links(path);
  if (faccessat(AT_FDCWD, target.c_str(), W_OK, AT_EACCESS) != 0) return last_error();
  if (!is_mount_point(target)) {
    if (const std::optional<std::error_code> outcome = replace_file(target, &old, contents)) return *outcome;
  }
  return overwrite_file(target, old, contents);
}

}  // namespace shunt
