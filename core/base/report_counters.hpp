#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>

// The preload includes this header, so it needs nothing but libc.
namespace shunt {

/// `shunt run` sets this to the folder in which each process keeps its counters.
inline constexpr const char* report_counters_folder_variable = "SHUNT_COUNTERS_DIR";

/// It sets these too, for what it wants to hear of every call: the file for the spans of a timeline, the file
/// for the kernels to tune, and the profile of a machine for which to predict.
inline constexpr const char* spans_file_variable = "SHUNT_SPANS_FILE";
inline constexpr const char* kernels_file_variable = "SHUNT_KERNELS_FILE";
inline constexpr const char* what_if_variable = "SHUNT_WHAT_IF_FILE";

/// Calls of a routine are told apart by their largest size.
inline constexpr const char* size_classes[]{"1-16",      "17-64",      "65-256", "257-1024",
                                            "1025-4096", "4097-16384", "16385+"};
constexpr size_t size_class_of(int64_t largest) {
  if (largest <= 16) return 0;
  const auto fours = static_cast<size_t>(std::bit_width(static_cast<uint64_t>(largest - 1)) - 3) / 2;
  return fours < std::size(size_classes) ? fours : std::size(size_classes) - 1;
}

/// The counters behind the report. They lie in shared memory, so they outlive `_exit` and signals, and a
/// forked child adds to its parent's. They start as all zeros.
struct ReportCounters {
  enum class Kind : uint32_t {
    operation,
    timed_offload,  ///< an operation that was moved to be faster than its rival, which was timed in this run
    extrapolated_offload,  ///< the same, but its rival was not
    saving,  ///< the rival's time is what the best thread has saved, and its own is what all have lost
    driver_exit,
    device,
    failover,
    overhead,
    prediction,
    predicted_start,
    commit,
    check,
    omission,      ///< its reason is a sentence
    line,          ///< its reason is the file and the number
    interruption,  ///< the same, and its device is the cause
    count
  };

  struct Key {
    Kind kind;
    uint32_t thread;  ///< 0, or the one thread that may write the row
    char name[20];
    char dtype[12];
    char size[12];
    char device[40];
    char reason[160];
  };

  struct alignas(64) Row {
    std::atomic<uint64_t> calls;
    std::atomic<uint64_t> nanoseconds;
    std::atomic<uint64_t> predicted_nanoseconds;
    std::atomic<uint64_t> rival_nanoseconds;  ///< what the device named in the reason would have needed
    std::atomic<uint64_t> bytes_in;
    std::atomic<uint64_t> bytes_out;
    std::atomic<uint64_t> bytes_from_peers;
    std::atomic<uint64_t> peak_bytes;
    std::atomic<uint64_t> kernels_compiled;
    std::atomic<uint64_t> first_nanosecond;  ///< on a clock that the machine's processes share
    std::atomic<uint64_t> last_nanosecond;
    std::atomic<bool> is_used;
    Key key;

    /// Savings add up only between processes that followed each other.
    void add(const Row& other) {
      for (const auto sum : {&Row::calls, &Row::nanoseconds, &Row::predicted_nanoseconds, &Row::bytes_in,
                             &Row::bytes_out, &Row::bytes_from_peers, &Row::kernels_compiled})
        this->*sum += other.*sum;
      const bool overlap =
          first_nanosecond < other.last_nanosecond && other.first_nanosecond < last_nanosecond;
      if (!overlap) rival_nanoseconds += other.rival_nanoseconds;
      for (const auto most : {&Row::rival_nanoseconds, &Row::peak_bytes, &Row::last_nanosecond})
        this->*most = std::max<uint64_t>(this->*most, other.*most);
      if (other.first_nanosecond != 0 && (first_nanosecond == 0 || other.first_nanosecond < first_nanosecond))
        first_nanosecond = other.first_nanosecond.load();
      is_used = true;
    }

    /// Leaves what has been added since this row was `earlier`.
    void subtract(const Row& earlier) {
      uint64_t changes = 0;
      for (const auto sum :
           {&Row::calls, &Row::nanoseconds, &Row::predicted_nanoseconds, &Row::rival_nanoseconds,
            &Row::bytes_in, &Row::bytes_out, &Row::bytes_from_peers, &Row::kernels_compiled})
        changes |= (this->*sum -= earlier.*sum);
      is_used = is_used && (changes != 0 || key.kind == Kind::omission);
    }
  };

  static constexpr uint32_t capacity = 2048;
  std::atomic<uint32_t> claimed;
  /// Those past the capacity have no key. Each adds up all of one kind that found no room.
  Row rows[capacity + static_cast<uint32_t>(Kind::count)];

  /// Text that is too long is cut.
  static Key make_key(Kind kind, const char* name, const char* dtype, const char* size, const char* device,
                      const char* reason) {
    Key key{.kind = kind};
    std::memcpy(key.name, name, strnlen(name, sizeof key.name - 1));
    std::memcpy(key.dtype, dtype, strnlen(dtype, sizeof key.dtype - 1));
    std::memcpy(key.size, size, strnlen(size, sizeof key.size - 1));
    std::memcpy(key.device, device, strnlen(device, sizeof key.device - 1));
    std::memcpy(key.reason, reason, strnlen(reason, sizeof key.reason - 1));
    return key;
  }

  /// A race may give one key two rows, which the reader adds up.
  Row& row_for(const Key& key) {
    for (uint32_t i = 0; i < claimed && i < capacity; ++i) {
      if (rows[i].is_used && std::memcmp(&rows[i].key, &key, sizeof key) == 0) return rows[i];
    }
    const uint32_t index = claimed < capacity ? claimed++ : capacity;
    Row& row = rows[index < capacity ? index : capacity + static_cast<uint32_t>(key.kind)];
    if (index < capacity) row.key = key;
    row.is_used = true;
    return row;
  }

  /// New ones: a file in the folder that `shunt run` named, or else anonymous memory. Null if neither works.
  ///
  /// A file is locked for as long as any process has it mapped. One that is free is emptied into the totals
  /// of the processes that have ended, and used again.
  static ReportCounters* create() {
    const char* folder = std::getenv(report_counters_folder_variable);
    // Growing a file past this limit raises a signal.
    if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(ReportCounters))
      folder = nullptr;
    for (int number = 1; folder != nullptr; ++number) {
      ReportCounters* own = map_locked(folder, number, LOCK_NB);
      if (own == nullptr && errno == EWOULDBLOCK) continue;
      if (own == nullptr) break;
      if (ReportCounters* ended = own->claimed > 0 ? map_locked(folder, 0, 0) : nullptr) {
        own->move_to(*ended);
        munmap(ended, sizeof *ended);
      }
      return own;
    }
    return map(MAP_ANONYMOUS, -1);
  }

 private:
  static ReportCounters* map(int flags, int file) {
    void* memory = mmap(nullptr, sizeof(ReportCounters), PROT_READ | PROT_WRITE, MAP_SHARED | flags, file, 0);
    return memory == MAP_FAILED ? nullptr : static_cast<ReportCounters*>(memory);
  }

  /// If it gives null, `errno` has the cause.
  static ReportCounters* map_locked(const char* folder, int number, int lock_flags) {
    char path[PATH_MAX];
    std::snprintf(path, sizeof path, "%s/%d", folder, number);
    const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) return nullptr;
    // Without its blocks, a write to the mapping on a full disk would kill the program.
    const int failure =
        flock(file, LOCK_EX | lock_flags) != 0 ? errno : posix_fallocate(file, 0, sizeof(ReportCounters));
    ReportCounters* mapped = failure == 0 ? map(0, file) : nullptr;
    close(file);
    errno = failure;
    return mapped;
  }

  void move_to(ReportCounters& totals) {
    for (uint32_t index = 0; index < std::size(rows); ++index) {
      if (index == claimed && index < capacity) index = capacity;
      Row& row = rows[index];
      if (!row.is_used) continue;
      row.key.thread = 0;
      (index < capacity ? totals.row_for(row.key) : totals.rows[index]).add(row);
      std::memset(static_cast<void*>(&row), 0, sizeof row);
    }
    claimed = 0;
  }
};

}  // namespace shunt
