#include "frontends/blas/preload/runtime_loader.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <ctime>

#include "core/settings/layers.hpp"
#include "frontends/blas/preload/counts.hpp"
#include "frontends/blas/preload/modules.hpp"

// What C++ uses for the destructors of thread-local objects, taken from libc directly.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __cxa_thread_atexit_impl(void (*function)(void*), void* argument, void* library);
extern "C" void* __dso_handle;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace shunt::blas {
namespace {

// Loading takes a few milliseconds. It is paid once the program has spent ten times that in calls that could
// be planned, or for one call of about 1000 cubed.
constexpr uint64_t nanoseconds_worth_loading = 50'000'000;
constexpr double multiplications_worth_loading = 1e9;

enum class State { absent, loaded, failed, forked };

std::atomic<State> state;
std::atomic<const FrontEnd*> front_end;
std::atomic<uint64_t> nanoseconds_spent;
pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
thread_local bool holds_lock_for_fork = false;
thread_local bool is_loading_here = false;  // a signal handler may fork
std::atomic<bool> has_begun_loading;
std::atomic<bool> has_main_thread_ended;
void* library = nullptr;
bool is_preloaded = false;
bool forced = false;
bool loads_at_once = false;
pid_t process_that_reports = 0;

bool is_set(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && value[std::strspn(value, " \t,")] != '\0';
}

bool is_on(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr) return false;
  value += std::strspn(value, " \t");
  return std::strchr("0fFnN", value[0]) == nullptr && strncasecmp(value, "off", 3) != 0;
}

Kept open_runtime() { return front_end.load()->open(report_counters, nanoseconds_spent, is_preloaded); }

// A fork waits for the first `open` too.
void load_runtime() {
  has_begun_loading = is_loading_here = true;
  pthread_mutex_lock(&loading);
  if (state == State::absent) {
    is_preloaded = dlopen(SHUNT_RUNTIME_LIBRARY, RTLD_NOW | RTLD_NOLOAD) == nullptr;
    library = dlopen(SHUNT_RUNTIME_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    front_end = static_cast<const FrontEnd*>(library == nullptr ? nullptr : dlsym(library, front_end_symbol));
    if (front_end == nullptr)
      std::fprintf(stderr, "shunt: %s. The program goes on unaccelerated.\n", dlerror());
    state = front_end == nullptr || open_runtime() == Kept::unaccelerated ? State::failed : State::loaded;
    if (state == State::loaded && has_main_thread_ended) front_end.load()->after_main_thread();
  }
  pthread_mutex_unlock(&loading);
  is_loading_here = false;
}

// A child made in the middle of `dlopen` inherits a broken loader. The wait is bounded, because before
// glibc 2.36 a library that registers a fork handler as it loads would wait for this fork in turn.
void before_fork() {
  timespec deadline{};
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += 2;
  holds_lock_for_fork = !is_loading_here && pthread_mutex_timedlock(&loading, &deadline) == 0;
}

void after_fork_in_parent() {
  if (holds_lock_for_fork) pthread_mutex_unlock(&loading);
}

void after_fork_in_child() {
  if (!holds_lock_for_fork) state = State::forked;
  has_main_thread_ended = false;
  pthread_mutex_init(&loading, nullptr);
}

// This runs when the main thread calls `exit`, before any library's exit handlers.
void at_exit(void* /*unused*/) {
  // The runtime writes the report. A thread that is loading it may be waiting for a driver, or be this one.
  if (process_that_reports == getpid() && !has_begun_loading) load_runtime();
  if (front_end != nullptr && state != State::forked) front_end.load()->begin_exit();
}

// This runs instead if it calls `pthread_exit`.
void after_main_thread(void* /*unused*/) {
  has_main_thread_ended = true;
  if (state == State::loaded) front_end.load()->after_main_thread();
}

[[gnu::constructor]] void watch_for_exit() {
  if (gettid() != getpid()) return;
  __cxa_thread_atexit_impl(at_exit, nullptr, static_cast<void*>(&__dso_handle));
  if (pthread_key_t key = 0; pthread_key_create(&key, after_main_thread) == 0)
    pthread_setspecific(key, &state);
}

Kept reason_for_keeping() {
  if (state == State::absent) return Kept::early;
  return state == State::forked ? Kept::forked : Kept::unaccelerated;
}

Kept load_and_open() {
  if (state == State::absent) {
    const uint64_t began = nanoseconds_now();
    load_runtime();
    if (report_counters != nullptr) count_overhead(nanoseconds_now() - began);
  }
  return state == State::loaded ? open_runtime() : reason_for_keeping();
}

}  // namespace

// A list with a bad word turns nothing off here. The runtime refuses it, with a warning.
unsigned disabled_layers() {
  const char* list = std::getenv("SHUNT_DISABLE");
  return list != nullptr ? layers_in(list).value_or(0) : 0;
}

void read_environment() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    forced = is_set("SHUNT_FORCE");
    loads_at_once = forced || is_on("SHUNT_REPRODUCIBLE") || is_set("SHUNT_TRACE") ||
                    is_set(spans_file_variable) || is_set(kernels_file_variable) || is_set(what_if_variable);
    if (is_set("SHUNT_REPORT") || is_set("SHUNT_TRACE")) process_that_reports = getpid();
    if (is_set("SHUNT_REPORT") || is_set(report_counters_folder_variable)) start_counting();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  });
}

bool is_forced() { return forced; }

void share_counters_with_the_runtime() { load_and_open(); }

void note_unplanned_work(uint64_t nanoseconds) { nanoseconds_spent += nanoseconds; }

Kept offer_to_runtime(Original& original, const Call& call, const Word* words, SizeEstimate estimate) {
  const bool is_worth_loading = loads_at_once || nanoseconds_spent >= nanoseconds_worth_loading ||
                                estimate.multiplications >= multiplications_worth_loading;
  if ((state == State::absent && !is_worth_loading) || is_inside_the_loader()) return Kept::early;
  const Kept reason = load_and_open();
  return reason == Kept::no ? front_end.load()->serve(original, call, words) : reason;
}

extern "C" [[gnu::visibility("default")]] Preload shunt_preload_9() {
  read_environment();
  return {disabled_layers(),
          forced,
          loads_at_once,
          is_on("SHUNT_REPRODUCIBLE"),
          &report_counters,
          load_and_open,
          [](const char* symbol) { return dlsym(library, symbol); },
          text_of,
          [](const void* matrix) { matrix_with_waived_factors = matrix; }};
}

}  // namespace shunt::blas
