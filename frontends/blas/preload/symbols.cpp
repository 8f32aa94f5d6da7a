// Every routine of the table, in each of its types and interfaces, under every name that programs bind it by.
#include <boost/preprocessor/arithmetic/inc.hpp>
#include <boost/preprocessor/repetition/enum.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>

#include "frontends/blas/preload/interface.hpp"
#include "frontends/blas/preload/spellings.hpp"

namespace shunt::blas {

// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming): the arguments are names and types
#define SHUNT_SYMBOL(name, integers, id, dtype, is_cblas, invoker, count, parameters)             \
  SHUNT_EXPORT(name)                                                                              \
  extern "C" [[gnu::visibility("default"), gnu::flatten]] void SHUNT_INTERCEPT(name) parameters { \
    using Own = Interface<decltype(SHUNT_INTERCEPT(name))>;                                       \
    constexpr Signature signature{&routine_of(id, dtype), dtype, is_cblas, invoker};              \
    static constinit Symbol symbol{signature, #name, integers};                                   \
    Own::intercept<invoker>(signature, original_for(symbol, __builtin_return_address(0)),         \
                            BOOST_PP_ENUM_PARAMS(count, argument));                               \
  }

#define SHUNT_FORTRAN(prefix, suffix, integers, letter, dtype, name, count)                              \
  SHUNT_SYMBOL(prefix##letter##name##_##suffix, integers, Id::name, dtype, false, invoke_fortran<count>, \
               count, (BOOST_PP_ENUM_PARAMS(count, void* argument)))

#define SHUNT_UNWRAP(...) __VA_ARGS__
#define SHUNT_CBLAS_PARAMETER(z, index, routine) \
  decltype(cblas_parameter<SHUNT_UNWRAP routine, index>()) argument##index
#define SHUNT_CBLAS(prefix, suffix, integers, letter, dtype, name, count)                                \
  SHUNT_FORTRAN(prefix, suffix, integers, letter, dtype, name, count)                                    \
  SHUNT_SYMBOL(prefix##cblas_##letter##name##suffix, integers, Id::name, dtype, true, Own::invoke_cblas, \
               BOOST_PP_INC(count),                                                                      \
               (BOOST_PP_ENUM(BOOST_PP_INC(count), SHUNT_CBLAS_PARAMETER, (Id::name, dtype))))

#define SHUNT_SYMBOLS(name, types, interfaces, count, parameters, ...) \
  static_assert(sizeof(parameters) == count + 1);                      \
  SHUNT_##types(SHUNT_##interfaces, name, count)

SHUNT_ROUTINES(SHUNT_SYMBOLS)
// NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)

}  // namespace shunt::blas
