// Gets shunt into a Python: one that is starting, or one that is running and has just loaded the preload.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string_view>

#include "core/settings/layers.hpp"
#include "frontends/blas/preload/aliases.hpp"
#include "frontends/blas/preload/counts.hpp"
#include "frontends/blas/preload/imports.hpp"
#include "frontends/blas/preload/modules.hpp"
#include "frontends/blas/preload/runtime_loader.hpp"

// NOLINTBEGIN(readability-identifier-naming): these are Python's, and null in any other program
extern "C" [[gnu::weak, gnu::visibility("default")]] int Py_IsInitialized();
extern "C" [[gnu::weak, gnu::visibility("default")]] const unsigned long Py_Version;  // since 3.11
// NOLINTEND(readability-identifier-naming)

/// For the report.
extern "C" [[gnu::visibility("default")]] void shunt_note_omission(const char* sentence) {
  using namespace shunt;
  blas::read_environment();
  if (blas::report_counters != nullptr) {
    blas::report_counters->row_for(
        ReportCounters::make_key(ReportCounters::Kind::omission, "", "", "", "", sentence));
  }
}

/// Binds the modules that were loaded before the preload as if it had come first, and counts every call.
extern "C" [[gnu::visibility("default")]] void shunt_attach() {
  using namespace shunt::blas;
  read_environment();
  start_counting();
  share_counters_with_the_runtime();
  for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next)
    note_library(*module);
  for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next) {
    redirect_aliases(*module);
    const Imports imports(*module);
    for (const std::span relocations : {imports.of_data, imports.of_calls}) {
      for (const ElfW(Rela) & relocation : relocations) {
        const ElfW(Sym)& symbol = imports.symbols[ELF64_R_SYM(relocation.r_info)];
        const char* name = imports.names + symbol.st_name;
        if (symbol.st_shndx != SHN_UNDEF || ELF64_ST_BIND(symbol.st_info) == STB_WEAK ||
            !mentions_a_routine(name))
          continue;
        if (void* own = exported_entry(name))
          write_slot(pointer_to<void*>(module->l_addr + relocation.r_offset), own);
      }
    }
  }
  dlerror();
}

namespace shunt::blas {
namespace {

bool ignores_its_path(std::span<char*> words) {
  for (size_t index = 1; index < words.size() && words[index][0] == '-' && words[index][1] != '-'; ++index) {
    // What follows one of these is its value.
    const std::string_view word = words[index];
    const size_t last = word.find_first_of("cmWX");
    if (word.substr(0, last).find_first_of("EIS") != std::string_view::npos) return true;
    if (last == std::string_view::npos) continue;
    if (word[last] == 'c' || word[last] == 'm') break;
    if (last + 1 == word.size()) ++index;
  }
  return false;
}

// Python imports the `sitecustomize` of this folder, which puts the variable back as it was. Doing this in
// each process also reaches one that a script has started with a PYTHONPATH of its own.
[[gnu::constructor]] void put_startup_on_pythons_path(int count, char** words) {
  if (Py_IsInitialized == nullptr || Py_IsInitialized() != 0 ||
      (disabled_layers() & python_layers) == python_layers)
    return;
  if (&Py_Version == nullptr) {
    return shunt_note_omission(
        "A Python before 3.11 is not known to work, so only its BLAS and LAPACK calls were intercepted.");
  }
  if (ignores_its_path({words, static_cast<size_t>(count)})) {
    return shunt_note_omission(
        "A Python ran with -E, -I or -S, so only its BLAS and LAPACK calls were intercepted.");
  }
  char folder[PATH_MAX + 32];
  if (realpath(module_of(static_cast<void*>(&report_counters)).path, folder) == nullptr) return;
  std::memcpy(std::strrchr(folder, '/'), "/shunt/startup", sizeof "/shunt/startup");
  const char* before = std::getenv("PYTHONPATH");
  if (before == nullptr) before = "";
  if (std::string_view(before).starts_with(folder) || access(folder, R_OK) != 0) return;
  char* joined = nullptr;
  if (asprintf(&joined, "%s%s%s", folder, before[0] != '\0' ? ":" : "", before) < 0) return;
  setenv("PYTHONPATH", joined, 1);
  std::free(joined);
}

}  // namespace
}  // namespace shunt::blas
