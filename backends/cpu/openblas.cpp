#include "backends/cpu/openblas.hpp"

#include <atomic>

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

struct OpenBlas {
  plugin::Library library{"libopenblas.so.0", SHUNT_BAD_KERNEL, "Install OpenBLAS.", own_symbols_first};
  CblasGemm<float>* sgemm = library.find<CblasGemm<float>>("cblas_sgemm");
  CblasGemm<double>* dgemm = library.find<CblasGemm<double>>("cblas_dgemm");
};

std::atomic<bool> loaded;

const OpenBlas& openblas() {
  static const auto* const instance = new OpenBlas;
  loaded = true;
  return *instance;
}

template <class T>
void multiply(CblasGemm<T>* function, const plugin::Gemm& g) {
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
