#include "runtime/os/process.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <shunt/error.hpp>
#include <sstream>
#include <thread>

#include "core/base/log.hpp"
#include "plugins/own_threads.hpp"
#include "plugins/plugin.hpp"
#include "plugins/process/device_process.hpp"
#include "plugins/thread_state.hpp"

namespace shunt::process {
namespace {

// A driver that hangs must not hang the program's fork or exit with it.
constexpr std::chrono::seconds longest_wait{30};

struct State {
  std::mutex mutex;
  std::condition_variable changed;
  int loading = 0;
  int forking = 0;
  // `exit` takes no lock, since a signal handler may call it.
  std::atomic<int> working = 0;
  std::atomic<int> measuring = 0;
  std::atomic<int> routines = 0;
  std::vector<size_t> libraries_before_plugins = loaded_libraries();
};

State& state() { return own<State>(); }

std::atomic<bool> preloaded;
std::atomic<bool> children_begin_anew;
std::atomic<uint64_t> lives;
std::atomic<bool> forked;
std::atomic<pid_t> known_process = getpid();
std::atomic<bool> exiting;
std::atomic<std::chrono::steady_clock::time_point> exit_began;
thread_local int work_on_this_thread = 0;
thread_local int fork_handlers_run = 0;

bool begin_work() {
  if (forked) return false;
  ++state().working;
  if (!exiting) return true;
  --state().working;
  return false;
}

void count_down(int State::* counter) {
  if (forked) return;
  const std::lock_guard lock(state().mutex);
  --(state().*counter);
  state().changed.notify_all();
}

// These two are registered many times. Only the first to run before a fork counts, and the last after it.
void before_fork() {
  if (fork_handlers_run++ > 0 || forked) return;
  std::unique_lock lock(state().mutex);
  ++state().forking;
  // A driver may fork a tool of its own while it starts.
  if (thread_state.loads == 0)
    state().changed.wait_for(lock, longest_wait, [] { return state().loading == 0; });
}

void after_fork_in_parent() {
  if (--fork_handlers_run == 0) count_down(&State::forking);
}

void after_fork_in_child() {
  fork_handlers_run = 0;
  known_process = getpid();
  if (children_begin_anew && work_on_this_thread == 0) {
    ++lives;
  } else {
    forked = true;
  }
}

template <class Condition>
void wait_at_exit(Seconds longest, const Condition& has_ended) {
  while (!has_ended() && time_spent_exiting() < longest)
    std::this_thread::sleep_for(std::chrono::microseconds(200));
}

// `exit` destroys its thread's thread-local objects before it runs any handler, so this comes even before the
// handlers of a library that is being loaded at that moment.
struct MainThreadExit {
  MainThreadExit() {
    pthread_key_t key{};
    if (pthread_key_create(&key, [](void* /*unused*/) { end_with_the_programs_threads(); }) == 0)
      pthread_setspecific(key, this);
  }
  MainThreadExit(const MainThreadExit&) = delete;
  MainThreadExit& operator=(const MainThreadExit&) = delete;
  ~MainThreadExit() { begin_exit(); }
};

}  // namespace

void mark_preloaded() {
  preloaded = true;
  leave_standard_error_to_the_program();
}

bool is_preloaded() { return preloaded; }
void let_children_begin_anew(bool they_may) {
  children_begin_anew.store(they_may, std::memory_order_relaxed);
}
uint64_t life() { return lives; }

void watch_main_thread() {
  if (gettid() != getpid()) return;
  thread_local const MainThreadExit hook;
}

void watch() {
  static std::once_flag once;
  std::call_once(once, [] {
    pthread_atfork(nullptr, nullptr, after_fork_in_child);
    renew_handlers();
  });
  watch_main_thread();
}

// The C library would call `exit` when the last thread ends, but those of OpenBLAS and TBB never do.
void end_with_the_programs_threads() {
  static std::atomic<pid_t> watched = 0;
  if (watched.exchange(getpid()) == getpid()) return;
  try {
    const MakingOwnThreads making;
    std::thread([] {
      while (!only_own_threads_are_left()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
      std::exit(0);
    }).detach();
  } catch (const std::system_error& failure) {
    log_line(LogLevel::info, failure.what());
  }
}

void notice_an_unannounced_fork() {
  if (known_process != getpid()) forked = true;
}

bool in_forked_child() { return forked; }
bool is_exiting() { return exiting; }

Seconds time_spent_exiting() {
  return exiting
             ? std::chrono::duration<Seconds>(std::chrono::steady_clock::now() - exit_began.load()).count()
             : 0;
}

void begin_exit() {
  notice_an_unannounced_fork();
  if (forked || exiting) return;
  exit_began = std::chrono::steady_clock::now();
  exiting = true;
  wait_at_exit(grace_for_measuring, [] { return state().measuring == 0; });
  DeviceProcess::stop_waiting_for_all();
  // A signal handler may call exit in the middle of this thread's own work, and others may need what that
  // holds.
  wait_at_exit(work_on_this_thread > 0 ? 1 : longest_wait.count(),
               [] { return state().working <= work_on_this_thread; });
  wait_at_exit(longest_wait.count(), [] { return state().routines == 0; });
  flush_log();
}

void renew_handlers() {
  if (exiting) return;
  std::atexit(begin_exit);
  pthread_atfork(before_fork, after_fork_in_parent, nullptr);
}

DeviceWork::DeviceWork() : allowed_(begin_work()) {
  if (allowed_) ++work_on_this_thread;
}

DeviceWork::~DeviceWork() {
  if (!allowed_) return;
  --work_on_this_thread;
  --state().working;
}

void DeviceWork::require(const char* function) const {
  if (allowed_) return;
  throw Error(std::string(function) +
              ": devices cannot be used in a forked child, or while the program exits");
}

HoldOnExit::HoldOnExit(For what) : count_(what == For::measuring ? state().measuring : state().routines) {
  ++count_;
}

Loading::Loading(bool is_new_work) : counted_(thread_state.loads++ == 0 && !forked) {
  if (!counted_) return;
  std::unique_lock lock(state().mutex);
  const bool may_be_awaited = is_own_thread() && !is_new_work;
  state().changed.wait(lock, [&] { return state().forking == 0 || (may_be_awaited && state().loading > 0); });
  ++state().loading;
}

Loading::Loading(std::try_to_lock_t /*tag*/) : counted_(thread_state.loads++ == 0 && !forked) {
  if (!counted_) return;
  const std::lock_guard lock(state().mutex);
  is_refused_ = state().forking > 0;
  counted_ = !is_refused_;
  if (counted_) ++state().loading;
}

Loading::~Loading() {
  --thread_state.loads;
  if (counted_) count_down(&State::loading);
}

void start_driver(const Plugin& plugin, const std::function<void()>& start) {
  if (plugin.isolation()) return start();
  {
    const Loading loading;
    const SignalsBlocked blocked;
    const HandlersKept handlers(state().libraries_before_plugins);
    start();
  }
  renew_handlers();
}

void mark_own_thread() { thread_state.is_shunts_own = true; }
bool is_own_thread() { return thread_state.is_shunts_own; }

std::shared_future<void> in_background(std::function<void()> task, bool hides_descriptors) {
  const auto ended = std::make_shared<std::promise<void>>();
  const auto run = [ended, hides_descriptors, task = std::move(task)] {
    mark_own_thread();
    if (hides_descriptors) take_private_descriptors();
    try {
      task();
    } catch (const std::exception& failure) {
      log_line(LogLevel::info, std::string("background work stopped: ") + failure.what());
    }
    ended->set_value();
    --state().working;
  };
  std::shared_future<void> future = ended->get_future();
  if (!begin_work()) {
    ended->set_value();
    return future;
  }
  try {
    const MakingOwnThreads making;
    std::thread(run).detach();
  } catch (const std::system_error&) {
    ended->set_value();
    --state().working;
  }
  return future;
}

Seconds age() {
  // The start is the 22nd field. The second is the program's name in brackets, which may hold anything.
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line, '\0');
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string skipped;
  for (int field = 3; field < 22; ++field) fields >> skipped;
  double start_ticks = 0;
  timespec now{};
  if (!(fields >> start_ticks) || clock_gettime(CLOCK_BOOTTIME, &now) != 0) return 0;
  return std::max(0.0, static_cast<double>(now.tv_sec) + (static_cast<double>(now.tv_nsec) * 1e-9) -
                           (start_ticks / static_cast<double>(sysconf(_SC_CLK_TCK))));
}

namespace {

std::string find_library_folder() {
  namespace fs = std::filesystem;
  Dl_info symbol{};
  link_map* self = nullptr;
  dladdr1(&forked, &symbol, reinterpret_cast<void**>(&self), RTLD_DL_LINKMAP);
  std::error_code ignored;
  // A program that contains the runtime lies in a folder beside `lib`.
  if (self == nullptr || self->l_name[0] == '\0') {
    return fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path() / "lib";
  }
  return fs::weakly_canonical(self->l_name, ignored).parent_path();
}

// The loader may have found this library by a relative path, and the program may change its folder.
[[gnu::constructor]] void note_library_folder() { library_folder(); }

}  // namespace

std::string library_folder() {
  static const std::string& folder = *new std::string(find_library_folder());
  return folder;
}

}  // namespace shunt::process
