#include "frontends/blas/preload/bindings.hpp"

#include <dlfcn.h>

#include <cerrno>
#include <cmath>
#include <new>
#include <optional>

#include "core/settings/layers.hpp"
#include "frontends/blas/preload/modules.hpp"
#include "frontends/blas/preload/runtime_loader.hpp"

namespace shunt::blas {
namespace {

constinit std::atomic<Binding*> all_bindings = nullptr;

/// Nothing if the library has no routine to tell by.
std::optional<bool> has_wide_integers(const Module& library) {
  if (void* version = find_from(library, "ilaver_")) {
    int64_t numbers[]{-1, -1, -1};
    reinterpret_cast<void (*)(int64_t*, int64_t*, int64_t*)>(version)(numbers, numbers + 1, numbers + 2);
    return numbers[0] >= 0;
  }
  // As a 64-bit integer this length is negative, and scaling does nothing. As a 32-bit one it is 1.
  const auto length = static_cast<int64_t>(0xFFFFFFFF00000001U);
  const int64_t step = 1;
  const double factor = 2;
  double value = 1;
  if (void* fortran = find_from(library, "dscal_")) {
    reinterpret_cast<void (*)(const int64_t*, const double*, double*, const int64_t*)>(fortran)(
        &length, &factor, &value, &step);
  } else if (void* cblas = find_from(library, "cblas_dscal")) {
    reinterpret_cast<void (*)(int64_t, double, double*, int64_t)>(cblas)(length, factor, &value, step);
  } else {
    return std::nullopt;
  }
  return value == 1;
}

[[noreturn]] void give_up(const char* name, const char* cause) {
  std::fprintf(stderr, "shunt: the program called %s, but %s\n", name, cause);
  _exit(127);
}

template <class T>
void* memory_for(const char* name) {
  void* memory = std::malloc(sizeof(T));
  if (memory == nullptr) give_up(name, "there is no memory left");
  return memory;
}

Original* original_at(Symbol& symbol, void* function) {
  for (const Binding* known = symbol.bindings; known != nullptr; known = known->next) {
    if (known->original != nullptr && known->original->function == function) return known->original;
  }
  return &make_original(symbol, symbol.integers, function);
}

}  // namespace

Original& make_original(const Signature& signature, Integers integers, void* function) {
  const int callers_errno = errno;
  read_environment();
  const Module library = module_of(function);
  keep_loaded(library);
  const std::optional<bool> wide = integers == Integers::as_the_library_has_them
                                       ? has_wide_integers(library)
                                       : std::optional(integers == Integers::wide);
  double fewest_to_plan = is_forced() ? -HUGE_VAL : fewest_multiplications_to_plan;
  // The low half of an integer is right for any size below 2^31. But LAPACK's integers must be written too.
  if (!wide && !signature.routine->is_blas()) fewest_to_plan = HUGE_VAL;
  // Only R has both. Others have a `dqrls` that takes other arguments.
  if (signature.routine->is_linpack() && find_from(library, "dqrdc2_") == nullptr) fewest_to_plan = HUGE_VAL;
  const bool is_disabled = (disabled_layers() & blas_layer) != 0;
  if (is_disabled) fewest_to_plan = HUGE_VAL;
  auto* original = new (memory_for<Original>(signature.routine->name))
      Original{signature, function, library.index, wide.value_or(false), is_disabled, fewest_to_plan,
               -HUGE_VAL, {},       nullptr};
  dlerror();
  errno = callers_errno;
  return *original;
}

// It takes no lock, so a fork cannot leave one held. Two threads may both add a binding, which does no harm.
Original* bind(Symbol& symbol, const void* caller) {
  const int callers_errno = errno;
  Module module = module_of(caller);
  if (module.index < 0) {  // generated code
    constexpr uintptr_t page_bytes = 4096;
    module.begin = reinterpret_cast<uintptr_t>(caller) / page_bytes * page_bytes;
    module.end = module.begin + page_bytes;
  }
  void* function = find_in_scope_of(module, symbol.name);
  // The call came through a function pointer or a tail call.
  if (function == nullptr) function = find_in_any_module(symbol.name);
  Original* original = function != nullptr ? original_at(symbol, function) : nullptr;

  dlerror();
  errno = callers_errno;
  // A library that is loaded again usually lies where it did.
  for (Binding* known = symbol.bindings; known != nullptr; known = known->next) {
    if (known->begin != module.begin || known->original != original || known->end != 0) continue;
    known->end = module.end;
    return original;
  }
  auto* binding = new (memory_for<Binding>(symbol.name))
      Binding{module.begin, module.end, original, symbol.bindings, all_bindings};
  while (!symbol.bindings.compare_exchange_weak(binding->next, binding)) continue;
  // Generated code lies in no module, and is never unloaded.
  while (module.index >= 0 && !all_bindings.compare_exchange_weak(binding->next_of_any_symbol, binding))
    continue;
  return original;
}

Original& bind_or_exit(Symbol& symbol, const void* caller) {
  Original* original = bind(symbol, caller);
  if (original == nullptr)
    give_up(symbol.name, "no library that it has loaded has that routine. Link it to a BLAS and a LAPACK");
  return *original;
}

void unbind_unloaded_code() {
  static constinit std::atomic<uint64_t> unloads_seen = 0;
  if (all_bindings == nullptr) return;
  if (const uint64_t unloads = unloads_so_far(); unloads_seen.exchange(unloads) == unloads) return;
  for (Binding* each = all_bindings; each != nullptr; each = each->next_of_any_symbol) {
    if (each->end != 0 && find_module(each->begin).end != each->end) each->end = 0;
  }
}

}  // namespace shunt::blas
