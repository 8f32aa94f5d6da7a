// Loops, branches and local arrays inside the lambda of a `map`. See docs/loops.md.
//
// The C++ in a loop or a branch runs to write down what is done to traced values, whatever the data. So a
// plain C++ variable from before it must not change there, and `break` and `return` cannot leave it.
#pragma once

#include <iterator>
#include <shunt/traced.hpp>
#include <source_location>

namespace shunt {
namespace detail {

/// These two give the block into which the body is to run next, or -1. `site` stands for the body's code.
SHUNT_API int32_t begin_branch(const TracedArgument& condition, const void* site);
SHUNT_API int32_t end_pass(int32_t block);

class SHUNT_API CountedLoop {
 public:
  struct Round {
    Traced operator*() const { return loop->index_in(block); }
    void operator++() { block = end_pass(block); }
    bool operator==(std::default_sentinel_t /*end*/) const { return block < 0; }

    const CountedLoop* loop;
    int32_t block;
  };

  /// No `start` stands for 0.
  CountedLoop(const TracedArgument* start, const TracedArgument& stop, int64_t step,
              std::source_location place);

  [[nodiscard]] Round begin() const;
  static std::default_sentinel_t end() { return {}; }

 private:
  [[nodiscard]] Traced index_in(int32_t block) const;

  Traced count_;
  std::optional<Traced> start_;
  int64_t step_;
  std::optional<int64_t> below_;  ///< if every index is known to lie from 0 to just below this
  std::optional<int64_t> rounds_;
  std::source_location place_;
};

}  // namespace detail

/// `for (auto i : range(n))` is a loop that is not unrolled. As in Python, with int64 indices. The bounds may
/// be traced, and so differ from one element to the next.
inline detail::CountedLoop range(const TracedArgument& stop,
                                 std::source_location place = std::source_location::current()) {
  return {nullptr, stop, 1, place};
}
inline detail::CountedLoop range(const TracedArgument& start, const TracedArgument& stop, int64_t step = 1,
                                 std::source_location place = std::source_location::current()) {
  return {&start, stop, step, place};
}

/// `for (While loop(bound); loop(condition);)` goes on while the condition holds. If it still holds after
/// `bound` rounds, evaluating the map throws.
class SHUNT_API While {
 public:
  explicit While(int64_t bound, std::source_location place = std::source_location::current());

  bool operator()(const TracedArgument& condition);

 private:
  void begin_body() const;

  int64_t bound_;
  std::source_location place_;
  int32_t block_ = -1;
  int32_t goes_on_ = -1;
};

/// Leaves the innermost `range` or While loop, for the elements where the condition holds. It cannot stand in
/// a C++ loop within that.
SHUNT_API void break_if(const TracedArgument& condition,
                        std::source_location place = std::source_location::current());

/// An `if`: what `then` does is done only for the elements where the condition holds.
template <std::invocable Then>
void when(const TracedArgument& condition, Then then) {
  static_assert(
      std::is_void_v<std::invoke_result_t<Then>>,
      "shunt: a branch cannot return a value. Assign it to a variable that was made before the branch");
  static constexpr char site = 0;
  for (int32_t block = detail::begin_branch(condition, &site); block >= 0; block = detail::end_pass(block))
    then();
}

template <std::convertible_to<Traced> Condition, std::invocable Then, std::invocable Otherwise>
void when(const Condition& condition, Then then, Otherwise otherwise) {
  const Traced fails = !Traced(condition);
  when(condition, then);
  when(fails, otherwise);
}

/// The element's position in the result, as int64: in row-major order, or along one axis.
SHUNT_API Traced element_index(std::optional<int64_t> axis = std::nullopt);

/// A small array that each element has for itself, and that traced values can index. An index out of range is
/// an error. With C++ indices alone, `std::array<Traced, N>` does as well.
class SHUNT_API LocalArray {
 public:
  static constexpr int64_t most_elements = 4096;

  /// The elements have the type of `initial`, as a Traced made from it would.
  explicit LocalArray(int64_t size, const Traced& initial = 0.0);
  LocalArray(const LocalArray& other);
  /// The two have one size.
  LocalArray& operator=(const LocalArray& other);

  [[nodiscard]] int64_t size() const { return size_; }
  Traced& operator[](const TracedArgument& index);
  Traced operator[](const TracedArgument& index) const;

 private:
  friend class Trace;

  [[nodiscard]] int32_t position_of(const TracedArgument& index) const;

  int64_t size_;
  uint64_t trace_;
  int32_t variable_;
};

}  // namespace shunt
