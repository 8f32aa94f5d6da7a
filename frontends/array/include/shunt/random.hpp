#pragma once

#include <atomic>
#include <shunt/traced.hpp>

namespace shunt::detail {
/// More than any call before gave.
SHUNT_API uint64_t tick();
}  // namespace shunt::detail

namespace shunt::random {

/// Each element's bits follow from the seed, the number of earlier draws and its own position, so they are
/// the same on every device. Any thread may draw. A copy goes on from the same point, by itself.
class Generator {
 public:
  explicit Generator(uint64_t seed) : seed_(seed) {}
  Generator(const Generator& other) : seed_(other.seed_), draws_(other.draws_.load()) {}
  Generator& operator=(const Generator& other) {
    if (this == &other) return *this;
    seed_ = other.seed_;
    draws_ = other.draws_.load();
    made_ = detail::tick();
    return *this;
  }

  [[nodiscard]] uint64_t seed() const { return seed_; }
  /// The number of the next draw, which no other call will get.
  SHUNT_API uint64_t advance();

  // In the lambda of a `map`, these give a new number for each element, and in each round of a loop.
  SHUNT_API Traced uniform(DType dtype = float64);
  SHUNT_API Traced normal(DType dtype = float64);
  SHUNT_API Traced integers(const TracedArgument& low, const TracedArgument& high);

 private:
  uint64_t seed_;
  std::atomic<uint64_t> draws_ = 0;
  uint64_t made_ = detail::tick();  ///< tells a traced loop whether each round has a generator of its own
};

/// In [0, 1).
SHUNT_API Array uniform(Generator& generator, const Shape& shape, DType dtype = float64);
/// With mean 0 and variance 1.
SHUNT_API Array normal(Generator& generator, const Shape& shape, DType dtype = float64);
/// From `low` up to, but without, `high`. No chance is more than 2^-64 off.
SHUNT_API Array integers(Generator& generator, int64_t low, int64_t high, const Shape& shape,
                         DType dtype = int64);

}  // namespace shunt::random
