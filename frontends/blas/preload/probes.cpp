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
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <span>

#include "frontends/blas/preload/modules.hpp"
#include "frontends/blas/routines.hpp"

namespace shunt::blas {
namespace {

/// A quick test that passes every name of the preload's, and few others.
bool mentions_a_routine(const char* name) {
  return std::ranges::any_of(routines,
                             [&](const Routine& each) { return std::strstr(name, each.name) != nullptr; });
}

template <class T>
T* pointer_to(uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): ELF has addresses as numbers
}

/// A loaded module's references to the symbols of others, but for its calls.
struct Imports {
  explicit Imports(const link_map& module) {
    const ElfW(Rela)* first = nullptr;
    size_t count = 0;
    size_t relative_count = 0;
    for (const ElfW(Dyn)* entry = module.l_ld; entry->d_tag != DT_NULL; ++entry) {
      // The loader has added the base, unless the table is read-only.
      const uintptr_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < module.l_addr ? module.l_addr : 0);
      if (entry->d_tag == DT_RELA) first = pointer_to<const ElfW(Rela)>(address);
      if (entry->d_tag == DT_SYMTAB) symbols = pointer_to<const ElfW(Sym)>(address);
      if (entry->d_tag == DT_STRTAB) names = pointer_to<const char>(address);
      if (entry->d_tag == DT_RELASZ) count = entry->d_un.d_val / sizeof(ElfW(Rela));
      if (entry->d_tag == DT_RELACOUNT) relative_count = entry->d_un.d_val;
    }
    // The relative ones come first, and are nearly all of a large library's.
    if (relative_count < count) relocations = std::span(first, count).subspan(relative_count);
  }

  std::span<const ElfW(Rela)> relocations;
  const ElfW(Sym) * symbols = nullptr;
  const char* names = nullptr;
};

uintptr_t page_of(uintptr_t address) { return address - (address % getpagesize()); }

/// Whether the loader has made this page read-only after relocating it.
bool is_sealed(uintptr_t page) {
  const auto visit = [](dl_phdr_info* module, size_t /*size*/, void* wanted) -> int {
    const uintptr_t address = *static_cast<uintptr_t*>(wanted);
    return std::ranges::any_of(std::span(module->dlpi_phdr, module->dlpi_phnum),
                               [&](const ElfW(Phdr) & segment) {
                                 const uintptr_t begin = module->dlpi_addr + segment.p_vaddr;
                                 return segment.p_type == PT_GNU_RELRO && address >= page_of(begin) &&
                                        address < page_of(begin + segment.p_memsz);
                               });
  };
  return dl_iterate_phdr(visit, &page) != 0;
}

void clear_slot(void** slot) {
  const uintptr_t page = page_of(reinterpret_cast<uintptr_t>(slot));
  if (mprotect(pointer_to<void>(page), 1, PROT_READ | PROT_WRITE) != 0) return;
  *slot = nullptr;
  if (is_sealed(page)) mprotect(pointer_to<void>(page), 1, PROT_READ);
}

void clear_weak_references(const void* address_in_module) {
  Dl_info unused;
  link_map* module = nullptr;
  if (dladdr1(address_in_module, &unused, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0) return;
  const Imports imports(*module);
  for (const ElfW(Rela) & relocation : imports.relocations) {
    const ElfW(Sym)& symbol = imports.symbols[ELF64_R_SYM(relocation.r_info)];
    const char* name = imports.names + symbol.st_name;
    if (ELF64_ST_BIND(symbol.st_info) != STB_WEAK || symbol.st_shndx != SHN_UNDEF ||
        !mentions_a_routine(name))
      continue;
    void** slot = pointer_to<void*>(module->l_addr + relocation.r_offset);
    const int callers_errno = errno;
    if (is_in_the_preload(*slot) && find_in_scope_of(module_of(address_in_module), name) == nullptr)
      clear_slot(slot);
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
  if (!has_a_library) return nullptr;
  void* first = dlvsym(RTLD_DEFAULT, name, "SHUNT");
  return first != nullptr && is_in_the_preload(first) ? first : nullptr;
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
  shunt::blas::clear_weak_references(__builtin_return_address(0));
}

// The C library tells the caller's scope by its return address, so the last call must be a jump. This file is
// optimised in every build for that.
extern "C" [[gnu::visibility("default")]] void* dlsym(void* handle, const char* name) noexcept {
  if (void* own = shunt::blas::own_routine(handle, name)) return own;
  return shunt::blas::next_dlsym()(handle, name);
}
