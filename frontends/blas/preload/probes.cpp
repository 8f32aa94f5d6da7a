// A program that asks whether it has a routine must not hear yes for the preload's sake, since there would
// be no library to make the call. It can ask in three ways:
//
// - The static linker, which drops a BLAS whose symbols another library has. The preload's routines have a
//   version that is not the default, which only the loader binds to. See SHUNT_EXPORT.
// - dlsym, which does not see those either. The one below adds the routines that some library has.
// - A weak reference, which the loader binds like any other. Those with no library are cleared below.
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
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

/// A loaded module's references to the symbols of others.
class Imports {
 public:
  Imports() = default;
  explicit Imports(const dl_phdr_info& module) : base_(module.dlpi_addr) {
    for (const ElfW(Phdr) & segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
      const uintptr_t begin = base_ + segment.p_vaddr;
      if (segment.p_type == PT_DYNAMIC) read(pointer_to<const ElfW(Dyn)>(begin));
      if (segment.p_type != PT_GNU_RELRO) continue;
      first_sealed_page_ = page_of(begin);
      end_of_sealed_pages_ = page_of(begin + segment.p_memsz);
    }
  }

  /// The first weak reference from `index` on that may be to a routine and is not null. Null if there is
  /// none.
  const char* next_weak_routine(size_t& index) const {
    // The relative ones come first, and are nearly all of a large library's.
    for (index = std::max(index, relative_count_); index < count_; ++index) {
      const ElfW(Sym)& symbol = symbols_[ELF64_R_SYM(relocations_[index].r_info)];
      const bool is_weak = ELF64_ST_BIND(symbol.st_info) == STB_WEAK && symbol.st_shndx == SHN_UNDEF;
      if (is_weak && mentions_a_routine(names_ + symbol.st_name) && *slot(index) != nullptr)
        return names_ + symbol.st_name;
    }
    return nullptr;
  }

  [[nodiscard]] void** slot(size_t index) const {
    return pointer_to<void*>(base_ + relocations_[index].r_offset);
  }

  void clear(size_t index) const {
    const uintptr_t page = page_of(reinterpret_cast<uintptr_t>(slot(index)));
    if (mprotect(pointer_to<void>(page), 1, PROT_READ | PROT_WRITE) != 0) return;
    *slot(index) = nullptr;
    if (page >= first_sealed_page_ && page < end_of_sealed_pages_)
      mprotect(pointer_to<void>(page), 1, PROT_READ);
  }

 private:
  template <class T>
  static T* pointer_to(uintptr_t address) {
    return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): ELF has addresses as numbers
  }
  static uintptr_t page_of(uintptr_t address) { return address - (address % getpagesize()); }

  void read(const ElfW(Dyn) * entry) {
    for (; entry->d_tag != DT_NULL; ++entry) {
      // The loader has added the base, unless the table is read-only.
      const uintptr_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < base_ ? base_ : 0);
      if (entry->d_tag == DT_RELA) relocations_ = pointer_to<const ElfW(Rela)>(address);
      if (entry->d_tag == DT_SYMTAB) symbols_ = pointer_to<const ElfW(Sym)>(address);
      if (entry->d_tag == DT_STRTAB) names_ = pointer_to<const char>(address);
      if (entry->d_tag == DT_RELASZ) count_ = entry->d_un.d_val / sizeof(ElfW(Rela));
      if (entry->d_tag == DT_RELACOUNT) relative_count_ = entry->d_un.d_val;
    }
  }

  uintptr_t base_ = 0;
  const ElfW(Rela) * relocations_ = nullptr;
  const ElfW(Sym) * symbols_ = nullptr;
  const char* names_ = nullptr;
  size_t count_ = 0;
  size_t relative_count_ = 0;
  uintptr_t first_sealed_page_ = 0;
  uintptr_t end_of_sealed_pages_ = 0;
};

/// Of the modules from some index on, the first with a weak reference to a routine.
struct Suspect {
  int first_index;
  int index = 0;  ///< or the number of modules, if there is none
  bool is_found = false;
  unsigned long long unloads = 0;
  Imports imports;
};

Suspect next_suspect(int first_index) {
  const auto visit = [](dl_phdr_info* module, size_t /*size*/, void* context) {
    Suspect& suspect = *static_cast<Suspect*>(context);
    suspect.unloads = module->dlpi_subs;
    if (size_t first = 0; suspect.index >= suspect.first_index) {
      suspect.imports = Imports(*module);
      suspect.is_found = suspect.imports.next_weak_routine(first) != nullptr;
    }
    suspect.index += suspect.is_found ? 0 : 1;
    return suspect.is_found ? 1 : 0;
  };
  Suspect suspect{first_index};
  dl_iterate_phdr(visit, &suspect);
  return suspect;
}

std::atomic<bool> has_started;
std::atomic_flag is_clearing;

// A library that is opened later is seen to when something is first looked up, which is before any of it but
// its constructors can run.
void clear_weak_references() {
  static int modules_seen = 0;
  static unsigned long long unloads_seen = 0;
  if (!has_started || is_clearing.test_and_set()) return;
  const int callers_errno = errno;
  for (bool goes_on = true; goes_on;) {
    const Suspect suspect = next_suspect(modules_seen);
    if (const auto unloaded = suspect.unloads - unloads_seen; unloaded > 0) {  // the later ones have moved up
      modules_seen -= static_cast<int>(std::min<unsigned long long>(unloaded, modules_seen));
      unloads_seen = suspect.unloads;
      continue;
    }
    goes_on = suspect.is_found;
    modules_seen = suspect.index + (suspect.is_found ? 1 : 0);
    const char* name = nullptr;
    for (size_t i = 0; suspect.is_found && (name = suspect.imports.next_weak_routine(i)) != nullptr; ++i) {
      if (is_in_the_preload(*suspect.imports.slot(i)) &&
          find_in_scope_of(find_module(0, suspect.index), name) == nullptr)
        suspect.imports.clear(i);
    }
  }
  errno = callers_errno;
  is_clearing.clear();
}

[[gnu::constructor]] void clear_weak_references_at_start() {
  has_started = true;
  clear_weak_references();
  dlerror();
}

bool is_the_whole_program(void* handle) {
  return handle == RTLD_DEFAULT || (handle != RTLD_NEXT && handle == _r_debug.r_map);
}

/// Null unless the lookup would reach the preload first, and some library has the routine.
[[gnu::noinline]] void* own_routine(void* handle, const char* name) {
  clear_weak_references();
  if (!is_the_whole_program(handle) || !mentions_a_routine(name)) return nullptr;
  if (plain_dlsym()(RTLD_NEXT, name) == nullptr && find_in_any_module(name) == nullptr) return nullptr;
  void* first = dlvsym(RTLD_DEFAULT, name, "SHUNT");
  return first != nullptr && is_in_the_preload(first) ? first : nullptr;
}

}  // namespace
}  // namespace shunt::blas

// The C library tells the caller's scope by its return address, so the last call must be a jump. This file is
// optimised in every build for that.
extern "C" [[gnu::visibility("default")]] void* dlsym(void* handle, const char* name) noexcept {
  if (void* own = shunt::blas::own_routine(handle, name)) return own;
  return shunt::blas::plain_dlsym()(handle, name);
}
