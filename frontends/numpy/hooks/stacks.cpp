// The loops of generalised ufuncs: `matmul`, numpy.linalg and numpy.fft. NumPy has checked the arguments and
// made the outputs by then, and hands a loop a whole stack of matrices or lines, which threads can share.
#include <algorithm>
#include <bit>
#include <cerrno>
#include <cfenv>
#include <cmath>
#include <utility>
#include <vector>

#include "frontends/numpy/hooks/handlers.hpp"
#include "frontends/numpy/hooks/matrices.hpp"

namespace shunt::numpy {
namespace {

constexpr size_t most_loops = 160;
constexpr int most_arguments = 8;
constexpr int most_sizes = 8;
// Up to these, OpenBLAS stays on the calling thread. Beyond them it has its own.
constexpr npy_intp longest_side_to_share = 64;
constexpr double largest_product_to_share = 64 * 64 * 64;
constexpr double longest_dot_to_share = 10'000;
// Up to this, a plain loop is done before the BLAS has begun.
constexpr double largest_product_for_a_loop = 5 * 5 * 5;
constexpr npy_intp fewest_elements_to_reorder = npy_intp{256} * 256;

enum class Family { product, factorisation, transform };

struct HookedLoop {
  PyUFuncObject* ufunc;
  PyUFuncGenericFunction original;
  const char* name;
  Family family;
  int type;
};

std::array<HookedLoop, most_loops> hooked_loops;
size_t loop_count = 0;

class Stack {
 public:
  Stack(const HookedLoop& loop, char** data, const npy_intp* sizes, const npy_intp* steps, void* own_data)
      : loop_(loop), ufunc_(*loop.ufunc), data_(data), sizes_(sizes), steps_(steps), own_data_(own_data) {
    for (const npy_intp side : std::span(sizes + 1, static_cast<size_t>(ufunc_.core_num_dim_ix))) {
      longest_ = std::max(longest_, side);
      product_ *= static_cast<double>(side);
    }
  }

  /// False if the original is to run.
  [[nodiscard]] bool run() const {
    const auto side = static_cast<double>(longest_);
    const double each = loop_.family == Family::product     ? product_
                        : loop_.family == Family::transform ? side
                                                            : side * side;
    if (product_ == 0 ||
        static_cast<double>(sizes_[0]) * each < static_cast<double>(least_size(fewest_elements)) ||
        context().is_in_a_task)
      return false;
    if (loop_.family == Family::factorisation && (longest_ > longest_side_to_share || sizes_[0] == 1))
      return reorder_each();
    const bool uses_the_blas = loop_.family == Family::product && !PyTypeNum_ISINTEGER(loop_.type);
    if (sizes_[0] < 2 ||
        (uses_the_blas &&
         product_ > (ufunc_.core_num_dim_ix < 3 ? longest_dot_to_share : largest_product_to_share)))
      return false;
    share_out(loop_.family == Family::product     ? 30e-9 + (0.1e-9 * each)
              : loop_.family == Family::transform ? 5e-9 * each
                                                  : 200e-9 + (10e-9 * each));
    return true;
  }

  /// NumPy's loops move the pointers that they are given.
  void run_members(npy_intp begin, npy_intp end) const {
    std::array<char*, most_arguments> data{};
    for (int operand = 0; operand < ufunc_.nargs; ++operand)
      data[operand] = data_[operand] + (begin * steps_[operand]);
    loop_.original(data.data(), sizes_for(end - begin).data(), steps_, own_data_);
  }

 private:
  [[nodiscard]] std::array<npy_intp, most_sizes> sizes_for(npy_intp members) const {
    std::array<npy_intp, most_sizes> sizes{members};
    std::copy_n(sizes_ + 1, ufunc_.core_num_dim_ix, sizes.begin() + 1);
    return sizes;
  }

  [[nodiscard]] bool is_a_tiny_product() const {
    return std::string_view(ufunc_.name) == "matmul" && PyTypeNum_ISFLOAT(loop_.type) &&
           product_ <= largest_product_for_a_loop;
  }

  /// If a result is not finite, it raises the flag for an invalid operation, so that the call is redone.
  template <class T>
  void multiply_members(npy_intp begin, npy_intp end) const {
    const auto at = [](const Matrix& x, npy_intp row, npy_intp column) -> T& {
      return *reinterpret_cast<T*>(x.data + (row * x.row_step) + (column * x.column_step));
    };
    Matrix a = operand_of(0, begin);
    Matrix b = operand_of(1, begin);
    Matrix c = operand_of(2, begin);
    bool are_finite = true;
    for (; begin < end; ++begin, a.data += steps_[0], b.data += steps_[1], c.data += steps_[2]) {
      for (npy_intp row = 0; row < c.rows; ++row) {
        for (npy_intp column = 0; column < c.columns; ++column) {
          T sum = 0;
          for (npy_intp k = 0; k < a.columns; ++k) sum += at(a, row, k) * at(b, k, column);
          at(c, row, column) = sum;
          are_finite = are_finite && std::isfinite(sum);
        }
      }
    }
    if (!are_finite) std::feraiseexcept(FE_INVALID);
  }

  void run_part(npy_intp begin, npy_intp end) const {
    if (!is_a_tiny_product()) return run_members(begin, end);
    loop_.type == NPY_FLOAT ? multiply_members<float>(begin, end) : multiply_members<double>(begin, end);
  }

  /// How many members to try the threads on, or 0. OpenBLAS takes one lock in most of its calls, which can
  /// make threads on small matrices five times slower than one. A whole long call is too dear a way to learn
  /// that.
  [[nodiscard]] npy_intp members_in_a_probe(Seconds guess, int threads) const {
    constexpr Seconds shortest_probe = 100e-6;
    constexpr Seconds longest_probe = 4e-3;
    const double members = std::min(static_cast<double>(sizes_[0]) / 32, longest_probe / guess);
    const bool is_needed = loop_.family != Family::transform && !is_a_tiny_product() && !preload.is_forced;
    return is_needed && members * guess >= shortest_probe && members >= 4 * threads
               ? static_cast<npy_intp>(members)
               : 0;
  }

  void share_out(Seconds guess) const {
    Work work{loop_.name, loop_.type, static_cast<double>(sizes_[0]), guess};
    work.tell_apart_by(&loop_);
    work.tell_apart_by(static_cast<uint64_t>(product_));
    work.tell_apart_by(static_cast<uint64_t>(steps_[ufunc_.nargs] > steps_[0]));
    Trial trial(work);
    const Split* split = trial.split();
    if (split == nullptr) return run_members(0, sizes_[0]);
    const int earlier_flags = std::fetestexcept(FE_ALL_EXCEPT);
    std::atomic<bool> lacked_memory = false;
    int flags = 0;
    npy_intp done = 0;
    const auto time_of_each = [&](npy_intp members, const Split& how) {
      const WithoutTheGil released;
      const Seconds began = seconds_now();
      flags |=
          how.run_over(members, loop_.family == Family::transform ? 8 : 1, [&](npy_intp begin, npy_intp end) {
            errno = 0;
            run_part(done + begin, done + end);
            if (errno == ENOMEM) lacked_memory = true;
          });
      done += members;
      return (seconds_now() - began) / static_cast<double>(members);
    };
    const Split alone{split->services, 1, 1};
    if (const npy_intp probed = members_in_a_probe(guess, split->threads)) {
      const npy_intp few = probed / split->threads;
      time_of_each(few, *split);  // which wakes the threads
      if (const Seconds shared = time_of_each(probed, *split); shared > time_of_each(few, alone))
        trial.decline("threads were no faster");
    }
    time_of_each(sizes_[0] - done, trial.split() != nullptr ? *split : alone);
    // At either end of the range, the BLAS's fused operations and spare lanes give other results and
    // warnings.
    const bool is_to_be_redone = is_a_tiny_product() && (flags & (FE_INVALID | FE_UNDERFLOW)) != 0;
    std::feraiseexcept(earlier_flags | (is_to_be_redone ? 0 : flags));
    // A loop that fails may set an exception, which is lost unless it is on this thread.
    const bool may_have_raised =
        lacked_memory || (loop_.family == Family::factorisation && (flags & FE_INVALID) != 0);
    if (is_to_be_redone || (may_have_raised && !overwrites_its_input(ufunc_.name))) run_members(0, sizes_[0]);
  }

  [[nodiscard]] Matrix operand_of(int operand, npy_intp member) const {
    const int offset = ufunc_.core_offsets[operand];
    const auto axis = [&](int index) {
      if (index >= ufunc_.core_num_dims[operand]) return std::pair<npy_intp, npy_intp>(1, 0);
      return std::pair(sizes_[1 + ufunc_.core_dim_ixs[offset + index]],
                       steps_[ufunc_.nargs + offset + index]);
    };
    return {data_[operand] + (member * steps_[operand]), axis(0).first, axis(1).first, axis(0).second,
            axis(1).second};
  }

  void run_one(std::span<const Matrix> operands) const {
    std::array<char*, most_arguments> data{};
    std::vector<npy_intp> steps(operands.size());
    for (size_t operand = 0; operand < operands.size(); ++operand) {
      data[operand] = operands[operand].data;
      if (ufunc_.core_num_dims[operand] > 0) steps.push_back(operands[operand].row_step);
      if (ufunc_.core_num_dims[operand] > 1) steps.push_back(operands[operand].column_step);
    }
    loop_.original(data.data(), sizes_for(1).data(), steps.data(), own_data_);
  }

  [[nodiscard]] bool reorder_each() const {
    const Matrix first = operand_of(0, 0);
    const npy_intp elements = first.rows * first.columns;
    const std::optional<Split> split = elements >= least_size(fewest_elements_to_reorder)
                                           ? split_for(5e-9 * static_cast<double>(elements))
                                           : std::nullopt;
    if (!split) return false;
    int raised = std::fetestexcept(FE_INVALID);
    Seconds seconds = 0;
    for (npy_intp member = 0; member < sizes_[0]; ++member) {
      std::vector<Matrix> operands;
      operands.reserve(static_cast<size_t>(ufunc_.nargs));
      for (int operand = 0; operand < ufunc_.nargs; ++operand)
        operands.push_back(operand_of(operand, member));
      const auto original = [this](std::span<const Matrix> elsewhere) { run_one(elsewhere); };
      const std::optional<Seconds> spent = run_reordered(
          {ufunc_.name, loop_.type, operands, ufunc_.nin, reinterpret_cast<void*>(loop_.original), original},
          *split);
      if (!spent) run_members(member, member + 1);
      seconds += spent.value_or(0);
      raised |= std::fetestexcept(FE_ALL_EXCEPT);
    }
    record_unraced(loop_.name, loop_.type, "reordering for LAPACK, which has its own row", seconds);
    std::feclearexcept(FE_ALL_EXCEPT);
    std::feraiseexcept(raised);
    return true;
  }

  const HookedLoop& loop_;
  const PyUFuncObject& ufunc_;
  char** data_;
  const npy_intp* sizes_;
  const npy_intp* steps_;
  void* own_data_;
  npy_intp longest_ = 0;
  double product_ = 1;
};

[[gnu::noinline]] void serve_stack(const HookedLoop& loop, char** data, const npy_intp* sizes,
                                   const npy_intp* steps, void* own_data) {
  if (!Stack(loop, data, sizes, steps, own_data).run()) loop.original(data, sizes, steps, own_data);
}

template <size_t Index>
void enter_loop(char** data, const npy_intp* sizes, const npy_intp* steps, void* own_data) {
  serve_stack(hooked_loops[Index], data, sizes, steps, own_data);
}

constexpr auto loop_entries = []<size_t... Index>(std::index_sequence<Index...>) {
  return std::array{&enter_loop<Index>...};
}(std::make_index_sequence<most_loops>{});

}  // namespace

bool hook_loops(PyObject* gufunc, const char* name, std::string_view kind) {
  if (!Py_IS_TYPE(gufunc, &PyUFunc_Type)) return false;
  auto* ufunc = reinterpret_cast<PyUFuncObject*>(gufunc);
  if (ufunc->core_enabled == 0 || ufunc->nargs > most_arguments || ufunc->core_num_dim_ix >= most_sizes)
    return false;
  const Family family = kind == "products"     ? Family::product
                        : kind == "transforms" ? Family::transform
                                               : Family::factorisation;
  // In NumPy 1, gufuncs of different signatures share their lists of loops.
  auto* own_list = new PyUFuncGenericFunction[static_cast<size_t>(ufunc->ntypes)];
  std::copy_n(std::exchange(ufunc->functions, own_list), ufunc->ntypes, own_list);
  for (int index = 0; index < ufunc->ntypes && loop_count < most_loops; ++index) {
    const char* letters = ufunc->types + (static_cast<ptrdiff_t>(index) * ufunc->nargs);
    const std::vector<int> types(letters, letters + ufunc->nargs);
    const int type = types.front();
    // numpy.linalg computes in double precision, whatever it is given.
    const bool is_used = family == Family::factorisation
                             ? type == NPY_DOUBLE || type == NPY_CDOUBLE
                             : type <= NPY_CDOUBLE && dtype_of(type) != nullptr && type != NPY_BOOL;
    if (!is_used) continue;
    HookedLoop& loop = hooked_loops[loop_count] = {ufunc, ufunc->functions[index], name, family, type};
    if (loop.original != nullptr &&
        PyUFunc_ReplaceLoopBySignature(ufunc, loop_entries[loop_count], types.data(), &loop.original) == 0)
      ++loop_count;
  }
  Py_INCREF(gufunc);
  return true;
}

}  // namespace shunt::numpy
