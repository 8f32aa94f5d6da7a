#include "backends/cpu/openblas.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <atomic>
#include <thread>

namespace shunt::cpu {
namespace {

// Declared here because `cblas.h` may belong to whichever BLAS the system prefers.
template <class T>
using CblasGemm = void(int layout, int transpose_a, int transpose_b, int m, int n, int k, T alpha, const T* a,
                       int lda, const T* b, int ldb, T beta, T* c, int ldc);
constexpr int row_major = 101;
constexpr int as_it_is = 111;
constexpr int transposed = 112;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr int own_symbols_first = 0;  // sanitizers refuse the flag
#else
// Otherwise OpenBLAS's calls to itself would bind to the preload, and through it to the program's BLAS.
constexpr int own_symbols_first = RTLD_DEEPBIND;
#endif

constexpr const char* library_name = "libopenblas.so.0";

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

// OpenBLAS joins its threads before a fork, which hangs if a product is running. Handlers run last-in
// first-out, so these, registered after it has loaded, let products finish first.
class ProductInFlight {
 public:
  ProductInFlight() { pthread_rwlock_rdlock(&gate); }
  ProductInFlight(const ProductInFlight&) = delete;
  ProductInFlight& operator=(const ProductInFlight&) = delete;
  ~ProductInFlight() { pthread_rwlock_unlock(&gate); }

  static void hold_up_forks() {
    pthread_atfork([] { pthread_rwlock_wrlock(&gate); }, [] { pthread_rwlock_unlock(&gate); },
                   [] { gate = open_gate; });
  }

 private:
  static constexpr pthread_rwlock_t open_gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  static inline pthread_rwlock_t gate = open_gate;
};

struct OpenBlas {
  plugin::Library library{library_name, SHUNT_BAD_KERNEL, "Install OpenBLAS.", own_symbols_first};
  CblasGemm<float>* sgemm = library.find<CblasGemm<float>>("cblas_sgemm");
  CblasGemm<double>* dgemm = library.find<CblasGemm<double>>("cblas_dgemm");
};

std::atomic<bool> loaded;

const OpenBlas& openblas() {
  static const auto* const instance = [] {
    if (dlopen(library_name, RTLD_LAZY | RTLD_NOLOAD) == nullptr) check_address_space();
    const auto* made = new OpenBlas;
    ProductInFlight::hold_up_forks();
    return made;
  }();
  loaded = true;
  return *instance;
}

template <class T>
void multiply(CblasGemm<T>* function, const plugin::Gemm& g) {
  const ProductInFlight in_flight;
  const auto narrow = [](int64_t value) { return static_cast<int>(value); };
  function(row_major, g.a.transposed ? transposed : as_it_is, g.b.transposed ? transposed : as_it_is,
           narrow(g.m), narrow(g.n), narrow(g.k), static_cast<T>(g.alpha), g.a.data<T>(), narrow(g.a.leading),
           g.b.data<T>(), narrow(g.b.leading), static_cast<T>(g.beta), g.c.data<T>(), narrow(g.c.leading));
}

}  // namespace

void load_openblas() { openblas(); }
bool openblas_is_loaded() { return loaded; }

void run_gemm(const plugin::Gemm& gemm) {
  if (gemm.dtype == SHUNT_FLOAT32) {
    multiply<float>(openblas().sgemm, gemm);
  } else {
    multiply<double>(openblas().dgemm, gemm);
  }
}

}  // namespace shunt::cpu
