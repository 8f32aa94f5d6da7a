#include "frontends/numpy/statements/host/arithmetic.hpp"

#include <functional>

namespace shunt::numpy {
namespace {

template <class Real, class Operation, bool LeftMoves, bool RightMoves>
[[gnu::always_inline]] inline void apply_to(const Block& block) {
  const auto [data, rows, columns] = block;
  for (npy_intp row = 0; row < rows.length; ++row) {
    const auto* left = reinterpret_cast<const Real*>(data[0] + (row * rows.steps[0]));
    const auto* right = reinterpret_cast<const Real*>(data[1] + (row * rows.steps[1]));
    auto* results = reinterpret_cast<Real*>(data[2] + (row * rows.steps[2]));
    const Real first_left = *left;
    const Real first_right = *right;
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
    for (npy_intp at = 0; at < columns.length; ++at)
      results[at] = Operation()(LeftMoves ? left[at] : first_left, RightMoves ? right[at] : first_right);
  }
}

template <class Real, class Operation, bool LeftMoves, bool RightMoves>
struct Loops {
  static void plain(const Block& block) { apply_to<Real, Operation, LeftMoves, RightMoves>(block); }
#ifdef __x86_64__
  [[gnu::target("avx2")]] static void avx2(const Block& block) {
    apply_to<Real, Operation, LeftMoves, RightMoves>(block);
  }
  [[gnu::target("avx512f")]] static void avx512(const Block& block) {
    apply_to<Real, Operation, LeftMoves, RightMoves>(block);
  }
  static TileLoop widest() {
    return __builtin_cpu_supports("avx512f") ? avx512 : __builtin_cpu_supports("avx2") ? avx2 : plain;
  }
#else
  static TileLoop widest() { return plain; }
#endif
};

template <class Real, class Operation>
TileLoop loop_for_steps(npy_intp left, npy_intp right) {
  constexpr npy_intp bytes = sizeof(Real);
  if (left == bytes && right == bytes) return Loops<Real, Operation, true, true>::widest();
  if (left == bytes && right == 0) return Loops<Real, Operation, true, false>::widest();
  return left == 0 && right == bytes ? Loops<Real, Operation, false, true>::widest() : nullptr;
}

template <class Real>
TileLoop loop_for_ufunc(std::string_view ufunc, npy_intp left, npy_intp right) {
  if (ufunc == "add") return loop_for_steps<Real, std::plus<>>(left, right);
  if (ufunc == "subtract") return loop_for_steps<Real, std::minus<>>(left, right);
  if (ufunc == "multiply" || ufunc == "square") return loop_for_steps<Real, std::multiplies<>>(left, right);
  return ufunc == "divide" ? loop_for_steps<Real, std::divides<>>(left, right) : nullptr;
}

}  // namespace

TileLoop tile_loop_for(std::string_view ufunc, DType dtype, npy_intp left_step, npy_intp right_step) {
  if (dtype == float32) return loop_for_ufunc<float>(ufunc, left_step, right_step);
  return dtype == float64 ? loop_for_ufunc<double>(ufunc, left_step, right_step) : nullptr;
}

}  // namespace shunt::numpy
