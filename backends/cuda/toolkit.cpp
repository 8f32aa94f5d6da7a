#include "backends/cuda/toolkit.hpp"

#include <glob.h>

#include <array>
#include <mutex>
#include <optional>

namespace shunt::cuda {
namespace {

namespace fs = std::filesystem;

struct Component {
  std::string_view name;
  std::array<int, 2> versions;  ///< in CUDA 12 and 13
  /// The loader would not find these beside it. NVRTC even opens its own by a bare name.
  std::vector<std::string> needs;
};

const std::array<Component, 8>& components() {
  static const auto* const all = new std::array<Component, 8>{{{"cublas", {12, 13}, {"cublasLt"}},
                                                               {"nvrtc", {12, 13}, {"nvrtc-builtins"}},
                                                               {"cusolver", {11, 12}, {"cublas", "cusparse"}},
                                                               {"cufft", {11, 12}, {"nvJitLink"}},
                                                               {"cusparse", {12, 12}, {"nvJitLink"}},
                                                               {"cublasLt", {12, 13}},
                                                               {"nvJitLink", {12, 13}},
                                                               {"nvrtc-builtins", {12, 13}}}};
  return *all;
}
std::span<const Component> used_directly() { return std::span(components()).first(5); }

const Component& component_named(std::string_view name) {
  return *std::ranges::find(components(), name, &Component::name);
}

std::vector<std::string> matches_of(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

/// As a pattern that matches only itself.
std::string literal(const std::string& path) {
  std::string pattern;
  for (const char letter : path)
    pattern += std::strchr("*?[\\", letter) != nullptr ? std::string{'\\', letter} : std::string{letter};
  return pattern;
}

struct Toolkit {
  int major;
  std::string folders;  ///< a pattern, or empty for where the loader looks

  [[nodiscard]] std::string file_of(const Component& component) const {
    return "lib" + std::string(component.name) + ".so." +
           std::to_string(component.versions.at(major == 12 ? 0 : 1));
  }

  /// Empty if it has none.
  [[nodiscard]] std::string path_of(const Component& component) const {
    const std::string file = file_of(component);
    if (!folders.empty()) {
      const std::vector<std::string> found =
          matches_of(folders + "/" + file + (component.name == "nvrtc-builtins" ? ".*" : ""));
      return found.empty() ? "" : found.front();
    }
    const auto exists = [](const std::string& path) { return std::ifstream(path).good(); };
    return std::ranges::any_of(plugin::library_candidates(file), exists) ? file : "";
  }

  /// 0 if nothing could run with it.
  [[nodiscard]] int64_t completeness() const {
    const auto has = [&](const Component& component) { return !path_of(component).empty(); };
    return std::ranges::any_of(used_directly().first(2), has) ? std::ranges::count_if(used_directly(), has)
                                                              : 0;
  }
};

/// In the order in which equally complete ones are preferred.
std::vector<Toolkit> candidates() {
  std::vector<Toolkit> all;
  const auto add = [&](const std::string& folders) { all.insert(all.end(), {{13, folders}, {12, folders}}); };
  // Those of CUDA 12 have a folder each.
  const auto add_wheels = [&](const std::string& packages) {
    all.insert(all.end(), {{13, packages + "/nvidia/cu13/lib"}, {12, packages + "/nvidia/*[!3]/lib"}});
  };
  const auto folder_in = [](const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr && value[0] == '/' ? std::optional(literal(value)) : std::nullopt;
  };
  // An environment's own come first. Its PyTorch or CuPy would otherwise be bound to another version's.
  // In a wheel, this plugin is shunt/lib/shunt/plugins/NAME.
  if (Dl_info self; dladdr(reinterpret_cast<void*>(&toolkit_lines), &self) != 0)
    add_wheels(literal((fs::path(self.dli_fname) / "../../../../..").lexically_normal()));
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const auto prefix = folder_in(variable)) {
      add_wheels(*prefix + "/lib/python3*/site-packages");
      add(*prefix + "/lib");
    }
  }
  add("");
  if (const auto home = folder_in("CUDA_HOME")) {
    for (const char* folder : {"/lib64", "/lib"}) add(*home + folder);
  }
  for (const char* folder : {SHUNT_CUDA_LIBRARY_DIR, "/usr/local/cuda/lib64"}) add(folder);
  for (const std::string& folder : matches_of("/usr/local/cuda-*/lib64")) add(literal(folder));
  return all;
}

std::optional<Toolkit> best_up_to(int major) {
  std::optional<Toolkit> best;
  int64_t most = 0;
  for (const Toolkit& each : candidates()) {
    if (const int64_t count = each.major <= major ? each.completeness() : 0; count > most) {
      best = each;
      most = count;
    }
    if (most == std::ssize(used_directly())) break;
  }
  return best;
}

std::string advice_for(int major) {
  const std::string version = std::to_string(major);
  return "Run `pip install 'shunt[cu" + version + "]'`, or install the CUDA " + version +
         " toolkit and set CUDA_HOME.";
}

struct Choice {
  std::mutex mutex;
  std::optional<Toolkit> toolkit;
};

Choice& choice() {
  static auto* const instance = new Choice;
  return *instance;
}

plugin::Library open_from(const Toolkit& toolkit, const Component& component) {
  for (const std::string& name : component.needs) {
    if (!toolkit.folders.empty() && !toolkit.path_of(component_named(name)).empty())
      open_from(toolkit, component_named(name));
  }
  const std::string path = toolkit.path_of(component);
  if (!path.empty()) return {path, SHUNT_BAD_KERNEL, advice_for(toolkit.major)};
  throw plugin::Failure(SHUNT_BAD_KERNEL,
                        toolkit.file_of(component) + " not found. " + advice_for(toolkit.major));
}

}  // namespace

void choose_toolkit(int driver_version, int capability) {
  constexpr int oldest_card_of_13 = 75;
  if (driver_version < 12000) {
    throw plugin::Failure(SHUNT_FAILED,
                          "the NVIDIA driver is too old for CUDA 12. Install version 525 or later.");
  }
  const int major = driver_version >= 13000 && capability >= oldest_card_of_13 ? 13 : 12;
  const std::lock_guard lock(choice().mutex);
  choice().toolkit = best_up_to(major);
  if (choice().toolkit) return;
  std::string cause = "neither cuBLAS nor NVRTC was found. ";
  if (best_up_to(13)) {
    cause = driver_version < 13000 ? "only CUDA 13 was found, which needs driver 580 or later. "
                                   : "only CUDA 13 was found, which does not support this card. ";
  }
  throw plugin::Failure(SHUNT_FAILED, cause + advice_for(major));
}

plugin::Library open_toolkit_library(const std::string& name) {
  std::unique_lock lock(choice().mutex);
  if (!choice().toolkit) choice().toolkit = best_up_to(13);
  const Toolkit toolkit = choice().toolkit.value_or(Toolkit{13});
  lock.unlock();
  return open_from(toolkit, component_named(name));
}

std::string toolkit_lines() {
  std::string text;
  for (const int major : {12, 13}) {
    const std::optional<Toolkit> best = best_up_to(major);
    for (const Component& component : used_directly()) {
      if (!best || best->major != major) continue;
      const std::string path = best->path_of(component);
      const std::string file = best->file_of(component);
      text += plugin::library_line(file, {path.substr(0, path.size() - std::min(path.size(), file.size()))});
    }
  }
  return text;
}

}  // namespace shunt::cuda
