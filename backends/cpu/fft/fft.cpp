#include <ducc0/fft/fftnd_impl.h>

#include <numeric>

#include "backends/cpu/array_operations.hpp"
#include "backends/cpu/elements.hpp"
#include "backends/cpu/tasks.hpp"

namespace shunt::cpu {
namespace {

/// Gives DUCC's work to the backend's own threads, which keep to the program's limits.
class TaskPool : public ducc0::detail_threading::thread_pool {
 public:
  [[nodiscard]] size_t nthreads() const override { return static_cast<size_t>(core_count()); }
  [[nodiscard]] size_t adjust_nthreads(size_t asked) const override {
    if (ducc0::detail_threading::in_parallel_region) return 1;
    return asked == 0 ? nthreads() : std::min(asked, nthreads());
  }
  void submit(std::function<void()> work) override { work(); }
  void parallel_for(size_t count, std::function<void(size_t)> work) override {
    run_tasks(static_cast<int64_t>(count), static_cast<int64_t>(count) * elements_in_task,
              [&](int64_t begin, int64_t end) {
                for (int64_t task = begin; task < end; ++task) work(static_cast<size_t>(task));
              });
  }
};

template <class T>
ducc0::vfmav<T> array_of(const shunt_tensor& tensor) {
  return {element_of<T>(tensor), std::vector<size_t>(tensor.shape, tensor.shape + tensor.rank)};
}

template <class Real>
void transform(const shunt_kernel& kernel) {
  using Complex = std::complex<Real>;
  const shunt_tensor& output = kernel.outputs[0];
  std::vector<size_t> axes(static_cast<size_t>(output.rank - 1));
  std::iota(axes.begin(), axes.end(), 1);
  const int64_t elements = output.shape[0] * output.strides[0];
  const size_t threads = elements > elements_in_task ? static_cast<size_t>(core_count()) : 1;
  const char mode = kernel.modes[0];
  if (mode == 'C') {
    return ducc0::c2r_mut(array_of<Complex>(kernel.outputs[1]), array_of<Real>(output), axes, false, Real{1},
                          threads);
  }
  if (mode == 'R') {
    return ducc0::r2c(array_of<Real>(kernel.inputs[0]), array_of<Complex>(output), axes, true, Real{1},
                      threads);
  }
  ducc0::c2c(array_of<Complex>(kernel.inputs[0]), array_of<Complex>(output), axes, mode == 'F', Real{1},
             threads);
}

}  // namespace

void run_fft(const shunt_kernel& kernel) {
  const shunt_dtype dtype = kernel.outputs[0].dtype;
  dtype == SHUNT_FLOAT32 || dtype == SHUNT_COMPLEX64 ? transform<float>(kernel) : transform<double>(kernel);
}

}  // namespace shunt::cpu

namespace ducc0::detail_threading {

thread_pool* get_active_pool() {
  static auto* const pool = new shunt::cpu::TaskPool;
  return pool;
}
thread_pool* set_active_pool(thread_pool* /*the_same*/) { return get_active_pool(); }

}  // namespace ducc0::detail_threading
