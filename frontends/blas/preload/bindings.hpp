#pragma once

#include "frontends/blas/protocol.hpp"

namespace shunt::blas {

enum class Integers { narrow, wide, as_the_library_has_them };

/// The routine that the code between two addresses would have called without shunt.
struct Binding {
  uintptr_t begin;
  std::atomic<uintptr_t> end;  ///< 0 once that code has been unloaded
  Original* original;          ///< null if no library has it
  Binding* next;
  Binding* next_of_any_symbol;
};

/// One spelling of an intercepted routine.
struct Symbol : Signature {
  const char* name;
  Integers integers;

  std::atomic<Binding*> bindings;
};

/// It may call the library, to learn the width of its integers.
Original& make_original(const Signature& signature, Integers integers, void* function);

/// Null if no library at all has the routine.
Original* bind(Symbol& symbol, const void* caller);
/// Then this ends the process, as the dynamic loader would have.
Original& bind_or_exit(Symbol& symbol, const void* caller);
/// Another library may come to lie where one has been, and have another BLAS.
void unbind_unloaded_code();

/// A process can hold several BLAS libraries, and each caller must keep its own.
inline const Binding* binding_for(const Symbol& symbol, const void* return_address) {
  const auto caller = reinterpret_cast<uintptr_t>(return_address);
  for (const Binding* known = symbol.bindings.load(std::memory_order_acquire); known != nullptr;
       known = known->next) {
    if (caller >= known->begin && caller < known->end.load(std::memory_order_relaxed)) return known;
  }
  return nullptr;
}

inline Original& original_for(Symbol& symbol, const void* return_address) {
  const Binding* known = binding_for(symbol, return_address);
  return known != nullptr && known->original != nullptr ? *known->original
                                                        : bind_or_exit(symbol, return_address);
}

}  // namespace shunt::blas
