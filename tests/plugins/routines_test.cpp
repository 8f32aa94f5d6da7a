#include <shunt/routines.hpp>

#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

TEST(Number, IsAlignedToTheSizeOfItsType) {
  struct Shifted {
    char before;
    plugin::Number number;
  };
  for (const shunt_dtype dtype : {SHUNT_COMPLEX64, SHUNT_COMPLEX128}) {
    const std::array<Shifted, 2> both{{{0, {1, dtype}}, {0, {1, dtype}}}};
    for (const Shifted& each : both)
      EXPECT_EQ(reinterpret_cast<uintptr_t>(each.number.data()) % shunt_dtype_bytes(dtype), 0);
  }
  EXPECT_EQ(alignof(plugin::Number), 16);
}

TEST(Matrix, GivesALoneColumnALeadingDimensionThatBlasAccepts) {
  EXPECT_EQ(plugin::Matrix(shunt_tensor{nullptr, 0, SHUNT_FLOAT32, 2, {7, 1}, {1, 0}}).leading, 7);
  EXPECT_EQ(plugin::Matrix(shunt_tensor{nullptr, 0, SHUNT_FLOAT32, 2, {7, 2}, {1, 9}}).leading, 9);
}

}  // namespace
}  // namespace shunt::test
