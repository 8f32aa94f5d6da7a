// Every routine of the table, in each of its types and interfaces, under every name that programs bind it by.
#include <boost/preprocessor/arithmetic/inc.hpp>
#include <boost/preprocessor/repetition/enum.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>
#include <type_traits>
#include <utility>

#include "frontends/blas/preload/counts.hpp"
#include "frontends/blas/preload/dispatch.hpp"
#include "frontends/blas/preload/spellings.hpp"

namespace shunt::blas {
namespace {

/// Only CBLAS has anything but addresses: real scalars, and integers, which travel like an address.
template <Id Routine, shunt_dtype Dtype, size_t Index>
constexpr auto cblas_parameter() {
  constexpr char letter = Index == 0 ? 'c' : routine_of(Routine).parameters[Index - 1];
  constexpr bool is_real = Dtype == SHUNT_FLOAT32 || Dtype == SHUNT_FLOAT64;
  if constexpr (letter == 'A' || letter == 'B' || (is_real && (letter == 'a' || letter == 'b'))) {
    return std::conditional_t<Dtype == SHUNT_FLOAT32 || Dtype == SHUNT_COMPLEX64, float, double>{};
  } else {
    return static_cast<void*>(nullptr);
  }
}

Word word_of(void* pointer) { return {pointer}; }
Word word_of(float narrow) { return {.narrow = narrow}; }
Word word_of(double wide) { return {.wide = wide}; }

template <class T>
T value_of(Word word) {
  if constexpr (std::is_same_v<T, float>) return word.narrow;
  if constexpr (std::is_same_v<T, double>) return word.wide;
  if constexpr (std::is_pointer_v<T>) return word.pointer;
}

template <class Function>
struct Interface;

template <class... Parameters>
struct Interface<void(Parameters...)> {
  static void invoke_cblas(void* function, const Word* words) {
    [&]<size_t... I>(std::index_sequence<I...>) {
      reinterpret_cast<void (*)(Parameters...)>(function)(value_of<Parameters>(words[I])...);
    }(std::index_sequence_for<Parameters...>{});
  }

  /// The usual call is small, and with nothing to count it goes straight on.
  template <auto Invoke>
  [[gnu::always_inline]] static void intercept(const Signature& signature, Original& original,
                                               Parameters... arguments) {
    const Word in_registers[]{word_of(arguments)...};
    const SizeEstimate estimate = estimate_size(signature, original, in_registers);
    if (report_counters == nullptr && original.is_small(estimate))
      return Invoke(original.function, in_registers);
    const Word in_memory[]{word_of(arguments)...};
    serve(original, in_memory, estimate);
  }
};

}  // namespace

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
