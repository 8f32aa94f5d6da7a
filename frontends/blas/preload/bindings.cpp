#include "frontends/blas/preload/bindings.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cerrno>
#include <cmath>
#include <new>
#include <optional>

#include "frontends/blas/preload/guest.hpp"

namespace shunt::blas {
namespace {

struct Module {
  int index = -1;       ///< in the order of loading; -1 for none
  uintptr_t begin = 0;  ///< the segment that holds the address asked for
  uintptr_t end = 0;
  char path[PATH_MAX] = "";
};

/// The module with this address in it, or else the one with this index.
Module find_module(uintptr_t address, int index = -1) {
  struct Search {
    uintptr_t address;
    int index;
    int seen;
    Module found;
  } search{address, index, 0, {}};
  const auto visit = [](dl_phdr_info* info, size_t /*size*/, void* context) {
    Search& s = *static_cast<Search*>(context);
    for (int i = 0; i < info->dlpi_phnum; ++i) {
      const uintptr_t begin = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
      const uintptr_t end = begin + info->dlpi_phdr[i].p_memsz;
      if (s.seen != s.index &&
          (info->dlpi_phdr[i].p_type != PT_LOAD || s.address < begin || s.address >= end))
        continue;
      s.found = {s.seen, begin, end};
      std::snprintf(s.found.path, sizeof s.found.path, "%s", info->dlpi_name);
      return 1;
    }
    ++s.seen;
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

Module module_of(const void* address) { return find_module(reinterpret_cast<uintptr_t>(address)); }

int modules_at_start = INT_MAX;

[[gnu::constructor]] void count_modules() {
  const auto count = [](dl_phdr_info* /*info*/, size_t /*size*/, void* total) {
    ++*static_cast<int*>(total);
    return 0;
  };
  int total = 0;
  dl_iterate_phdr(count, &total);
  modules_at_start = total;
}

/// Looks in the module and what it depends on. If it is found, the module is kept loaded, because addresses
/// in it are about to be remembered.
void* find_from(const Module& module, const char* name) {
  void* handle = module.path[0] == '\0' ? nullptr : dlopen(module.path, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* function = dlsym(handle, name);
  if (function != nullptr && module_of(function).index != module_of(&modules_at_start).index) return function;
  dlclose(handle);
  return nullptr;
}

void keep_loaded(const Module& module) {
  if (module.path[0] != '\0') dlopen(module.path, RTLD_LAZY | RTLD_NOLOAD);
}

// The loader looks in the global scope and then in the caller's own. Under Python only the second has a BLAS.
void* find_original(const char* name, const Module& caller) {
  void* global = dlsym(RTLD_NEXT, name);
  void* local = find_from(caller, name);
  if (global != nullptr) {
    const int index = module_of(global).index;
    const bool came_after_the_caller_was_bound = index >= modules_at_start && index > caller.index;
    return local != nullptr && came_after_the_caller_was_bound ? local : global;
  }
  if (local != nullptr) return local;

  // The call came through a function pointer or a tail call.
  for (Module module = find_module(0, 0); module.index >= 0; module = find_module(0, module.index + 1)) {
    if (void* function = find_from(module, name)) return function;
  }
  return nullptr;
}

// The program has no such routine: it was linked to the preload alone, or it tested for an optional BLAS and
// found this one.
void* find_stand_in(const Symbol& symbol) {
  // Its pivots would be half as wide as the caller's.
  if (symbol.integers == Integers::wide && symbol.routine->is_lapack()) return nullptr;
  void* library = dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_LOCAL);
  return library == nullptr ? nullptr : dlsym(library, symbol.plain_name);
}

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
void* memory_for(const Symbol& symbol) {
  void* memory = std::malloc(sizeof(T));
  if (memory == nullptr) give_up(symbol.name, "there is no memory left");
  return memory;
}

Original* original_at(Symbol& symbol, void* function) {
  for (const Binding* known = symbol.bindings; known != nullptr; known = known->next) {
    if (known->original->function == function) return known->original;
  }
  const Module library = module_of(function);
  keep_loaded(library);
  const std::optional<bool> wide = symbol.integers == Integers::as_the_library_has_them
                                       ? has_wide_integers(library)
                                       : std::optional(symbol.integers == Integers::wide);
  double fewest_to_plan = is_forced() ? -HUGE_VAL : fewest_multiplications_to_plan;
  // The low half of an integer is right for any size below 2^31. But LAPACK's integers must be written too.
  if (!wide && symbol.routine->is_lapack()) fewest_to_plan = HUGE_VAL;
  return new (memory_for<Original>(symbol))
      Original{symbol, function, library.index, wide.value_or(false), fewest_to_plan, -HUGE_VAL, {}, nullptr};
}

}  // namespace

// It takes no lock, so a fork cannot leave one held. Two threads may both add a binding, which does no harm.
Original& bind(Symbol& symbol, uintptr_t caller) {
  const int callers_errno = errno;
  settle_in();
  Module module = find_module(caller);
  if (module.index < 0) {  // generated code
    constexpr uintptr_t page_bytes = 4096;
    module.begin = caller / page_bytes * page_bytes;
    module.end = module.begin + page_bytes;
  }
  void* function = find_original(symbol.name, module);
  if (function == nullptr) function = find_stand_in(symbol);
  if (function == nullptr) give_up(symbol.name, "no library that it has loaded has that routine");
  keep_loaded(module);

  auto* binding = new (memory_for<Binding>(symbol))
      Binding{module.begin, module.end, original_at(symbol, function), symbol.bindings};
  while (!symbol.bindings.compare_exchange_weak(binding->next, binding)) continue;
  dlerror();
  errno = callers_errno;
  return *binding->original;
}

}  // namespace shunt::blas
