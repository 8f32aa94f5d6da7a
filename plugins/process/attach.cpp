#include "plugins/process/attach.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <shunt/error.hpp>
#include <thread>

namespace shunt {
namespace {

Channel* attached = nullptr;
pid_t attached_process = 0;

void tell_of_the_end(Channel::Ending ending, int number) {
  if (getpid() != attached_process) return;  // a driver may fork a tool of its own
  attached->signal_or_status = number;
  attached->ending = ending;
}

// A driver takes long to close, and whoever reads the program's output waits for all that have it open.
[[noreturn]] void end_at_once(int status) {
  close(STDOUT_FILENO);
  close(STDERR_FILENO);
  _exit(status);
}

void report_crashes() {
  struct sigaction once{};
  once.sa_flags = static_cast<int>(SA_RESETHAND | SA_NODEFER);
  once.sa_handler = [](int signal) {
    tell_of_the_end(Channel::Ending::signal, signal);
    raise(signal);
  };
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP})
    sigaction(fault, &once, nullptr);
  const auto at_exit = [](int status, void* /*unused*/) {
    tell_of_the_end(Channel::Ending::exit, status);
    end_at_once(status);
  };
  on_exit(at_exit, nullptr);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
}

}  // namespace

Channel& attach_to_program() {
  struct stat file{};
  void* memory =
      fstat(channel_descriptor, &file) == 0 && file.st_size == sizeof(Channel)
          ? mmap(nullptr, sizeof(Channel), PROT_READ | PROT_WRITE, MAP_SHARED, channel_descriptor, 0)
          : MAP_FAILED;
  if (memory == MAP_FAILED)
    throw Error("this is the process in which shunt runs a driver. shunt starts it itself");
  attached = static_cast<Channel*>(memory);
  attached_process = getpid();
  for (const int each : {channel_descriptor, lifeline_descriptor}) fcntl(each, F_SETFD, FD_CLOEXEC);

  // What a plugin prints must not mix with the program's results.
  dup2(STDERR_FILENO, STDOUT_FILENO);
  setvbuf(stdout, nullptr, _IOLBF, 0);
  for (const int signal : {SIGTTOU, SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  // If the job runs out of memory, this is the process that it can do without.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  report_crashes();
  std::thread([] {
    for (char unsent = 0; read(lifeline_descriptor, &unsent, 1) < 0 && errno == EINTR;) continue;
    end_at_once(0);
  }).detach();
  return *attached;
}

}  // namespace shunt
