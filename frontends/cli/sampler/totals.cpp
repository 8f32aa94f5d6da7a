#include "frontends/cli/sampler/totals.hpp"

#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <system_error>

#include "frontends/cli/sampler/elf_file.hpp"

namespace shunt::cli {
namespace {

using Role = Breakdown::Role;

bool has_part(std::string_view text, std::initializer_list<const char*> parts) {
  return std::ranges::any_of(parts, [&](const char* part) { return text.find(part) != text.npos; });
}

/// A Python package, or shunt, is one library however many files it has.
Breakdown::Library library_in(const std::string& path, const Totals& totals) {
  if (path.empty() || path.starts_with("/memfd:")) return {"(generated code)", Role::program};
  const std::string file = path.substr(path.rfind('/') + 1);
  // Wheels put a hash into the names of the libraries that they bring.
  const std::string stem = file.substr(0, file.find_first_of(".-"));
  if (file.starts_with("libshunt") || has_part(path, {"/shunt/startup/", "/shunt/plugins/"}))
    return {"shunt", Role::shunt};
  if (totals.programs.contains(path))
    return {file.starts_with("lib") ? file.substr(0, file.find(".so")) : file, Role::program};
  if (file.starts_with("lib") && has_part(stem, {"blas", "lapack", "libmkl", "libblis"}))
    return {stem, Role::blas};
  if (stem == "libgomp" || stem == "libomp" || stem == "libiomp5") return {stem, Role::openmp};
  if (path.starts_with('[') ||
      has_part(path, {"/libc.so", "/libm.so", "/libstdc++", "/libgcc_s", "/ld-linux", "/libtbb"}))
    return {stem, Role::runtime};
  constexpr std::string_view packages = "-packages/";
  if (const size_t at = path.rfind(packages); at != std::string::npos) {
    const size_t begin = at + packages.size();
    const std::string package = path.substr(begin, path.find_first_of("/.", begin) - begin);
    return {package, package == "numpy" ? Role::numpy : Role::other};
  }
  return {stem.empty() ? file : stem, Role::other};
}

/// Without the types of its result, its parameters and its templates, which can fill a screen.
std::string readable(std::string_view symbol) {
  // A compiler's copies of a function have endings such as ".isra.0".
  std::string plain(symbol.substr(0, symbol.find('.', 1)));
  if (!plain.starts_with("_Z")) return plain;
  const std::unique_ptr<char, void (*)(void*)> whole(
      abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr), std::free);
  // The demangler gives up on very long names.
  if (!whole) return plain.size() > 40 ? plain.substr(0, 40) + "..." : plain;
  std::string name;
  int depth = 0;
  for (const char c : std::string_view(whole.get())) {
    if (depth == 0 && name.ends_with("operator")) return name;
    if (c == '<' || c == '(' || c == '{') ++depth;
    if (depth == 0) name += c;
    if ((c == '>' || c == ')' || c == '}') && depth > 0) --depth;
    if (name.ends_with(" const")) name.resize(name.size() - std::string_view(" const").size());
    if (name.ends_with("::::")) name.resize(name.size() - 2);
  }
  name.erase(0, name.rfind(' ') + 1);
  name.erase(0, name.find_first_not_of(':'));
  return name.empty() ? plain : name;
}

std::string obstacle_for(int refusal) {
  return fmt::format(
      "Libraries and functions were not sampled, since perf_event_open failed: {}. It needs "
      "kernel.perf_event_paranoid at 2 or less, and in Docker --cap-add PERFMON.",
      std::generic_category().message(refusal));
}

}  // namespace

Breakdown breakdown_of(const Totals& totals) {
  std::map<std::pair<std::string, Role>, std::map<std::string, Seconds>> libraries;
  for (const auto& [path, places] : totals.code) {
    const Breakdown::Library library = library_in(path, totals);
    const ElfFile file(path, ElfFile::Symbols::all);
    std::map<std::string_view, Seconds> symbols;
    for (const auto& [offset, seconds] : places)
      symbols[file.function_at(file.address_at(offset))] += seconds;
    for (const auto& [symbol, seconds] : symbols)
      libraries[{library.name, library.role}][readable(symbol)] += seconds;
  }
  Breakdown breakdown{.libraries = {{"(the kernel)", Role::kernel, totals.in_the_kernel},
                                    {"(waiting)", Role::waiting, totals.waiting},
                                    {"(running, not sampled)", Role::unsampled, totals.unsampled}},
                      .import_seconds = totals.importing};
  for (const auto& [key, functions] : libraries) {
    Breakdown::Library& library = breakdown.libraries.emplace_back(Breakdown::Library{key.first, key.second});
    for (const auto& [name, seconds] : functions) {
      library.functions.push_back({name, seconds});
      library.seconds += seconds;
    }
    std::ranges::sort(library.functions, std::greater<>{}, &Breakdown::Function::seconds);
  }
  std::erase_if(breakdown.libraries, [](const Breakdown::Library& library) { return library.seconds <= 0; });
  std::ranges::sort(breakdown.libraries, std::greater<>{}, &Breakdown::Library::seconds);
  for (const auto& [key, seconds] : totals.lines) breakdown.lines.push_back({key.first, key.second, seconds});
  std::ranges::sort(breakdown.lines, std::greater<>{}, &Breakdown::Line::seconds);
  const auto longest =
      std::ranges::max_element(totals.languages, {}, [](const auto& each) { return each.second; });
  if (longest != totals.languages.end()) breakdown.language = longest->first;
  if (totals.refusal != 0 && totals.unsampled > 0.1 * breakdown.seconds())
    breakdown.obstacle = obstacle_for(totals.refusal);
  return breakdown;
}

}  // namespace shunt::cli
