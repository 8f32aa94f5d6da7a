#include "backends/cpu/openblas.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <atomic>
#include <cmath>
#include <map>
#include <mutex>
#include <set>
#include <shunt/plugin_kit.hpp>
#include <thread>

#include "backends/cpu/host.hpp"

namespace shunt::cpu {

#ifdef SHUNT_IN_A_WHEEL
const char* const openblas_library = "libscipy_openblas.so";
constexpr std::string_view symbol_prefix = "scipy_";
#else
const char* const openblas_library = "libopenblas.so.0";
constexpr std::string_view symbol_prefix;
#endif

namespace {

#if defined(SHUNT_SANITIZED) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr int own_symbols_first = 0;  // sanitizers refuse the flag
#else
// Otherwise OpenBLAS's calls to itself would bind to the preload, and through it to the program's BLAS.
constexpr int own_symbols_first = RTLD_DEEPBIND;
#endif

// OpenBLAS maps a large buffer for each thread, and tries for ever if it cannot. Batch systems set such
// limits.
void check_address_space() {
  rlimit all{};
  rlimit data{};
  getrlimit(RLIMIT_AS, &all);
  getrlimit(RLIMIT_DATA, &data);
  if (all.rlim_cur == RLIM_INFINITY && data.rlim_cur == RLIM_INFINITY) return;
  constexpr size_t mebibytes_for_a_thread = 256;  // its buffer, its stack and its heap
  const size_t mebibytes = (std::thread::hardware_concurrency() + size_t{1}) * mebibytes_for_a_thread;
  void* trial = mmap(nullptr, mebibytes << 20, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (trial == MAP_FAILED) {
    throw plugin::Failure(SHUNT_BAD_KERNEL, "OpenBLAS needs " + std::to_string(mebibytes) +
                                                " MiB of address space. Raise `ulimit -v`.");
  }
  munmap(trial, mebibytes << 20);
}

constexpr pthread_rwlock_t unlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t fork_lock = unlocked;
std::atomic<bool> has_lost_its_threads;

// OpenBLAS joins its threads before a fork, which hangs if a routine is running. Handlers run last-in
// first-out, so these, registered after it has loaded, let routines finish first.
void hold_up_forks() {
  const auto before = [] {
    pthread_rwlock_wrlock(&fork_lock);
    has_lost_its_threads = true;
  };
  pthread_atfork(before, [] { pthread_rwlock_unlock(&fork_lock); }, [] { fork_lock = unlocked; });
}

struct OpenBlas {
  static std::string symbol(const std::string& name) { return std::string(symbol_prefix) + name; }

  OpenBlas() {
    for (const auto& routine : plugin::Level3::routines) add(routine.name);
    for (const std::string_view name : plugin::lapack_routines) add(name);
    for (const char* name :
         {"heevd", "ungqr", "potri", "trtri", "ormqr", "unmqr", "sygvd", "hegvd", "sytrf", "sytrs2", "geev"})
      add(name);
    if (!multiplies<float>(SHUNT_FLOAT32) || !multiplies<double>(SHUNT_FLOAT64) || !factors()) {
      throw plugin::Failure(SHUNT_BAD_KERNEL,
                            std::string(openblas_library) +
                                " gives wrong answers. Install OpenBLAS again, and look for "
                                "another file of that name on LD_LIBRARY_PATH.");
    }
  }

  // As a 64-bit integer this length is negative, and scaling does nothing. As a 32-bit one it is 1.
  [[nodiscard]] bool takes_wide_integers() const {
    const double factor = 2;
    double value = 1;
    call_fortran(library.find<void>(symbol("dscal_").c_str()), static_cast<int64_t>(0xFFFFFFFF00000001U),
                 &factor, &value, int64_t{1});
    return value == 1;
  }

  // The sizes reach a kernel's main loop and its edges, and are too small for the library to use its threads.
  template <class Real>
  [[nodiscard]] bool multiplies(shunt_dtype dtype) const {
    const int64_t m = 37;
    const int64_t n = 19;
    const int64_t k = 23;
    std::vector<Real> a(m * k);  // b is its first rows, transposed
    for (int64_t i = 0; i < m * k; ++i) a[i] = static_cast<Real>((i * i % 13) - 6);
    std::vector<Real> found(m * n, NAN);
    std::vector<Real> expected(m * n);
    for (int64_t i = 0; i < m * n; ++i) {
      for (int64_t l = 0; l < k; ++l) expected[i] += a[(i % m) + (l * m)] * a[(i / m) + (l * m)];
    }
    void* gemm = routines.at("gemm")[plugin::type_index(dtype)];
    if (gemm == nullptr) return false;
    call_fortran(gemm, 'N', 'T', m, n, k, plugin::Number(1, dtype), a.data(), m, a.data(), m,
                 plugin::Number(0, dtype), found.data(), m);
    return found == expected;
  }

  // This also shows that its LAPACK, if it has one, has the integers of its BLAS.
  [[nodiscard]] bool factors() const {
    void* getrf = routines.at("getrf")[plugin::type_index(SHUNT_FLOAT64)];
    if (getrf == nullptr) return true;
    const int64_t n = 2;
    std::array<double, 4> a{1, 2, 3, 4};
    std::array<int64_t, 2> pivots{};
    int64_t info = 0;
    call_fortran(getrf, n, n, a.data(), n, pivots.data(), &info);
    const std::array<int64_t, 2> expected{has_wide_integers ? 2 : 2 + (int64_t{2} << 32),
                                          has_wide_integers ? 2 : 0};
    return info == 0 && pivots == expected && a == std::array<double, 4>{2, 0.5, 4, 1};
  }

  void add(std::string_view name) {
    for (size_t type = 0; type < 4; ++type)
      routines[name][type] = library.find_if_present(symbol("sdcz"[type] + std::string(name) + "_").c_str());
  }

  // It counts the cores that it may run on, but knows no quota.
  void take_over_threads() {
    get_threads =
        reinterpret_cast<int (*)()>(library.find_if_present(symbol("openblas_get_num_threads").c_str()));
    set_threads =
        reinterpret_cast<void (*)(int)>(library.find_if_present(symbol("openblas_set_num_threads").c_str()));
    if (get_threads == nullptr) set_threads = nullptr;
    if (set_threads != nullptr && get_threads() > host_cores()) set_threads(static_cast<int>(host_cores()));
  }

  /// Null if the threads are the program's own.
  int (*get_threads)() = nullptr;
  void (*set_threads)(int) = nullptr;
  plugin::Library library{openblas_library, SHUNT_BAD_KERNEL, "Install OpenBLAS.", own_symbols_first};
  std::map<std::string_view, std::array<void*, 4>> routines;
  bool has_wide_integers = takes_wide_integers();
};

struct Limits {
  std::mutex mutex;
  std::multiset<int> active;
  int without_them = 0;
};

Limits& limits() {
  static auto* const instance = new Limits;
  return *instance;
}

std::atomic<bool> loaded;

const OpenBlas& openblas() {
  static const auto* const instance = [] {
    const bool is_the_programs = dlopen(openblas_library, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
    if (!is_the_programs) check_address_space();
    OpenBlas* made = nullptr;
    make_threads([&] { made = new OpenBlas; });
    if (!is_the_programs) made->take_over_threads();
    hold_up_forks();
    return made;
  }();
  loaded = true;
  return *instance;
}

}  // namespace

void load_openblas() { openblas(); }
bool openblas_is_loaded() { return loaded; }
bool openblas_has_wide_integers() { return openblas().has_wide_integers; }

// Setting the number starts its threads again, which the next routine would do from a thread of the
// program's.
OpenBlasThreads::OpenBlasThreads(int64_t most) {
  if ((most == 0 && !has_lost_its_threads) || openblas().set_threads == nullptr) return;
  const OpenBlas& library = openblas();
  const RoutineInFlight holds_up_forks;
  Limits& all = limits();
  const std::lock_guard lock(all.mutex);
  if (has_lost_its_threads.exchange(false)) make_threads([&] { library.set_threads(library.get_threads()); });
  if (most == 0) return;
  if (all.active.empty()) all.without_them = library.get_threads();
  all.active.insert(most_ = static_cast<int>(most));
  library.set_threads(std::min(all.without_them, *all.active.begin()));
}

OpenBlasThreads::~OpenBlasThreads() {
  if (most_ == 0) return;
  const RoutineInFlight holds_up_forks;
  Limits& all = limits();
  const std::lock_guard lock(all.mutex);
  all.active.erase(all.active.find(most_));
  const int threads = all.active.empty() ? all.without_them : std::min(all.without_them, *all.active.begin());
  const auto restore = [&] { openblas().set_threads(threads); };
  has_lost_its_threads.exchange(false) ? make_threads(restore) : restore();
}

RoutineInFlight::RoutineInFlight() { pthread_rwlock_rdlock(&fork_lock); }
RoutineInFlight::~RoutineInFlight() { pthread_rwlock_unlock(&fork_lock); }

void* find_routine(std::string_view name, shunt_dtype dtype) {
  if (void* function = openblas().routines.at(name)[plugin::type_index(dtype)]) return function;
  throw plugin::Failure(SHUNT_BAD_KERNEL, "this OpenBLAS was built without " + std::string(name));
}

}  // namespace shunt::cpu
