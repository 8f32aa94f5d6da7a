#include "frontends/blas/preload/aliases.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "frontends/blas/preload/fixed_entries.hpp"
#include "frontends/blas/preload/imports.hpp"
#include "frontends/blas/preload/modules.hpp"

namespace shunt::blas {
namespace {

/// Reading every import would add some milliseconds to the start of any large program.
constinit std::atomic<bool> is_any_alias_defined = false;

enum class Prefix {
  none,
  cblas,
  inside_mkl,  ///< by which its LAPACKE calls its Fortran routines
};

struct Spelling {
  Prefix prefix;
  TypedRoutine routine;
  std::string_view suffix;

  [[nodiscard]] bool is_wide() const { return suffix.find("64") != std::string_view::npos; }
};

// Every import of every module comes here, and nearly all leave at their first letter.
std::optional<Spelling> spelling_of(const char* text) {
  if (std::strchr("sdczSDCZm", text[0]) == nullptr) return std::nullopt;
  std::string_view name = text;
  const auto strip = [&](std::string_view start) {
    const bool has_it = name.starts_with(start);
    if (has_it) name.remove_prefix(start.size());
    return has_it;
  };
  Prefix prefix = Prefix::none;
  if (strip("cblas_") || strip("CBLAS_")) {
    prefix = Prefix::cblas;
  } else if (strip("mkl_lapack__")) {
    prefix = Prefix::inside_mkl;
  }
  for (const std::string_view suffix : {"_64_", "64_", "_64", "_", ""}) {
    if (!name.ends_with(suffix)) continue;
    name.remove_suffix(suffix.size());
    const std::optional<TypedRoutine> routine = typed_routine_named(name);
    return routine ? std::optional(Spelling{prefix, *routine, suffix}) : std::nullopt;
  }
  return std::nullopt;
}

/// Whether the library has the same function under the name that every BLAS or CBLAS gives it.
bool is_the_standard_routine(void* function, const Spelling& spelling) {
  const bool is_cblas = spelling.prefix == Prefix::cblas;
  char name[64];
  std::snprintf(name, sizeof name, "%s%c%s%s%s", is_cblas ? "cblas_" : "", "sdcz"[spelling.routine.type],
                routines[spelling.routine.row].name, spelling.is_wide() ? "_64" : "", is_cblas ? "" : "_");
  return find_from(module_of(function), name) == function;
}

/// The function that the loader has put in the slot, or will at the first call. Null if that is in doubt.
void* function_for(void* const* slot, const Module& importer, const char* name) {
  void* global = plain_dlsym()(RTLD_DEFAULT, name);
  void* local = find_from(importer, name);
  // Which of the two comes first depends on how the module was opened.
  if (global != nullptr && local != nullptr && global != local) return nullptr;
  void* function = global != nullptr ? global : local;
  const bool is_still_unbound = module_of(*slot).index == importer.index;
  return *slot == function || is_still_unbound ? function : nullptr;
}

[[gnu::noinline]] void redirect(void** slot, const link_map& module, const ElfW(Sym) & symbol,
                                const char* name, const Spelling& spelling) {
  if (exported_entry(name) != nullptr) return;  // the loader sees to it
  // MKL's call to itself may be bound to libmkl_rt, which only hands it back.
  void* function = symbol.st_shndx != SHN_UNDEF ? pointer_to<void>(module.l_addr + symbol.st_value)
                                                : function_for(slot, module_of(module.l_ld), name);
  if (function == nullptr || !is_the_standard_routine(function, spelling)) return;
  const Integers integers = spelling.is_wide() ? Integers::wide : Integers::as_the_library_has_them;
  if (void* entry = fixed_entry_for(spelling.routine, spelling.prefix == Prefix::cblas, integers, function))
    write_slot(slot, entry);
}

}  // namespace

void note_library(const link_map& module) {
  const Imports imports(module);
  if (imports.may_define("DGEMM") || imports.may_define("cblas_dgemm_64")) is_any_alias_defined = true;
}

void redirect_aliases(const link_map& module) {
  if (!is_any_alias_defined) return;
  const Imports imports(module);
  for (const std::span relocations : {imports.of_data, imports.of_calls}) {
    for (const ElfW(Rela) & relocation : relocations) {
      const ElfW(Sym)& symbol = imports.symbols[ELF64_R_SYM(relocation.r_info)];
      const char* name = imports.names + symbol.st_name;
      const std::optional<Spelling> spelling = spelling_of(name);
      if (!spelling) continue;
      // A library's other calls to itself come from a routine that has been intercepted already.
      if (symbol.st_shndx != SHN_UNDEF && spelling->prefix != Prefix::inside_mkl) continue;
      const int callers_errno = errno;
      redirect(pointer_to<void*>(module.l_addr + relocation.r_offset), module, symbol, name, *spelling);
      dlerror();
      errno = callers_errno;
    }
  }
}

// The original is the trampoline and not its target, so calls follow a program that switches libraries.
void* entry_for_trampoline(void* handle, const char* name) {
  if (handle == RTLD_DEFAULT || handle == RTLD_NEXT) return nullptr;
  const std::optional<Spelling> spelling = spelling_of(name);
  if (!spelling) return nullptr;
  // libblastrampoline itself looks in libraries that depend on it, and must recognise what it finds there.
  const void* mark = plain_dlsym()(handle, "lbt_get_config");
  if (mark == nullptr || link_map_of(mark) != handle) return nullptr;
  void* function = plain_dlsym()(handle, name);
  if (function == nullptr) return nullptr;
  return fixed_entry_for(spelling->routine, spelling->prefix == Prefix::cblas,
                         spelling->is_wide() ? Integers::wide : Integers::narrow, function);
}

}  // namespace shunt::blas
