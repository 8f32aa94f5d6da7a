#include "backends/cuda/compiler.hpp"

#include <nvrtc.h>

#include <array>

#include "backends/cuda/toolkit.hpp"

namespace shunt::cuda {
namespace {

struct Nvrtc {
  plugin::Library library = open_toolkit_library("nvrtc");
  SHUNT_IMPORT(library, nvrtcVersion);
  SHUNT_IMPORT(library, nvrtcGetErrorString);
  SHUNT_IMPORT(library, nvrtcGetNumSupportedArchs);
  SHUNT_IMPORT(library, nvrtcGetSupportedArchs);
  SHUNT_IMPORT(library, nvrtcCreateProgram);
  SHUNT_IMPORT(library, nvrtcDestroyProgram);
  SHUNT_IMPORT(library, nvrtcCompileProgram);
  SHUNT_IMPORT(library, nvrtcGetProgramLogSize);
  SHUNT_IMPORT(library, nvrtcGetProgramLog);
  SHUNT_IMPORT(library, nvrtcGetCUBINSize);
  SHUNT_IMPORT(library, nvrtcGetCUBIN);
  SHUNT_IMPORT(library, nvrtcGetPTXSize);
  SHUNT_IMPORT(library, nvrtcGetPTX);
};

const Nvrtc& nvrtc() {
  static const auto* const instance = new Nvrtc;
  return *instance;
}

void check(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return;
  throw plugin::Failure(SHUNT_BAD_KERNEL, std::string("NVRTC: ") + nvrtc().nvrtcGetErrorString(result));
}

std::string fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                  nvrtcResult (*get_bytes)(nvrtcProgram, char*)) {
  size_t bytes = 0;
  check(get_size(program, &bytes));
  std::string text(bytes, '\0');
  check(get_bytes(program, text.data()));
  return text;
}

}  // namespace

Compiler::Compiler(int capability) {
  int major = 0;
  int minor = 0;
  check(nvrtc().nvrtcVersion(&major, &minor));
  version_ = "NVRTC " + std::to_string(major) + "." + std::to_string(minor);

  int count = 0;
  check(nvrtc().nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(static_cast<size_t>(count));
  check(nvrtc().nvrtcGetSupportedArchs(known.data()));
  std::erase_if(known, [&](int architecture) { return architecture > capability; });
  if (known.empty()) {
    throw plugin::Failure(SHUNT_BAD_KERNEL, version_ + " no longer compiles for sm_" +
                                                std::to_string(capability) + ". Install CUDA 12.");
  }
  const int nearest = std::ranges::max(known);
  knows_card_ = nearest == capability;
  architecture_option_ =
      (knows_card_ ? "--gpu-architecture=sm_" : "--gpu-architecture=compute_") + std::to_string(nearest);
}

std::string Compiler::compile(const std::string& source) const {
  const Nvrtc& api = nvrtc();
  nvrtcProgram program = nullptr;
  check(api.nvrtcCreateProgram(&program, source.c_str(), "fused.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(&program,
                                                                               api.nvrtcDestroyProgram);
  const std::array options{architecture_option_.c_str(), no_contraction};
  if (api.nvrtcCompileProgram(program, options.size(), options.data()) != NVRTC_SUCCESS) {
    throw plugin::Failure(SHUNT_BAD_KERNEL,
                          "NVRTC: " + fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog));
  }
  return knows_card_ ? fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
                     : fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX);
}

}  // namespace shunt::cuda
