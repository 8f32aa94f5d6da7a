#pragma once

#include <shunt/plugin_kit.hpp>

namespace shunt::cuda {

/// Opens a library of the toolkit, such as "cublas": where the system finds it, else where it was at build
/// time.
inline plugin::Library open_toolkit_library(const std::string& name,
                                            const std::string& version = SHUNT_CUDA_MAJOR) {
  const std::string file = "lib" + name + ".so." + version;
  const std::string advice =
      "Install the CUDA " SHUNT_CUDA_MAJOR " toolkit, or add its folder to LD_LIBRARY_PATH.";
  try {
    return {file, SHUNT_BAD_KERNEL, advice};
  } catch (const plugin::Failure&) {
    const std::string built_with = SHUNT_CUDA_LIBRARY_DIR "/" + file;
    if (!std::ifstream(built_with)) throw;
    return {built_with, SHUNT_BAD_KERNEL, advice};
  }
}

}  // namespace shunt::cuda
