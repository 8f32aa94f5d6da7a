#pragma once

#include <utility>

#include "frontends/blas/preload/bindings.hpp"

// SHUNT_ANY(DEFINE, rest...) is DEFINE(prefix, suffix, integers, letter, dtype, rest...) for each type and
// for each way in which libraries spell their routines.
#define SHUNT_SPELLINGS(DEFINE, ...)                                                        \
  DEFINE(, , Integers::as_the_library_has_them, __VA_ARGS__) /* Debian, conda, R, Octave */ \
  DEFINE(, 64_, Integers::wide, __VA_ARGS__)                 /* NumPy 1 from pip, MKL */    \
  DEFINE(scipy_, , Integers::narrow, __VA_ARGS__)            /* SciPy from pip */           \
  DEFINE(scipy_, 64_, Integers::wide, __VA_ARGS__)           /* NumPy 2 from pip */

#define SHUNT_REAL(DEFINE, ...)                          \
  SHUNT_SPELLINGS(DEFINE, s, SHUNT_FLOAT32, __VA_ARGS__) \
  SHUNT_SPELLINGS(DEFINE, d, SHUNT_FLOAT64, __VA_ARGS__)
#define SHUNT_COMPLEX(DEFINE, ...)                         \
  SHUNT_SPELLINGS(DEFINE, c, SHUNT_COMPLEX64, __VA_ARGS__) \
  SHUNT_SPELLINGS(DEFINE, z, SHUNT_COMPLEX128, __VA_ARGS__)
#define SHUNT_DOUBLE(DEFINE, ...) SHUNT_SPELLINGS(DEFINE, d, SHUNT_FLOAT64, __VA_ARGS__)
#define SHUNT_ANY(...) SHUNT_REAL(__VA_ARGS__) SHUNT_COMPLEX(__VA_ARGS__)

// The function SHUNT_INTERCEPT(name) is exported as `name`, in a version that is not the default. So the
// loader binds the program's references to it, but the static linker and dlsym do not see it. See probes.cpp.
#define SHUNT_INTERCEPT(name) shunt_##name
#define SHUNT_EXPORT(name) asm(".symver shunt_" #name ", " #name "@SHUNT, remove");

namespace shunt::blas {

/// Some callers leave out the hidden lengths of the modes, so those are never read. Some libraries need them,
/// so they are always supplied.
template <size_t Count>
void invoke_fortran(void* function, const Word* words) {
  [&]<size_t... I>(std::index_sequence<I...>) {
    using Function = void(decltype(words[I].pointer)..., size_t, size_t, size_t, size_t);
    reinterpret_cast<Function*>(function)(words[I].pointer..., 1, 1, 1, 1);
  }(std::make_index_sequence<Count>{});
}

}  // namespace shunt::blas
