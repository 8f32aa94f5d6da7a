#include "frontends/cli/watched_child.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <shunt/error.hpp>

#include "core/base/stopwatch.hpp"
#include "core/base/text.hpp"

namespace shunt::cli {
namespace {

// A child that notices a silence itself can say more about it.
constexpr Seconds grace = 1;
constexpr int tick_milliseconds = 50;

[[noreturn]] void be_the_child(const std::function<void(const Outbox&)>& work, int descriptor) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const Outbox outbox(descriptor);
  work(outbox);
  std::fflush(stdout);
  outbox.send({"finished"});
  _exit(0);  // drivers do not survive static destructors
}

Message fields_of(std::string_view line) {
  Message fields(1);
  for (const char each : line) {
    if (each == '\t') {
      fields.emplace_back();
    } else {
      fields.back() += each;
    }
  }
  return fields;
}

class Watcher {
 public:
  Watcher(pid_t child, int descriptor, Seconds timeout)
      : child_(child), descriptor_(descriptor), allowed_(timeout) {}
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  // One that is stuck inside a driver may outlast even SIGKILL.
  ~Watcher() {
    close(descriptor_);
    if (!has_ended()) kill(child_, SIGKILL);
    for (const Stopwatch waited; !has_ended() && waited.elapsed() < 5;) usleep(1000);
  }

  std::optional<Mishap> watch(const std::function<void(const Message&)>& receive) {
    while (!is_finished_) {
      // What it wrote before it ended is still to be read.
      const bool had_ended = has_ended();
      if (read_some(had_ended ? 0 : tick_milliseconds)) {
        deliver(receive);
      } else if (had_ended) {
        return Mishap{false,
                      WIFSIGNALED(status_)
                          ? fmt::format("signal {}, {}", WTERMSIG(status_), strsignal(WTERMSIG(status_)))
                          : fmt::format("it ended the process with status {}", WEXITSTATUS(status_))};
      } else if (silence_.elapsed() > allowed_ + grace) {
        return Mishap{
            true, fmt::format("no answer in {}; SHUNT_TIMEOUT sets that limit", format_seconds(allowed_))};
      }
    }
    return std::nullopt;
  }

 private:
  bool has_ended() {
    has_ended_ = has_ended_ || waitpid(child_, &status_, WNOHANG) == child_;
    return has_ended_;
  }

  bool read_some(int milliseconds) {
    pollfd wanted{descriptor_, POLLIN, 0};
    if (poll(&wanted, 1, milliseconds) <= 0) return false;
    std::array<char, 4096> bytes{};
    const ssize_t count = read(descriptor_, bytes.data(), bytes.size());
    if (count <= 0) {
      usleep(1000);  // the pipe is closed, and the child is about to end
      return false;
    }
    unread_.append(bytes.data(), static_cast<size_t>(count));
    return true;
  }

  void deliver(const std::function<void(const Message&)>& receive) {
    for (size_t end = 0; (end = unread_.find('\n')) != std::string::npos; unread_.erase(0, end + 1)) {
      const Message message = fields_of(std::string_view(unread_).substr(0, end));
      if (message[0] == "allow") {
        allowed_ = std::stod(message.at(1));
      } else if (message[0] == "finished") {
        is_finished_ = true;
      } else {
        receive(message);
      }
    }
    silence_ = {};
  }

  pid_t child_;
  int descriptor_;
  Seconds allowed_;
  Stopwatch silence_;
  std::string unread_;
  int status_ = 0;
  bool has_ended_ = false;
  bool is_finished_ = false;
};

}  // namespace

void Outbox::send(const Message& message) const {
  std::string line;
  for (const std::string& field : message) line += field + '\t';
  line.back() = '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t count = write(descriptor_, rest.data(), rest.size());
    if (count < 0 && errno != EINTR) _exit(1);
    if (count > 0) rest.remove_prefix(static_cast<size_t>(count));
  }
}

void Outbox::allow(Seconds seconds) const { send({"allow", fmt::format("{}", seconds)}); }

std::optional<Mishap> run_watched(const std::function<void(const Outbox&)>& work, Seconds timeout,
                                  const std::function<void(const Message&)>& receive) {
  std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, no status can be had
  std::fflush(stdout);
  std::array<int, 2> ends{};
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw Error(fmt::format("cannot start a process: {}", std::strerror(errno)));
  close(ends[child == 0 ? 0 : 1]);
  if (child == 0) be_the_child(work, ends[1]);
  return Watcher(child, ends[0], timeout).watch(receive);
}

}  // namespace shunt::cli
