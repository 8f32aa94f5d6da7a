// A program that asks whether it has a routine must not hear yes for the preload's sake, since there would
// be no library to make the call. It can ask in three ways:
//
// - The static linker, which drops a BLAS whose symbols another library has. The preload's routines have a
//   version that is not the default, which only the loader binds to. See SHUNT_EXPORT.
// - dlsym, which does not see those either. The one below puts them in front of a library's own.
// - A weak reference, which the loader binds like any other. Those with no library are cleared below.
//
// Every process runs this code. So until a routine is named, it takes no lock that a fork could leave held.
#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <string_view>

#include "frontends/blas/preload/aliases.hpp"
#include "frontends/blas/preload/bindings.hpp"
#include "frontends/blas/preload/imports.hpp"
#include "frontends/blas/preload/modules.hpp"

namespace shunt::blas {
namespace {

void clear_weak_references(const link_map& module) {
  const Imports imports(module);
  for (const ElfW(Rela) & relocation : imports.of_data) {
    const ElfW(Sym)& symbol = imports.symbols[ELF64_R_SYM(relocation.r_info)];
    const char* name = imports.names + symbol.st_name;
    if (ELF64_ST_BIND(symbol.st_info) != STB_WEAK || symbol.st_shndx != SHN_UNDEF ||
        !mentions_a_routine(name))
      continue;
    void** slot = pointer_to<void*>(module.l_addr + relocation.r_offset);
    const int callers_errno = errno;
    if (is_in_the_preload(*slot) && find_in_scope_of(module_of(module.l_ld), name) == nullptr)
      write_slot(slot, nullptr);
    dlerror();
    errno = callers_errno;
  }
}

// Through the program's own handle, as in ctypes, a test or a measurement calls a private library by way of
// shunt. That is safe if the name tells the width of its integers, and is asked for in a forced run.
bool may_name_a_private_routine(const char* name) {
  const std::string_view text = name;
  return text.starts_with("scipy_") || text.ends_with("64_") || std::getenv("SHUNT_FORCE") != nullptr;
}

/// Null unless the lookup is in the global scope, and a library has the routine.
[[gnu::noinline]] void* own_routine(void* handle, const char* name) {
  const bool names_the_program = handle == _r_debug.r_map;
  if ((handle != RTLD_DEFAULT && !names_the_program) || !mentions_a_routine(name)) return nullptr;
  const bool has_a_library =
      plain_dlsym()(RTLD_NEXT, name) != nullptr ||
      (names_the_program && may_name_a_private_routine(name) && find_in_any_module(name) != nullptr);
  return has_a_library ? exported_entry(name) : nullptr;
}

/// The C library's, or that of a later preload which stands in front of it too.
[[gnu::noinline]] Dlsym next_dlsym() {
  static constinit std::atomic<void*> found = nullptr;
  if (found == nullptr) found = plain_dlsym()(RTLD_NEXT, "dlsym");
  return reinterpret_cast<Dlsym>(found.load());
}

}  // namespace
}  // namespace shunt::blas

// The start-up code of every module calls this hook for profilers, if there is one. That is after the module
// is relocated and before its constructors, and while the loader lets no other thread open or close a
// library. NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void __gmon_start__() {
  shunt::blas::note_loading();
  const link_map* module = shunt::blas::link_map_of(__builtin_return_address(0));
  if (module == nullptr) return;
  shunt::blas::clear_weak_references(*module);
  shunt::blas::note_library(*module);
  shunt::blas::redirect_aliases(*module);
}

// The C library tells the caller's scope by its return address, so the last call must be a jump. This file is
// optimised in every build for that.
extern "C" [[gnu::visibility("default")]] void* dlsym(void* handle, const char* name) noexcept {
  if (void* own = shunt::blas::own_routine(handle, name)) return own;
  if (void* entry = shunt::blas::entry_for_trampoline(handle, name)) return entry;
  return shunt::blas::next_dlsym()(handle, name);
}

extern "C" [[gnu::visibility("default")]] int dlclose(void* handle) noexcept {
  static constinit std::atomic<void*> next = nullptr;
  if (next == nullptr) next = shunt::blas::plain_dlsym()(RTLD_NEXT, "dlclose");
  shunt::blas::note_loading();
  const int status = reinterpret_cast<int (*)(void*)>(next.load())(handle);
  shunt::blas::unbind_unloaded_code();
  return status;
}
