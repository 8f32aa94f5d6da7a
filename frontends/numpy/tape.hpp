// A program's array statements that have been recorded and have not run. The hooks write them down, and can
// run them on the host. The runtime turns them into a graph for a device.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <shunt/dtype.hpp>
#include <span>
#include <vector>

#include "core/base/seconds.hpp"

namespace shunt::numpy {

struct Allocation;
struct Code;
struct Loop;

/// A shape, or the strides that go with one.
struct Extents {
  static constexpr int most_axes = 6;

  Extents() = default;
  explicit Extents(std::span<const int64_t> given) : rank(static_cast<int>(given.size())) {
    std::ranges::copy(given, along.begin());
  }
  bool operator==(const Extents&) const = default;

  int64_t& operator[](int axis) { return along[static_cast<size_t>(axis)]; }
  int64_t operator[](int axis) const { return along[static_cast<size_t>(axis)]; }
  void push_back(int64_t extent) { (*this)[rank++] = extent; }
  [[nodiscard]] std::span<const int64_t> span() const { return {along.data(), static_cast<size_t>(rank)}; }
  [[nodiscard]] int64_t product() const {
    int64_t all = 1;
    for (const int64_t extent : span()) all *= extent;
    return all;
  }

  int rank = 0;
  std::array<int64_t, most_axes> along{};
};

/// A view of an allocation, or a number.
struct Operand {
  [[nodiscard]] bool is_the_same_view(const Operand& other) const {
    return memory == other.memory && offset == other.offset && dtype == other.dtype && shape == other.shape &&
           strides == other.strides;
  }

  Allocation* memory = nullptr;  ///< null for a number
  int type = 0;                  ///< NumPy's number for `dtype`
  DType dtype{};
  int64_t offset = 0;  ///< in bytes, as the strides are
  Extents shape;
  Extents strides;  ///< 0 along an axis of length 1
  alignas(16) std::array<char, 16> number{};
};

/// The memory that an array owns, and that its views share. The flags describe it before the tape has run.
struct Allocation {
  [[nodiscard]] bool is_on_the_tape() const { return is_read || is_written; }

  char* data = nullptr;  ///< null if the program has let go of it, and there was nothing in it to keep
  size_t bytes = 0;
  DType dtype{};
  Extents shape;           ///< with its axes in the order in which they lie
  bool is_alive = true;    ///< the program can still reach it
  bool is_new = false;     ///< nothing has been in it
  bool is_on_host = true;  ///< `data` is up to date
  bool is_read = false;
  bool is_written = false;
  size_t index = 0;              ///< among the tape's
  std::shared_ptr<void> value;   ///< the runtime's array, if it has one
  std::shared_ptr<void> keeper;  ///< holds `data` once the program does not
  /// If `data` is out of date only in these. A thread or a library may be writing to the rest.
  std::vector<Operand> stale_views;
  int protection = 0;  ///< the kinds of access to its pages that are forbidden
};

/// An instruction of the program's.
struct Site {
  const Code* code = nullptr;
  int offset = 0;
};

struct Statement {
  /// The inputs of the first four have the output's shape, and are the same view as it or share nothing with
  /// it.
  enum class Kind : uint8_t {
    ufunc,
    copy,    ///< which converts
    select,  ///< condition, if true, if false
    zeros,   ///< of a whole allocation
    reduce,  ///< the output lacks the `axes`
    matmul,
    transform,    ///< along one of the `axes`; a second input is a factor for the result
    take,         ///< the array, and indices along its first axis that are in range
    csr_product,  ///< starts, columns, values, vector; it adds to its output
  };

  [[nodiscard]] bool is_elementwise() const { return kind <= Kind::zeros; }
  [[nodiscard]] std::span<const Operand> inputs() const { return {operands.data(), input_count}; }
  void add_input(const Operand& input) { operands[input_count++] = input; }

  Kind kind{};
  const char* name = "";  ///< NumPy's, as it has it in a warning
  Operand output;
  const char* operation = "";  ///< the ufunc of a reduction
  std::array<Operand, 4> operands;
  size_t input_count = 0;
  unsigned axes = 0;     ///< a bit for each
  int warned_flags = 0;  ///< the floating-point flags that `np.errstate` has it warn of

  // The rest is for the hooks alone.
  const Loop* loop = nullptr;
  void* function = nullptr;  ///< NumPy's, for one that is not elementwise
  void* globals = nullptr;   ///< of its site, whose module a warning belongs to
  Site site;
  Site users_site;       ///< which differs inside NumPy's own Python code
  Seconds estimate = 0;  ///< on one core
  Seconds seconds = 0;
  int raised_flags = 0;
};

struct Tape {
  std::vector<Statement> statements;
  std::vector<std::shared_ptr<Allocation>> allocations;
};

/// What the runtime needs to know to place a tape.
struct TapeOffer {
  Seconds host_seconds = 0;
  int equal_tapes = 1;  ///< it, and those like it that have run since the last offer
  int tapes_ahead = 0;  ///< like it, that are known to follow
  bool results_go_to_the_host = false;
  bool runs_in_the_background = false;
  bool fuses_complex_products = false;  ///< NumPy's loop for them has a fused multiply-add
  /// What tapes have lost because their arrays were not on a device. The runtime adds to it.
  Seconds missed_saving = 0;
};

/// The runtime's attempt at the statements that a tape had when it was offered. The tape may grow meanwhile,
/// and its arrays may die.
class TapeRun {
 public:
  struct Outcome {
    const char* device;  ///< null if the host is to run them. Then nothing has changed
    Seconds seconds;
  };

  TapeRun() = default;
  TapeRun(const TapeRun&) = delete;
  TapeRun& operator=(const TapeRun&) = delete;
  virtual ~TapeRun() = default;

  /// Until it reads the program's memory no more.
  virtual void wait() = 0;
  /// Waits, and gives the allocations their new values.
  virtual Outcome finish(TapeOffer& offer) = 0;
};

}  // namespace shunt::numpy
