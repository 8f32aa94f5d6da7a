#pragma once

#include "frontends/blas/protocol.hpp"

namespace shunt::blas {

enum class Integers { narrow, wide, as_the_library_has_them };

/// The routine that the code between two addresses would have called without shunt.
struct Binding {
  uintptr_t begin;
  uintptr_t end;
  Original* original;
  Binding* next;
};

/// One spelling of an intercepted routine.
struct Symbol : Signature {
  const char* name;
  Integers integers;

  std::atomic<Binding*> bindings;
};

/// It may call the library, to learn the width of its integers.
Original& make_original(const Signature& signature, Integers integers, void* function);

/// Ends the process, as the dynamic loader would have, if no library at all has the routine.
Original& bind(Symbol& symbol, uintptr_t caller);

/// A process can hold several BLAS libraries, and each caller must keep its own.
inline Original& original_for(Symbol& symbol, const void* return_address) {
  const auto caller = reinterpret_cast<uintptr_t>(return_address);
  for (const Binding* known = symbol.bindings.load(std::memory_order_acquire); known != nullptr;
       known = known->next) {
    if (caller >= known->begin && caller < known->end) return *known->original;
  }
  return bind(symbol, caller);
}

}  // namespace shunt::blas
