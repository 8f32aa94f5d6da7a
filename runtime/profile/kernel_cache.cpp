#include "runtime/profile/kernel_cache.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <shunt/error.hpp>

#include "core/base/log.hpp"
#include "runtime/os/files.hpp"

namespace shunt {
namespace {

namespace fs = std::filesystem;

constexpr size_t digest_length = 32;
// Listing thousands of files for each new one would be slow. So a counter file grows by a byte for so many
// that are stored, which processes can do at once with no lock.
constexpr size_t bytes_in_a_mark = 4096;

// An entry is this heading, the binary, and a digest of both. The heading holds the whole key, so not even a
// collision of file names can return another kernel.
std::string heading_of(const shunt_cache_key& key) {
  std::string text = "shunt kernel 1\n";
  for (const std::string_view part : {key.compiler, key.target, key.options, key.source}) {
    text += fmt::format("{}\n{}\n", part.size(), part);
  }
  return text;
}

/// A temporary file has a suffix. One stays behind if its writer is killed.
bool is_the_name_of_a_kernel(std::string_view name) {
  constexpr size_t suffix_length = 7;
  const bool is_a_draft = name.size() == digest_length + suffix_length && name[digest_length] == '.';
  return (name.size() == digest_length || is_a_draft) &&
         name.find_first_not_of("0123456789abcdef") >= digest_length;
}

size_t marks_for(size_t bytes) { return (bytes + bytes_in_a_mark - 1) / bytes_in_a_mark; }

}  // namespace

struct KernelCache::File {
  fs::path path;
  size_t bytes;
  fs::file_time_type used;
};

std::string KernelCache::why_untrusted() const {
  for (const std::string& folder : {cache_dir_, folder_}) {
    struct stat status{};
    if (stat(folder.c_str(), &status) != 0) continue;
    // In a folder such as /tmp, others can add things, but cannot replace this user's.
    const bool is_outer = folder == cache_dir_;
    const bool may_be_shared = is_outer && (status.st_mode & S_ISVTX) != 0;
    const bool may_be_roots = is_outer && status.st_uid == 0;
    if (status.st_uid != geteuid() && !may_be_roots) return folder + " belongs to another user";
    if (others_can_write(status) && !may_be_shared) return "others can write to " + folder;
  }
  return "";
}

bool KernelCache::may_be_used() const {
  if (folder_.empty() || limit_bytes_ == 0) return false;
  const std::string cause = why_untrusted();
  if (static std::atomic<bool> has_warned = false; !cause.empty() && !has_warned.exchange(true)) {
    log_line(LogLevel::warning,
             fmt::format("compiled kernels are not cached, because {}. Make it private with chmod go-w, or "
                         "set SHUNT_CACHE_DIR to a folder of your own.",
                         cause));
  }
  return cause.empty();
}

std::optional<std::string_view> KernelCache::binary_in(std::string_view entry, const shunt_cache_key& key) {
  const std::string heading = heading_of(key);
  if (entry.size() < heading.size() + digest_length || !entry.starts_with(heading)) return std::nullopt;
  const std::string_view checked = entry.substr(0, entry.size() - digest_length);
  if (!entry.ends_with(digest_of(checked))) return std::nullopt;
  return checked.substr(heading.size());
}

std::optional<std::string> KernelCache::load(const shunt_cache_key& key) const {
  if (!may_be_used()) return std::nullopt;
  const std::string path = folder_ + "/" + digest_of(heading_of(key));
  const std::optional<std::string> entry = read_private_file(path);
  const std::optional<std::string_view> binary = entry ? binary_in(*entry, key) : std::nullopt;
  if (!binary) return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return std::string(*binary);
}

void KernelCache::store(const shunt_cache_key& key, std::string_view binary) const {
  if (!may_be_used()) return;
  std::string entry = heading_of(key);
  const std::string path = folder_ + "/" + digest_of(entry);
  entry += binary;
  entry += digest_of(entry);
  if (entry.size() > limit_bytes_) return;
  if (write_cache_file(path, entry)) return count(entry.size());
  log_line(LogLevel::info, "cannot store a compiled kernel in " + cache_dir_);
}

void KernelCache::count(size_t new_bytes) const {
  const std::string counter = cache_dir_ + "/kernels.tally";
  std::error_code failure;
  const uintmax_t marks = fs::file_size(counter, failure) + marks_for(new_bytes);
  if (!failure && marks <= limit_bytes_ / bytes_in_a_mark) {
    append_to_file(counter, std::string(marks_for(new_bytes), '.'));
    return;
  }

  std::vector<File> all = files();
  std::ranges::sort(all, std::greater<>{}, &File::used);
  size_t total = 0;
  for (const File& file : all) total += file.bytes;
  // With room to spare, the next ones need no listing.
  const size_t most = total > limit_bytes_ ? limit_bytes_ / 4 * 3 : total;
  for (; total > most && all.size() > 1; all.pop_back()) {
    fs::remove(all.back().path, failure);
    total -= all.back().bytes;
  }
  write_cache_file(counter, std::string(marks_for(total), '.'));
}

std::vector<KernelCache::File> KernelCache::files() const {
  std::vector<File> all;
  std::error_code failure;
  for (fs::directory_iterator it(folder_, failure), end; !failure && it != end; it.increment(failure)) {
    if (!is_the_name_of_a_kernel(it->path().filename().native())) continue;
    std::error_code gone;
    const uintmax_t bytes = it->file_size(gone);
    if (!gone) all.push_back({it->path(), bytes, it->last_write_time(gone)});
  }
  return all;
}

KernelCache::Contents KernelCache::contents() const {
  Contents contents;
  for (const File& file : files()) contents = {contents.kernels + 1, contents.bytes + file.bytes};
  return contents;
}

KernelCache::Contents KernelCache::clear() const {
  Contents removed;
  for (const File& file : files()) {
    std::error_code failure;
    if (fs::remove(file.path, failure)) removed = {removed.kernels + 1, removed.bytes + file.bytes};
    if (failure) throw Error(fmt::format("cannot remove {}: {}", file.path.string(), failure.message()));
  }
  return removed;
}

}  // namespace shunt
