#include "backends/source/triangular.hpp"

#include <bit>

namespace shunt::source {

using plugin::Level3;
using plugin::Matrix;

// The triangle is two smaller ones and a rectangle, through which one part of b, the source, adds to the
// other.
void split_triangular(const Level3& routine, int64_t largest_order,
                      const std::function<void(const Level3&)>& run) {
  const int64_t order = routine.a.rows;
  if (order <= largest_order) return run(routine);
  const auto first = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(order - 1)));
  const int64_t second = order - first;
  const bool is_left = routine.modes[0] == 'L';
  const bool is_lower = routine.modes[1] == 'L';
  const char trans = routine.modes[2];

  struct Half {
    Matrix triangle;
    Matrix b;
  };
  const auto half_at = [&](int64_t begin, int64_t length) {
    return Half{routine.a.block(begin, begin, length, length),
                is_left ? routine.c.block(begin, 0, length, routine.n)
                        : routine.c.block(0, begin, routine.m, length)};
  };
  const bool source_is_first = (is_lower == (trans == 'N')) == is_left;
  const Half source = source_is_first ? half_at(0, first) : half_at(first, second);
  const Half target = source_is_first ? half_at(first, second) : half_at(0, first);
  const Matrix rectangle =
      is_lower ? routine.a.block(first, 0, second, first) : routine.a.block(0, first, first, second);

  const auto apply = [&](const Half& half, std::complex<double> alpha) {
    split_triangular({routine.name, routine.modes, alpha, half.triangle, {}, 0, half.b}, largest_order, run);
  };
  const auto add = [&](std::complex<double> alpha, std::complex<double> beta) {
    const std::array modes{is_left ? trans : 'N', is_left ? 'N' : trans};
    run({"gemm",
         {modes.data(), modes.size()},
         alpha,
         is_left ? rectangle : source.b,
         is_left ? source.b : rectangle,
         beta,
         target.b});
  };
  if (routine.name == "trsm") {
    apply(source, routine.alpha);
    add(-1, routine.alpha);
    apply(target, 1);
  } else {
    apply(target, routine.alpha);
    add(routine.alpha, 1);
    apply(source, routine.alpha);
  }
}

}  // namespace shunt::source
