// An exported entry finds its original from its own name and its caller's address. A fixed entry is not
// exported, and stands for one function, whoever calls it. The preload hands it out in that function's place.
#pragma once

#include <optional>
#include <string_view>

#include "frontends/blas/preload/bindings.hpp"

namespace shunt::blas {

/// A routine of the table in one of its types.
struct TypedRoutine {
  size_t row;
  size_t type;  ///< its letter's place in "sdcz"
};

/// From a name such as `dgemm`, in either case.
std::optional<TypedRoutine> typed_routine_named(std::string_view name);

/// Null if the routine has no such interface, or all its entries stand for other functions. It calls nothing.
void* fixed_entry_for(TypedRoutine routine, bool is_cblas, Integers integers, void* function);

}  // namespace shunt::blas
