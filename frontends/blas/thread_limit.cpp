#include "frontends/blas/thread_limit.hpp"

#include <dlfcn.h>

#include <charconv>
#include <cstring>

#include "frontends/blas/original.hpp"
#include "runtime/os/limits.hpp"

namespace shunt::blas {

ThreadLimit::ThreadLimit(const void* address) {
  for (const char* variable : {"OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"}) {
    const char* text = std::getenv(variable);
    if (text != nullptr && from_environment_ <= 0)
      std::from_chars(text, text + std::strlen(text), from_environment_);
  }
  using Getter = int (*)();
  const auto question = [&](const char* name) {
    return reinterpret_cast<Getter>(routine_beside(address, name));
  };
  // A library that was built with no threads says 1, which is nobody's wish.
  if (const Getter is_parallel = question("openblas_get_parallel");
      is_parallel != nullptr && is_parallel() != 0)
    ask_ = question("openblas_get_num_threads");
  for (const char* name : {"MKL_Get_Max_Threads", "flexiblas_get_num_threads", "lbt_get_num_threads"}) {
    if (ask_ == nullptr) ask_ = question(name);
  }
  if (ask_ == nullptr) ask_ = reinterpret_cast<Getter>(dlsym(RTLD_DEFAULT, "omp_get_max_threads"));
  dlerror();
}

CoreLimit ThreadLimit::now() const {
  const int threads = ask_ != nullptr ? ask_() : from_environment_;
  if (threads <= 0 || threads >= usable_cores()) return {};
  // By themselves, libraries leave out a core's second thread, and NumPy's stops at 64.
  return {threads, threads != from_environment_ && threads < std::clamp(usable_cores() / 2, 2, 64)};
}

}  // namespace shunt::blas
