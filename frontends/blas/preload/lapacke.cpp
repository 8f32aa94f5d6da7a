// LAPACKE's routines call the Fortran ones, and are intercepted there. But the LAPACKE inside OpenBLAS
// reaches the four routines that OpenBLAS has tuned without the loader, so those need entries of their own.
#include <algorithm>
#include <boost/preprocessor/repetition/enum_params.hpp>
#include <cmath>
#include <cstdlib>

#include "frontends/blas/preload/dispatch.hpp"
#include "frontends/blas/preload/scan.hpp"
#include "frontends/blas/preload/spellings.hpp"

namespace shunt::blas {
namespace {

// Fortran's, of which LAPACKE has all but `info`.
constexpr size_t most_parameters = 9;

/// The element (i, j) of `to`, by columns, becomes the element (j, i) of `from`. `uplo` is that of `to`, or
/// 0.
template <size_t Bytes>
void transpose(Call::Array to, Call::Array from, MatrixShape shape, char uplo) {
  constexpr int64_t block = 16;
  for (int64_t top = 0; top < shape.rows; top += block) {
    for (int64_t column = 0; column < shape.columns; ++column) {
      const int64_t end = std::min({top + block, shape.rows, uplo == 'U' ? column + 1 : shape.rows});
      for (int64_t row = uplo == 'L' ? std::max(top, column) : top; row < end; ++row) {
        std::memcpy(static_cast<char*>(to.data) + ((row + (column * to.length)) * Bytes),
                    static_cast<const char*>(from.data) + ((column + (row * from.length)) * Bytes), Bytes);
      }
    }
  }
}

/// Does what LAPACKE would, around a Fortran call that can be seen.
class FortranCall {
 public:
  FortranCall(const Original& fortran, const Word* arguments) : fortran_(fortran) {
    const std::string_view parameters = fortran.routine->parameters;
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (parameters[i] != 'i') values_[i] = arguments[i];
      words_[i] = parameters[i] == 'M' || parameters[i] == 'P' ? values_[i] : Word{&values_[i]};
    }
  }
  FortranCall(const FortranCall&) = delete;
  FortranCall& operator=(const FortranCall&) = delete;
  ~FortranCall() {
    for (const Call::Array& copy : copies_) std::free(copy.data);
  }

  [[nodiscard]] const Word* words() const { return words_; }
  [[nodiscard]] int64_t info() const {
    return fortran_.integer_at(&values_[fortran_.routine->parameters.size() - 1]);
  }

  /// False if the call is one for LAPACKE to refuse.
  bool prepare(int layout) {
    const Routine& routine = *fortran_.routine;
    given_ = read_call(fortran_, words_);
    if (layout != cblas::row_major)
      return layout == cblas::column_major && has_valid_arguments(routine, given_);
    Call turned = given_;
    for (int i = 0; i < routine.matrix_count; ++i) {
      const MatrixShape shape = shape_of(routine.id, given_, i);
      if (given_.matrices[i].length < shape.columns) return false;
      turned.matrices[i].length = shape.rows;
    }
    if (!has_valid_arguments(routine, turned)) return false;
    for (size_t at = 0, i = 0; at < routine.parameters.size(); ++at) {
      if (routine.parameters[at] != 'M') continue;
      const MatrixShape shape = shape_of(routine.id, given_, static_cast<int>(i));
      copies_[i] = {std::malloc(static_cast<size_t>(shape.rows * shape.columns) * element_bytes()),
                    shape.rows};
      if (copies_[i].data == nullptr) return false;
      turn(copies_[i], given_.matrices[i], shape, uplo());
      words_[at].pointer = copies_[i++].data;
      values_[at + 1].integer = shape.rows;
    }
    return true;
  }

  /// After `prepare`.
  [[nodiscard]] bool holds_nan() const {
    const Call call = read_call(fortran_, words_);
    for (int i = 0; i < fortran_.routine->matrix_count; ++i) {
      if (matrix_has(fortran_, call, i, uplo(), [](auto x) { return std::isnan(x); })) return true;
    }
    return false;
  }

  void copy_back() const {
    const Id id = fortran_.routine->id;
    for (int i = id == Id::getrs ? 1 : 0; i < 2 && copies_[i].data != nullptr; ++i) {
      const MatrixShape shape = shape_of(id, given_, i);
      turn(given_.matrices[i], copies_[i], {shape.columns, shape.rows},
           static_cast<char>(uplo() == 0 ? 0 : 'U' + 'L' - uplo()));
    }
  }

 private:
  [[nodiscard]] size_t element_bytes() const { return shunt_dtype_bytes(fortran_.dtype); }
  [[nodiscard]] char uplo() const { return fortran_.routine->id == Id::potrf ? given_.modes[0] : '\0'; }

  void turn(Call::Array to, Call::Array from, MatrixShape shape, char side) const {
    if (element_bytes() == 4) return transpose<4>(to, from, shape, side);
    (element_bytes() == 8 ? transpose<8> : transpose<16>)(to, from, shape, side);
  }

  const Original& fortran_;
  Word values_[most_parameters]{};
  Word words_[most_parameters]{};
  Call given_{};
  Call::Array copies_[2]{};
};

/// `words` are the layout and then the arguments. The routines whose names do not end in `_work` refuse NaN.
template <class... Parameters>
int64_t serve_lapacke(Symbol& own, Symbol& fortran_symbol, bool refuses_nan, const void* return_address,
                      Parameters... words) {
  const Original& lapacke = original_for(own, return_address);
  const auto forward = [&] {
    return reinterpret_cast<int64_t (*)(Parameters...)>(lapacke.function)(words...);
  };
  // A library may hide its Fortran routines.
  const Binding* known = binding_for(fortran_symbol, lapacke.function);
  Original* found = known != nullptr ? known->original : bind(fortran_symbol, lapacke.function);
  if (found == nullptr || found->library != lapacke.library) return forward();
  Original& fortran = *found;

  const Word all[]{Word{words}...};
  FortranCall call(fortran, all + 1);
  const SizeEstimate estimate = estimate_size(fortran, call.words());
  if (fortran.is_small(estimate) || !call.prepare(static_cast<int>(all[0].integer)) ||
      (refuses_nan && call.holds_nan())) {
    return forward();
  }
  serve(fortran, call.words(), estimate);
  call.copy_back();
  return call.info();
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming): the arguments are names
#define SHUNT_ENTRY(name, fortran_name, refuses_nan, integers, dtype, id, count)         \
  SHUNT_EXPORT(name)                                                                     \
  extern "C" [[gnu::visibility("default")]] int64_t SHUNT_INTERCEPT(name)(               \
      BOOST_PP_ENUM_PARAMS(count, void* word)) {                                         \
    constexpr Signature signature{&routine_of(id), dtype, false, invoke_fortran<count>}; \
    static constinit Symbol own{signature, #name, integers};                             \
    static constinit Symbol fortran{signature, #fortran_name, integers};                 \
    return serve_lapacke(own, fortran, refuses_nan, __builtin_return_address(0),         \
                         BOOST_PP_ENUM_PARAMS(count, word));                             \
  }
#define SHUNT_LEVEL(level, refuses_nan, prefix, suffix, integers, letter, dtype, name, count)              \
  SHUNT_ENTRY(prefix##LAPACKE_##letter##name##level##suffix, prefix##letter##name##_##suffix, refuses_nan, \
              integers, dtype, Id::name, count)
#define SHUNT_LAPACKE(...) SHUNT_LEVEL(, true, __VA_ARGS__) SHUNT_LEVEL(_work, false, __VA_ARGS__)

SHUNT_ANY(SHUNT_LAPACKE, getrf, 6)
SHUNT_ANY(SHUNT_LAPACKE, getrs, 9)
SHUNT_ANY(SHUNT_LAPACKE, gesv, 8)
SHUNT_ANY(SHUNT_LAPACKE, potrf, 5)
// NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)

}  // namespace shunt::blas
