#include "frontends/numpy/hooks/runtime.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <cmath>

#include "planner/policy.hpp"

namespace shunt::numpy {
namespace {

// Loading takes a few milliseconds.
constexpr Seconds work_worth_loading = 30e-3;
// Asking whether the job still has room for shunt takes several system calls.
constexpr Seconds lifetime_of_an_answer = 20e-3;

const void* address_beside_the_blas = nullptr;
Allocator numpys_allocator;
Amortiser missed_work;
std::atomic<const Services*> loaded = nullptr;
std::atomic<blas::Kept> last_answer = blas::Kept::early;
std::atomic<Seconds> last_asked = -HUGE_VAL;
std::atomic<bool> is_asking = false;

// The loader ends the program if a thread finds no room for its variables, so this cannot wait for the next
// answer.
bool has_a_new_memory_limit() {
  static std::atomic<rlim_t> last = RLIM_INFINITY;
  rlimit addresses{};
  rlimit data{};
  getrlimit(RLIMIT_AS, &addresses);
  getrlimit(RLIMIT_DATA, &data);
  const rlim_t limit = std::min(addresses.rlim_cur, data.rlim_cur);
  return last.exchange(limit) != limit;
}

void ask_the_preload(Seconds now) {
  if (is_asking.exchange(true)) return;
  const int callers_errno = errno;
  const blas::Kept answer = preload.open_runtime();
  if (answer == blas::Kept::no && loaded == nullptr) {
    const auto* services = static_cast<const Services*>(preload.find(services_symbol));
    if (services != nullptr) services->begin(address_beside_the_blas, numpys_allocator);
    loaded = services;
  }
  last_answer = answer == blas::Kept::no && loaded == nullptr ? blas::Kept::unaccelerated : answer;
  last_asked = now;
  errno = callers_errno;
  is_asking = false;
}

}  // namespace

blas::Preload preload;

bool find_preload(const void* address, const Allocator& allocator) {
  auto* describe = reinterpret_cast<blas::Preload (*)()>(dlsym(RTLD_DEFAULT, blas::preload_symbol));
  if (describe == nullptr) return false;
  preload = describe();
  address_beside_the_blas = address;
  numpys_allocator = allocator;
  pthread_atfork(nullptr, nullptr, [] {
    last_answer = blas::Kept::early;
    last_asked = -HUGE_VAL;
    is_asking = false;
  });
  return true;
}

Seconds seconds_now() {
  return std::chrono::duration<Seconds>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void look_for_a_new_memory_limit() {
  if (loaded != nullptr && has_a_new_memory_limit()) last_asked = -HUGE_VAL;
}

Access services_for(Seconds expected, Seconds now) {
  if (expected > 0) look_for_a_new_memory_limit();
  if (now - last_asked > lifetime_of_an_answer &&
      (loaded != nullptr || preload.loads_at_once || missed_work.covers(work_worth_loading - expected)))
    ask_the_preload(now);
  const blas::Kept answer = last_answer;
  return answer == blas::Kept::no ? Access{loaded} : Access{nullptr, preload.text_of(answer)};
}

const Services* loaded_services() { return loaded; }

void note_missed_work(Seconds seconds) { missed_work.add(seconds); }

}  // namespace shunt::numpy
