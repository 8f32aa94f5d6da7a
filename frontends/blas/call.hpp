#pragma once

#include <shunt/kernel.h>

#include <atomic>
#include <bit>

#include "frontends/blas/decision_cache.hpp"
#include "frontends/blas/precedent.hpp"
#include "frontends/blas/routines.hpp"

/// A call of a BLAS or LAPACK routine, as it comes and as shunt reads it. The preload and the runtime both
/// have this code, so it needs nothing but libc.
namespace shunt::blas {

// Integers are passed on as 64 bits whatever the library takes: on a little-endian machine, one that takes 32
// reads the low half, in a register and through a pointer alike.
static_assert(std::endian::native == std::endian::little && sizeof(void*) == 8);

/// One argument as it came.
union Word {
  void* pointer;
  int64_t integer;  ///< of a 32-bit one, the upper half holds anything
  float narrow;
  double wide;
};

/// One interface of one routine in one type.
struct Signature {
  const Routine* routine;
  shunt_dtype dtype;
  bool is_cblas;
  void (*invoke)(void* function, const Word* words);

  [[nodiscard]] bool is_complex() const { return dtype == SHUNT_COMPLEX64 || dtype == SHUNT_COMPLEX128; }
  [[nodiscard]] bool is_double() const { return dtype == SHUNT_FLOAT64 || dtype == SHUNT_COMPLEX128; }
};

/// What can be told of any call in a few nanoseconds, valid or not.
struct SizeEstimate {
  double multiplications;
  int64_t largest_size;
};

/// One routine of one of the program's libraries. It lasts as long as the process.
struct Original : Signature {
  void* function;
  int library;  ///< its place in the order of loading
  bool has_wide_integers;
  bool is_disabled;  ///< by the setting; every call then counts as small

  /// Smaller calls are left to it unplanned.
  double fewest_to_plan;
  /// So are calls up to this size, for as long as they stay as quick as the runtime found them.
  std::atomic<double> most_known_quick;
  DecisionCache decision_cache;
  /// The runtime's record of it.
  std::atomic<void*> record;

  [[nodiscard]] bool is_small(SizeEstimate estimate) const {
    return estimate.multiplications < fewest_to_plan;
  }
  void forward(const Word* words) const { invoke(function, words); }

  [[nodiscard]] int64_t integer_at(const void* array, int64_t index = 0) const {
    return has_wide_integers ? static_cast<const int64_t*>(array)[index]
                             : static_cast<const int32_t*>(array)[index];
  }
  void set_integer(void* array, int64_t index, int64_t value) const {
    if (has_wide_integers) {
      static_cast<int64_t*>(array)[index] = value;
    } else {
      static_cast<int32_t*>(array)[index] = static_cast<int32_t>(value);
    }
  }
  [[nodiscard]] int64_t integer_in(Word word, bool is_by_value) const {
    if (!is_by_value) return integer_at(word.pointer);
    return has_wide_integers ? word.integer : static_cast<int32_t>(word.integer);
  }
  [[nodiscard]] double real_at(const void* array, int64_t index = 0) const {
    return is_double() ? static_cast<const double*>(array)[index] : static_cast<const float*>(array)[index];
  }
};

/// The arguments by kind, each kind in Fortran's order. A row-major call has been turned into the
/// column-major one on the same memory.
struct Call {
  struct Array {
    void* data;
    int64_t length;  ///< of a matrix, the leading dimension
  };

  char modes[5];  ///< in capitals; '?' for a constant that CBLAS does not have
  int64_t sizes[3];
  double alpha[2];  ///< the real and the imaginary part
  double beta[2];
  Array matrices[3];
  Array workspaces[3];
  void* pivots;
  void* others[11];
  void* info;
  /// Of the eigenvalues, in ascending order and counted from 0. Between two bounds, one stands for an unknown
  /// number, since the caller has room for at least that.
  int64_t first_wanted;
  int64_t wanted;
  Precedents* precedents;  ///< null unless the call is to agree with earlier ones
  bool waives_factors;
};

/// Where some routines have their numbers and vectors in `Call::others`.
enum GelsdArgument { gelsd_s, gelsd_rcond, gelsd_rank };
enum RangeArgument { range_vl, range_vu, range_il, range_iu, range_abstol, range_m, range_w };

/// In a generalised problem, its type comes before them.
constexpr int place_of(const Routine& routine, RangeArgument argument) {
  return argument + (routine.is_generalised() ? 1 : 0);
}

/// Whether a device would find more than the call wants: all eigenvalues, or the vectors that prove them.
inline bool asks_for_less(const Routine& routine, const Call& call) {
  if (routine.id == Id::geev) return call.modes[1] == 'N';
  return (routine.has_a_range() && (call.modes[1] == 'V' || call.wanted < call.sizes[0])) ||
         (routine.is_generalised() && call.modes[0] == 'N');
}

/// Of a generalised problem.
inline int64_t problem_type(const Original& original, const Call& call) {
  return original.integer_at(call.others[0]);
}

/// One of those that are real numbers.
inline double range_argument(const Original& original, const Call& call, RangeArgument which) {
  return original.real_at(call.others[place_of(*original.routine, which)]);
}

namespace cblas {
constexpr int row_major = 101;
constexpr int column_major = 102;
constexpr int not_transposed = 111;
constexpr int transposed = 112;
constexpr int left = 141;
}  // namespace cblas

/// `signature` is the original's. Where it is a constant, this comes to a few instructions.
[[gnu::always_inline]] inline SizeEstimate estimate_size(const Signature& signature, const Original& original,
                                                         const Word* words) {
  const Routine& routine = *signature.routine;
  const Word* modes = words + (signature.is_cblas ? 1 : 0);
  const auto size = [&](int index) {
    return original.integer_in(modes[routine.first_size + index], signature.is_cblas);
  };
  const int64_t first = size(0);
  const int64_t second = routine.size_count > 1 ? size(1) : first;
  const int64_t greater = first > second ? first : second;
  const int64_t lesser = first < second ? first : second;
  const auto mode_is = [&](int index, char letter) {
    return (*static_cast<const char*>(modes[index].pointer) | 0x20) == letter;
  };
  int64_t factor = second;
  int64_t last = routine.size_count > 2 ? size(2) : first;
  const int64_t largest = greater > last ? greater : last;
  switch (routine.work) {
    case Work::by_side:
      if (signature.is_cblas ? static_cast<int>(modes->integer) != cblas::left : !mode_is(0, 'l')) {
        last = second;
      }
      break;
    case Work::by_lesser: last = lesser; break;
    case Work::by_vectors:
      last = mode_is(0, 'a') || mode_is(routine.mode_count - 1, 'a') ? greater : lesser;
      break;
    case Work::by_fits: last = last > lesser ? last : lesser; break;
    case Work::by_greater: factor = greater; break;
    default: break;
  }
  const int weight = signature.is_complex() ? 4 * routine.weight : routine.weight;
  return {static_cast<double>(first) * static_cast<double>(factor) * (static_cast<double>(last) * weight),
          largest};
}
inline SizeEstimate estimate_size(const Original& original, const Word* words) {
  return estimate_size(original, original, words);
}

/// Whether a call only asks how much workspace it would need.
bool is_query(const Original& original, const Word* words);

Call read_call(const Original& original, const Word* words);
/// Makes a call that shunt has put together or changed.
void make_call(const Original& original, const Call& call);

}  // namespace shunt::blas
