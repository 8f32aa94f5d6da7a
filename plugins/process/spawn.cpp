// A child's end is signalled to its parent unless it was cloned with no signal, and `exec` undoes that. So a
// go-between is cloned that way, starts the command, and ends. The system then finds the orphan another
// parent.
#include "plugins/process/spawn.hpp"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <memory>
#include <thread>
#include <utility>

#include "plugins/process/channel.hpp"

namespace shunt {
namespace {

std::string without_the_preload(std::string_view variable) {
  constexpr std::string_view name = "LD_PRELOAD=";
  if (!variable.starts_with(name)) return std::string(variable);
  std::string kept(name);
  for (size_t begin = name.size(), end = 0; begin < variable.size(); begin = end + 1) {
    end = std::min(variable.find_first_of(": ", begin), variable.size());
    const std::string_view library = variable.substr(begin, end - begin);
    if (library.find("libshunt_preload") == std::string_view::npos) kept.append(library).append(":");
  }
  return kept;
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

/// As the first process of a container is.
bool is_the_parent_of_orphans() {
  int is_a_subreaper = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &is_a_subreaper);
  return getpid() == 1 || is_a_subreaper != 0;
}

// The C library's would touch the thread's state, which the go-between shares.
void reap(pid_t child) {
  while (syscall(SYS_wait4, child, nullptr, __WALL, nullptr) < 0 && errno == EINTR) continue;
}

struct Spawn {
  Spawn(const Command& command, int channel, int lifeline, std::atomic<pid_t>& its_process)
      : words(pointers_to(command.words)),
        environment(pointers_to(command.environment)),
        process(its_process) {
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, channel_descriptor);
    posix_spawn_file_actions_adddup2(&actions, lifeline, lifeline_descriptor);
    posix_spawn_file_actions_addclosefrom_np(&actions, lifeline_descriptor + 1);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    // In a group of its own, it does not hear a Ctrl-C that the program may well survive.
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
  }
  Spawn(const Spawn&) = delete;
  Spawn& operator=(const Spawn&) = delete;
  ~Spawn() {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  }

  /// It runs in this process's memory, so it allocates nothing and takes no lock.
  static int as_go_between(void* given) {
    Spawn& spawn = *static_cast<Spawn*>(given);
    pid_t child = 0;
    spawn.failure = posix_spawn(&child, spawn.words[0], &spawn.actions, &spawn.attributes, spawn.words.data(),
                                spawn.environment.data());
    if (spawn.failure == 0) spawn.process = child;
    spawn.has_tried = true;
    if (spawn.failure != 0 || !spawn.stays) return 0;
    closefrom(0);
    reap(child);
    return 0;
  }

  std::vector<char*> words;
  std::vector<char*> environment;
  std::atomic<pid_t>& process;
  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
  bool stays = is_the_parent_of_orphans();
  int failure = 0;
  std::atomic<bool> has_tried = false;
};

}  // namespace

Command::Command(std::vector<std::string> its_words) : words(std::move(its_words)) {
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable)
    environment.push_back(without_the_preload(*variable));
}

void spawn_unseen(const Command& command, int channel, int lifeline, std::atomic<pid_t>& process,
                  FunctionRef<void(int)> watch) {
  // Above the numbers that they are to get, neither can replace the other.
  std::array inherited{channel, lifeline};
  for (int& each : inherited)
    close(std::exchange(each, fcntl(each, F_DUPFD_CLOEXEC, lifeline_descriptor + 1)));
  const bool has_both = inherited[0] >= 0 && inherited[1] >= 0;
  Spawn spawn(command, inherited[0], inherited[1], process);
  std::vector<std::max_align_t> stack(4096);
  const pid_t go_between =
      has_both ? clone(Spawn::as_go_between, std::to_address(stack.end()), CLONE_VM, &spawn) : -1;
  const int failure = has_both ? errno : EMFILE;
  for (const int each : inherited) syscall(SYS_close, each);
  if (go_between < 0) return watch(failure);
  if (!spawn.stays) reap(go_between);
  // From then on, the go-between leaves this thread's state alone.
  while (spawn.stays && !spawn.has_tried) {
    if (syscall(SYS_wait4, go_between, nullptr, __WALL | WNOHANG, nullptr) > 0) return watch(spawn.failure);
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  watch(spawn.failure);
  if (spawn.stays) reap(go_between);
}

}  // namespace shunt
