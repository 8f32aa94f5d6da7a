#pragma once

#include <shunt/plugin_kit.hpp>

namespace shunt::cuda {

/// Where the toolkit's libraries may lie if the system does not find them: in CUDA_HOME, where they were at
/// build time, or where NVIDIA's installer puts them.
inline std::vector<std::string> toolkit_folders() {
  std::vector<std::string> folders{SHUNT_CUDA_LIBRARY_DIR "/", "/usr/local/cuda/lib64/"};
  if (const char* home = std::getenv("CUDA_HOME"); home != nullptr && home[0] == '/')
    folders.insert(folders.begin(), std::string(home) + "/lib64/");
  return folders;
}

/// The name is such as "cublas".
inline std::string toolkit_file(const std::string& name, const std::string& version = SHUNT_CUDA_MAJOR) {
  return "lib" + name + ".so." + version;
}

inline plugin::Library open_toolkit_library(const std::string& file) {
  const std::string advice =
      "Install the CUDA " SHUNT_CUDA_MAJOR " toolkit, or add its folder to LD_LIBRARY_PATH.";
  try {
    return {file, SHUNT_BAD_KERNEL, advice};
  } catch (const plugin::Failure&) {
    for (const std::string& folder : toolkit_folders()) {
      if (std::ifstream(folder + file)) return {folder + file, SHUNT_BAD_KERNEL, advice};
    }
    throw;
  }
}

}  // namespace shunt::cuda
