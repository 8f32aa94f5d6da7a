#include "frontends/cli/child.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <shunt/error.hpp>
#include <system_error>

#include "core/base/stopwatch.hpp"

namespace shunt::cli {
namespace {

std::vector<char*> argument_vector(const std::vector<std::string>& command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  return arguments;
}

[[noreturn]] void cannot_run(const std::string& program, int cause) {
  const bool was_searched = program.find('/') == std::string::npos;
  throw Error(fmt::format(
      "cannot run \"{}\": {}", program,
      cause == ENOENT && was_searched ? "command not found" : std::generic_category().message(cause)));
}

int wait_passing_signals(pid_t child, const sigset_t& signals, const Watcher& watcher) {
  const Stopwatch stopwatch;
  for (Seconds due = 0;;) {
    if (watcher && stopwatch.elapsed() >= due) {
      const Seconds pause = watcher(child);
      due = stopwatch.elapsed() + pause;
    }
    const auto left = static_cast<int64_t>(1e9 * std::max(0.0, due - stopwatch.elapsed()));
    const timespec timeout{left / 1'000'000'000, left % 1'000'000'000};
    siginfo_t signal{};
    if (sigtimedwait(&signals, &signal, watcher ? &timeout : nullptr) < 0) continue;
    int status = 0;
    // As the first process of a container, this one gets the orphans too.
    for (pid_t ended = 1; ended > 0;) {
      ended = waitpid(-1, &status, WNOHANG);
      if (ended == child) return status;
    }
    // What the terminal sends reaches the child by itself, except that only a session's leader hears it hang
    // up.
    const bool sent_by_a_process = signal.si_code <= 0 && signal.si_pid != child;
    const bool hung_up = signal.si_signo == SIGHUP && getsid(0) == getpid();
    if (signal.si_signo != SIGCHLD && (sent_by_a_process || hung_up)) kill(child, signal.si_signo);
  }
}

}  // namespace

void become(const std::vector<std::string>& command) {
  execvp(command.front().c_str(), argument_vector(command).data());
  cannot_run(command.front(), errno);
}

int supervise(const std::vector<std::string>& command, const Watcher& watcher) {
  sigset_t signals;
  sigset_t mask_before;
  sigfillset(&signals);
  // Job control stops and continues the whole group, this process included.
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT}) sigdelset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, &mask_before);
  const auto child_action_before = std::signal(SIGCHLD, SIG_DFL);

  // A failed exec sends its errno down this pipe. A successful one closes it.
  std::array<int, 2> ends{};
  const std::vector<char*> arguments = argument_vector(command);
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) cannot_run(command.front(), errno);
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // the one signal that cannot be passed on
    std::signal(SIGCHLD, child_action_before);
    pthread_sigmask(SIG_SETMASK, &mask_before, nullptr);
    execvp(arguments.front(), arguments.data());
    const int cause = errno;
    _exit(write(ends[1], &cause, sizeof cause) < 0 ? 126 : 127);
  }
  close(ends[1]);
  int cause = 0;
  const bool failed = read(ends[0], &cause, sizeof cause) > 0;
  close(ends[0]);
  const int status = wait_passing_signals(child, signals, watcher);
  if (failed) cannot_run(command.front(), cause);
  return status;
}

void end_like(int wait_status) {
  if (!WIFSIGNALED(wait_status)) _exit(WEXITSTATUS(wait_status));
  const int signal = WTERMSIG(wait_status);
  const rlimit no_core{};  // the program's core file is the one that matters
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
  _exit(128 + signal);
}

}  // namespace shunt::cli
