// What an entry of the preload does with its arguments.
#pragma once

#include <type_traits>
#include <utility>

#include "frontends/blas/preload/counts.hpp"
#include "frontends/blas/preload/dispatch.hpp"

namespace shunt::blas {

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

inline Word word_of(void* pointer) { return {pointer}; }
inline Word word_of(float narrow) { return {.narrow = narrow}; }
inline Word word_of(double wide) { return {.wide = wide}; }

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

}  // namespace shunt::blas
