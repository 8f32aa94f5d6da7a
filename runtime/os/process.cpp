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
#include "core/base/stopwatch.hpp"
#include "plugins/signals.hpp"
#include "plugins/thread_state.hpp"

namespace shunt::process {
namespace {

// A driver that hangs must not hang the program's fork or exit with it.
constexpr std::chrono::seconds longest_wait{30};

struct State {
  std::mutex mutex;
  std::condition_variable changed;
  int working = 0;
  int loading = 0;
  int forking = 0;
  Stopwatch since_exit;
  std::vector<size_t> libraries_before_plugins = loaded_libraries();
};

State& state() {
  static auto* const instance = new State;  // still needed while static destructors run
  return *instance;
}

std::atomic<bool> forked;
std::atomic<bool> exiting;
thread_local int work_on_this_thread = 0;

bool begin_work() {
  if (forked) return false;
  const std::lock_guard lock(state().mutex);
  if (exiting) return false;
  ++state().working;
  return true;
}

void count_down(int State::* counter) {
  if (forked) return;
  const std::lock_guard lock(state().mutex);
  --(state().*counter);
  state().changed.notify_all();
}

void before_fork() {
  if (forked) return;
  std::unique_lock lock(state().mutex);
  ++state().forking;
  // A driver may fork a tool of its own while it starts.
  if (thread_state.loads == 0)
    state().changed.wait_for(lock, longest_wait, [] { return state().loading == 0; });
}

// `exit` destroys its thread's thread-local objects before it runs any handler, so this comes even before the
// handlers of a library that is being loaded at that moment.
struct MainThreadExit {
  ~MainThreadExit() { begin_exit(); }
};

}  // namespace

void watch_main_thread() {
  if (gettid() != getpid()) return;
  thread_local const MainThreadExit hook;
}

void watch() {
  static std::once_flag once;
  std::call_once(once, [] {
    pthread_atfork(before_fork, [] { count_down(&State::forking); }, [] { forked = true; });
    renew_exit_handler();
  });
  watch_main_thread();
}

bool in_forked_child() { return forked; }
bool is_exiting() { return exiting; }
Seconds time_spent_exiting() { return exiting ? state().since_exit.elapsed() : 0; }

void begin_exit() {
  if (forked) return;
  std::unique_lock lock(state().mutex);
  if (exiting) return;
  state().since_exit = {};
  exiting = true;
  // A signal handler may call exit in the middle of this thread's own work.
  state().changed.wait_for(lock, longest_wait, [] { return state().working <= work_on_this_thread; });
}

void renew_exit_handler() {
  if (!exiting) std::atexit(begin_exit);
}

DeviceWork::DeviceWork() : allowed_(begin_work()) {
  if (allowed_) ++work_on_this_thread;
}

DeviceWork::~DeviceWork() {
  if (!allowed_) return;
  --work_on_this_thread;
  count_down(&State::working);
}

void DeviceWork::require(const char* function) const {
  if (allowed_) return;
  throw Error(std::string(function) +
              ": devices cannot be used in a forked child, or while the program exits");
}

Loading::Loading(bool is_new_work) : counted_(thread_state.loads++ == 0 && !forked) {
  if (!counted_) return;
  std::unique_lock lock(state().mutex);
  const bool may_be_awaited = is_own_thread() && !is_new_work;
  state().changed.wait(lock, [&] { return state().forking == 0 || (may_be_awaited && state().loading > 0); });
  ++state().loading;
}

Loading::~Loading() {
  --thread_state.loads;
  if (counted_) count_down(&State::loading);
}

void start_driver(const std::function<void()>& start) {
  const Loading loading;
  const SignalsBlocked blocked;
  const HandlersKept handlers(state().libraries_before_plugins);
  start();
  renew_exit_handler();
}

void mark_own_thread() { thread_state.is_shunts_own = true; }
bool is_own_thread() { return thread_state.is_shunts_own; }

std::shared_future<void> in_background(std::function<void()> task) {
  const auto ended = std::make_shared<std::promise<void>>();
  const auto run = [ended, task = std::move(task)] {
    mark_own_thread();
    try {
      task();
    } catch (const std::exception& failure) {
      log_line(LogLevel::info, std::string("background work stopped: ") + failure.what());
    }
    ended->set_value();
    count_down(&State::working);
  };
  std::shared_future<void> future = ended->get_future();
  if (!begin_work()) {
    ended->set_value();
    return future;
  }
  try {
    const SignalsBlocked blocked;
    std::thread(run).detach();
  } catch (const std::system_error&) {
    ended->set_value();
    count_down(&State::working);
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

std::string library_folder() {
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

}  // namespace shunt::process
