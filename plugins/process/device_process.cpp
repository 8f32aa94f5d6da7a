#include "plugins/process/device_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <cstring>
#include <future>
#include <thread>

#include "core/base/log.hpp"
#include "plugins/own_threads.hpp"
#include "plugins/plugin.hpp"

namespace shunt {
namespace {

static_assert(Channel::lane_count == 64, "there is a bit for each");

std::atomic<bool> has_stopped_waiting;

[[noreturn]] void throw_for_lack_of(const char* what, int cause) {
  throw DeviceError(SHUNT_OUT_OF_MEMORY, fmt::format("its process could get no {}: {}", what,
                                                     std::generic_category().message(cause)));
}

std::shared_ptr<void> owner_of(void* memory, size_t bytes) {
  if (memory == MAP_FAILED) throw_for_lack_of("memory", errno);
  madvise(memory, bytes, MADV_DONTFORK);
  return {memory, [bytes, owner = getpid()](void* mapped) {
            if (getpid() == owner) munmap(mapped, bytes);
          }};
}

std::shared_ptr<void> map_channel_in(int file) {
  // Growing a file past this limit raises a signal.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(Channel))
    throw_for_lack_of("memory", EFBIG);
  if (file < 0 || ftruncate(file, sizeof(Channel)) != 0) throw_for_lack_of("memory", errno);
  return owner_of(mmap(nullptr, sizeof(Channel), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0),
                  sizeof(Channel));
}

/// Gives the end to read from, or -1.
int pipe_standard_error() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return -1;
  dup2(ends[1], STDERR_FILENO);
  close(ends[1]);
  return ends[0];
}

std::string cause_of_the_end(const Channel& channel) {
  const int number = channel.signal_or_status;
  if (channel.ending == Channel::Ending::exit)
    return fmt::format("it ended its process with status {}", number);
  if (channel.ending != Channel::Ending::signal) return "its process was killed, or could not be loaded";
  return fmt::format("its process crashed with signal {}, {}", number, strsignal(number));
}

}  // namespace

/// With the thread that keeps the lifeline.
struct DeviceProcess::Shared {
  [[nodiscard]] Channel& channel() const { return *static_cast<Channel*>(mapping.get()); }

  void note(Ending first) {
    const std::lock_guard lock(mutex);
    if (!ending) ending = std::move(first);
    has_ended = true;
  }

  void keep(const Command& command, std::promise<void> is_mapped) {
    const bool has_own_table = take_private_descriptors();
    const int file = memfd_create("shunt-device", MFD_CLOEXEC);
    std::array<int, 2> ends{};
    try {
      mapping = map_channel_in(file);
      if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        throw_for_lack_of("socket", errno);
    } catch (const DeviceError&) {
      close(file);
      return is_mapped.set_exception(std::current_exception());
    }
    is_mapped.set_value();
    const int its_output = has_own_table && holds_no_standard_error() ? pipe_standard_error() : -1;
    spawn_unseen(command, file, ends[1], process, [&](int failure) {
      if (failure != 0) {
        note({false, fmt::format("cannot start {}: {}", command.words[0],
                                 std::generic_category().message(failure))});
      }
      if (its_output >= 0) put_a_placeholder_for_standard_error();
      watch(ends[0], its_output, has_own_table);
    });
    is_gone = true;
    note({false, cause_of_the_end(channel())});
    // In the program's table, that number may by now be one of its own.
    if (has_own_table) close(ends[0]);
  }

  /// Until the process has ended.
  void watch(int lifeline, int its_output, bool may_cut_the_lifeline) {
    const uid_t user = geteuid();
    std::array watched{pollfd{lifeline, POLLIN, 0}, pollfd{its_output, POLLIN, 0}};
    for (std::array<char, 4096> text{}; watched[0].revents == 0;) {
      if (poll(watched.data(), watched.size(), 1000) > 0 && watched[1].revents != 0) {
        const ssize_t bytes = read(its_output, text.data(), text.size());
        if (bytes > 0) write_to_standard_error({text.data(), static_cast<size_t>(bytes)});
        if (bytes == 0) watched[1].fd = -1;
      }
      // It must not keep rights that the program has given up, and the program could no longer kill it.
      if (geteuid() != user) note({false, "the program became another user"});
      if (has_ended && may_cut_the_lifeline) shutdown(lifeline, SHUT_WR);
    }
  }

  std::shared_ptr<void> mapping;
  std::atomic<pid_t> process = 0;
  std::atomic<bool> is_gone = false;
  std::atomic<bool> has_ended = false;
  std::mutex mutex;
  std::optional<Ending> ending;
};

DeviceProcess::DeviceProcess(const Command& command) : shared_(std::make_shared<Shared>()) {
  std::promise<void> is_mapped;
  std::future<void> mapped = is_mapped.get_future();
  try {
    const MakingOwnThreads making;
    std::thread(&Shared::keep, shared_, command, std::move(is_mapped)).detach();
  } catch (const std::system_error& failure) {
    throw_for_lack_of("thread", failure.code().value());
  }
  mapped.get();
  for (Lane& lane : shared_->channel().lanes) lanes_.push_back({{lane, LaneEnd::Side::program}});
}

DeviceProcess::~DeviceProcess() { end({false, "it was closed"}); }

void DeviceProcess::end(Ending ending) {
  shared_->note(std::move(ending));
  while (shared_->process == 0 && !shared_->is_gone) std::this_thread::yield();
  if (!shared_->is_gone) kill(shared_->process, SIGKILL);
}

std::optional<DeviceProcess::Ending> DeviceProcess::ending() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->ending;
}

// One that is stuck inside a driver may outlast even SIGKILL.
void DeviceProcess::wait_until_gone() const {
  constexpr Seconds longest_wait = 5;
  for (const Stopwatch waited; !shared_->is_gone && !has_stopped_waiting && waited.elapsed() < longest_wait;)
    std::this_thread::sleep_for(std::chrono::microseconds(200));
}

void DeviceProcess::stop_waiting_for_all() { has_stopped_waiting = true; }

// With no descriptor, only a mapping leads to the file. A size of 0 asks for a second one of the same pages.
std::shared_ptr<void> DeviceProcess::map(size_t offset, size_t bytes) const {
  void* from_the_start = mremap(shared_->mapping.get(), 0, offset + bytes, MREMAP_MAYMOVE);
  if (from_the_start == MAP_FAILED) throw_for_lack_of("memory", errno);
  munmap(from_the_start, offset);
  return owner_of(static_cast<char*>(from_the_start) + offset, bytes);
}

void DeviceProcess::throw_if_ended() {
  if (has_stopped_waiting) shared_->note({false, "the program was exiting"});
  if (shared_->has_ended) throw DeviceError(SHUNT_FAILED, ending().value_or(Ending{}).cause);
}

void DeviceProcess::keep_waiting(watchdog::Timeout& deadline) {
  throw_if_ended();
  const SignalsHeard heard;  // or a hang could not be interrupted
  try {
    deadline.check();
  } catch (const DeviceError& silence) {
    end({true, silence.what()});
    throw;
  }
}

// The lowest that is free, since the thread that serves it is the likeliest to be awake.
DeviceProcess::Line::Line(DeviceProcess& process) : process_(process) {
  for (uint64_t taken = process.taken_lanes_;; taken = process.taken_lanes_) {
    lane_ = static_cast<size_t>(std::countr_one(taken));
    if (lane_ == Channel::lane_count) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    } else if (process.taken_lanes_.compare_exchange_weak(taken, taken | (uint64_t{1} << lane_))) {
      return;
    }
  }
}

DeviceProcess::Line::~Line() { process_.taken_lanes_ &= ~(uint64_t{1} << lane_); }

std::string DeviceProcess::Line::call(std::string_view request, Seconds timeout) {
  post(request, timeout);
  return receive(timeout);
}

void DeviceProcess::Line::post(std::string_view request, Seconds timeout) {
  process_.throw_if_ended();
  OwnLane& lane = process_.lanes_[lane_];
  if (lane.awaits_a_reply) receive(timeout);
  watchdog::Timeout deadline(timeout);
  lane.end.send(request, [&] { process_.keep_waiting(deadline); });
  lane.awaits_a_reply = true;
}

std::string DeviceProcess::Line::receive(Seconds timeout) {
  OwnLane& lane = process_.lanes_[lane_];
  lane.awaits_a_reply = false;
  watchdog::Timeout deadline(timeout);
  return lane.end.receive([&] { process_.keep_waiting(deadline); });
}

}  // namespace shunt
