// Matrices on which a shortcut that passes for random ones gives a wrong answer.
#pragma once

#include "plugins/conformance/matrix.hpp"

namespace shunt::conformance {

enum class Hardness { none, low_rank, clustered, graded_down, graded_up, block_diagonal, tiny, huge };

struct NamedHardness {
  Hardness hardness;
  const char* name;
};
inline constexpr NamedHardness hardnesses[]{{Hardness::low_rank, "low rank"},
                                            {Hardness::clustered, "clustered"},
                                            {Hardness::graded_down, "graded down"},
                                            {Hardness::graded_up, "graded up"},
                                            {Hardness::block_diagonal, "block diagonal"},
                                            {Hardness::tiny, "tiny"},
                                            {Hardness::huge, "huge"}};

/// Its numbers are of the moderate size that <shunt/kernel.h> promises.
class HardMatrices {
 public:
  HardMatrices(Hardness hardness, DType dtype, Dice& dice)
      : hardness_(hardness), dtype_(dtype), dice_(dice) {}

  /// With `has_full_rank`, one of low rank is only nearly so.
  Matrix general(int64_t rows, int64_t columns, bool has_full_rank = true);
  /// Positive definite if it has full rank, and else semidefinite.
  Matrix hermitian(int64_t order, bool has_full_rank = true);
  /// The Cholesky factor of that, as the 'U' or 'L' triangle.
  Matrix triangle(int64_t order, char uplo);

 private:
  Matrix uneven_vector(int64_t length);
  Matrix of_low_rank(const Matrix& left, const Matrix& right, bool has_full_rank);
  Matrix shaped(Matrix a, bool is_hermitian);

  Hardness hardness_;
  DType dtype_;
  Dice& dice_;
};

}  // namespace shunt::conformance
