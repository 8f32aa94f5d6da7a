#include "frontends/cli/sampler/languages.hpp"

#include <array>

#include "frontends/cli/sampler/elf_file.hpp"

namespace shunt::cli {
namespace {

using Language = Breakdown::Language;

// They come before Python, which any of them may have loaded.
constexpr std::array<std::pair<const char*, Language>, 3> interpreters{
    {{"/libR.so", Language::r},
     {"/liboctinterp", Language::octave},
     {"/libjulia-internal", Language::julia}}};

}  // namespace

// A BLAS brings Fortran's library, and shunt that of C++. So only what the program itself needs tells.
const Languages::Identity& Languages::identity_of(const Mapping& mapping) {
  const auto [place, is_new] = files_.try_emplace({mapping.path, mapping.offset});
  Identity& identity = place->second;
  if (!is_new) return identity;
  const ElfFile file(mapping.path, ElfFile::Symbols::dynamic);
  if (file.address_of("Py_IsInitialized")) {
    identity = {Language::python, mapping.path};
    const std::optional<uint64_t> runtime = file.address_of("_PyRuntime");
    const std::optional<uint64_t> version = file.address_of("Py_Version");
    if (!runtime || !version) return identity;
    identity.python_runtime = *runtime - file.address_at(mapping.offset);
    identity.python_version = *version - file.address_at(mapping.offset);
  } else if (file.mentions("_gfortran_set_args") || file.mentions("for_rtl_init_")) {
    identity.language = Language::fortran;
  } else if (file.mentions("_Z") || file.mentions("__gxx_personality")) {
    identity.language = Language::cpp;
  } else if (file.mentions("__libc_start_main")) {
    identity.language = Language::c;
  }
  return identity;
}

Languages::Identity Languages::identify(const std::string& executable, std::span<const Mapping> mappings) {
  for (const auto& [library, language] : interpreters) {
    for (const Mapping& mapping : mappings) {
      if (mapping.path.find(library) != std::string::npos) return {language, mapping.path};
    }
  }
  Identity found;
  for (const Mapping& mapping : mappings) {
    if (mapping.path != executable && mapping.path.find("/libpython") == std::string::npos) continue;
    Identity identity = identity_of(mapping);
    if (identity.python_runtime != 0) {
      identity.python_runtime += mapping.begin;
      identity.python_version += mapping.begin;
    }
    if (identity.language == Language::python) return identity;
    if (mapping.path == executable) found = identity;
  }
  return found;
}

}  // namespace shunt::cli
