#include "frontends/numpy/hooks/matrices.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <string>
#include <vector>

#include "frontends/numpy/hooks/grid.hpp"
#include "frontends/numpy/hooks/handlers.hpp"

namespace shunt::numpy {
namespace {

/// A library that takes 32-bit integers reads and writes the low halves of these.
using Integer = int64_t;

/// The preload's entry for the routine that NumPy calls, so that it is placed like any other. Null if there
/// is none.
void* lapack_routine(const void* beside, const std::string& name) {
  Dl_info library{};
  void* handle = dladdr(beside, &library) != 0 ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  void* found = nullptr;
  for (const std::string& spelling :
       {"scipy_" + name + "_64_", name + "_64_", "scipy_" + name + "_", name + "_"}) {
    if (found == nullptr && handle != nullptr && dlsym(handle, spelling.c_str()) != nullptr)
      found = dlvsym(RTLD_DEFAULT, spelling.c_str(), "SHUNT");
  }
  if (handle != nullptr) dlclose(handle);
  dlerror();
  return found;
}

template <class... Arguments>
void call_lapack(void* routine, Arguments*... arguments) {
  reinterpret_cast<void (*)(Arguments*...)>(routine)(arguments...);
}

class Reordering {
 public:
  Reordering(const MatrixCall& call, const Split& split)
      : call_(call), split_(split), bytes_(bytes_of(call.type)) {}
  Reordering(const Reordering&) = delete;
  Reordering& operator=(const Reordering&) = delete;
  ~Reordering() {
    for (const auto& [block, bytes] : blocks_) free_scratch(block, bytes);
  }

  /// False if there is no memory.
  bool run() {
    const std::string_view name = call_.routine;
    const char triangle = name.ends_with("_up") ? 'U' : 'L';
    if (name.starts_with("solve") || name == "inv")
      return with_routine("gesv", [&](void* routine) { return solve(routine); });
    if (name.starts_with("cholesky"))
      return with_routine("potrf", [&](void* routine) { return cholesky(routine, triangle); });
    if (name.starts_with("eigh") || name.starts_with("eigvalsh")) {
      return with_routine(is_complex() ? "heevd" : "syevd",
                          [&](void* routine) { return eigh(routine, triangle); });
    }
    return through_the_original();
  }

  Seconds seconds = 0;

 private:
  [[nodiscard]] bool is_complex() const { return call_.type == NPY_CDOUBLE; }

  bool with_routine(const char* name, FunctionRef<bool(void*)> work) {
    void* routine = lapack_routine(call_.beside, (is_complex() ? "z" : "d") + std::string(name));
    return routine != nullptr ? work(routine) : through_the_original();
  }

  /// Its data is null if there is no memory.
  Matrix scratch(npy_intp rows, npy_intp columns = 1) {
    const auto bytes = static_cast<size_t>(std::max<npy_intp>(1, rows * columns) * bytes_);
    void* block = allocate_scratch(bytes);
    if (block != nullptr) blocks_.emplace_back(block, bytes);
    has_memory_ = has_memory_ && block != nullptr;
    return {static_cast<char*>(block), rows, columns, bytes_, rows * bytes_};
  }

  void copy(const Matrix& to, const Matrix& from, npy_intp bytes) {
    const Seconds began = seconds_now();
    Axis outer{to.columns, {to.column_step, from.column_step}};
    Axis inner{to.rows, {to.row_step, from.row_step}};
    if (std::abs(outer.steps[0]) < std::abs(inner.steps[0])) std::swap(outer, inner);
    Grid grid;
    grid.data = {to.data, from.data};
    grid.add(outer);
    grid.add(inner);
    const bool is_crosswise = grid.bring_crosswise_axis_near();
    if (grid.size() > 0)
      grid.run(split_, is_crosswise, [&](const Block& block) { copy_block(block, bytes); });
    seconds += seconds_now() - began;
  }
  void copy(const Matrix& to, const Matrix& from) { copy(to, from, bytes_); }

  void fill(const Matrix& to, double real, double imaginary, npy_intp bytes) {
    double value[]{real, imaginary};
    copy(to, {reinterpret_cast<char*>(value)}, bytes);
  }

  void deliver(Integer info, const Matrix& to, const Matrix& from, npy_intp bytes) {
    info == 0 ? copy(to, from, bytes) : fill(to, NAN, NAN, bytes);
    std::feclearexcept(FE_ALL_EXCEPT);
    if (info != 0) std::feraiseexcept(FE_INVALID);
  }

  bool solve(void* gesv) {
    const Matrix& x = call_.operands.back();
    const Matrix a = scratch(x.rows, x.rows);
    const Matrix b = scratch(x.rows, x.columns);
    const Matrix pivots = scratch(x.rows);
    if (!has_memory_) return false;
    copy(a, call_.operands[0]);
    if (call_.inputs == 2) {
      copy(b, call_.operands[1]);
    } else {
      fill(b, 0, 0, bytes_);
      fill({b.data, b.rows, 1, b.row_step + b.column_step}, 1, 0, bytes_);
    }
    Integer info = 0;
    preload.waive_factors_of(a.data);
    call_lapack(gesv, &b.rows, &b.columns, a.data, &a.rows, pivots.data, b.data, &b.rows, &info);
    preload.waive_factors_of(nullptr);
    deliver(info, x, b, bytes_);
    return true;
  }

  bool cholesky(void* potrf, char triangle) {
    const npy_intp n = call_.operands[0].rows;
    const Matrix a = scratch(n, n);
    if (!has_memory_) return false;
    copy(a, call_.operands[0]);
    Integer info = 0;
    call_lapack(potrf, &triangle, &n, a.data, &n, &info);
    split_.run_over(n, 1, [&](npy_intp begin, npy_intp end) {
      for (npy_intp column = begin; column < end; ++column) {
        const auto [first, count] = triangle == 'L' ? std::pair<npy_intp, npy_intp>(0, column)
                                                    : std::pair(column + 1, n - column - 1);
        std::memset(a.data + (column * a.column_step) + (first * bytes_), 0,
                    static_cast<size_t>(count * bytes_));
      }
    });
    deliver(info, call_.operands[1], a, bytes_);
    return true;
  }

  bool eigh(void* evd, char triangle) {
    const npy_intp n = call_.operands[0].rows;
    const char job = call_.operands.size() == 3 ? 'V' : 'N';
    const Matrix a = scratch(n, n);
    Matrix values = scratch(n);
    values.row_step = sizeof(double);
    if (!has_memory_) return false;
    Integer info = 0;
    const auto run_evd = [&](void* work, Integer length, void* reals, Integer real_count, void* integers,
                             Integer integer_count) {
      if (is_complex()) {
        return call_lapack(evd, &job, &triangle, &n, a.data, &n, values.data, work, &length, reals,
                           &real_count, integers, &integer_count, &info);
      }
      call_lapack(evd, &job, &triangle, &n, a.data, &n, values.data, work, &length, integers, &integer_count,
                  &info);
    };
    double length[2]{};
    double real_count = 0;
    Integer integer_count = 0;
    run_evd(length, -1, &real_count, -1, &integer_count, -1);
    const Matrix work = scratch(static_cast<npy_intp>(length[0]));
    const Matrix reals = scratch((static_cast<npy_intp>(real_count) + 1) / 2);
    const Matrix integers = scratch(integer_count);
    if (!has_memory_ || info != 0) return false;
    copy(a, call_.operands[0]);
    run_evd(work.data, work.rows, reals.data, static_cast<Integer>(real_count), integers.data, integer_count);
    deliver(info, call_.operands[1], values, sizeof(double));
    if (job == 'V') deliver(info, call_.operands[2], a, bytes_);
    return true;
  }

  // NumPy still copies each matrix, but as one run of memory. The results of `eig` are complex for any
  // matrix.
  bool through_the_original() {
    std::vector<Matrix> operands(call_.operands.begin(), call_.operands.end());
    const int moved = call_.routine.starts_with("eig") ? call_.inputs : static_cast<int>(operands.size());
    for (Matrix& operand : std::span(operands).first(static_cast<size_t>(moved))) {
      if (operand.rows > 1 && operand.columns > 1 && operand.row_step != bytes_)
        operand = scratch(operand.rows, operand.columns);
    }
    if (!has_memory_) return false;
    const auto is_moved = [&](int index) { return operands[index].data != call_.operands[index].data; };
    for (int index = 0; index < call_.inputs; ++index) {
      if (is_moved(index)) copy(operands[index], call_.operands[index]);
    }
    call_.original(operands);
    const int flags = std::fetestexcept(FE_ALL_EXCEPT);
    for (int index = overwrites_its_input(call_.routine) ? 0 : call_.inputs; index < moved; ++index) {
      if (is_moved(index)) copy(call_.operands[index], operands[index]);
    }
    std::feraiseexcept(flags);
    return true;
  }

  const MatrixCall& call_;
  const Split& split_;
  npy_intp bytes_;
  std::vector<std::pair<void*, size_t>> blocks_;
  bool has_memory_ = true;
};

}  // namespace

std::optional<Seconds> run_reordered(const MatrixCall& call, const Split& split) {
  Reordering reordering(call, split);
  return reordering.run() ? std::optional(reordering.seconds) : std::nullopt;
}

}  // namespace shunt::numpy
