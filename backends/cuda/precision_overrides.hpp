#pragma once

#include <atomic>
#include <cstdlib>
#include <cstring>

/// NVIDIA's libraries obey variables that lower their precision. The program may have set those for CUDA work
/// of its own, so they stay as they are, and shunt's calls go round them.
namespace shunt::cuda {

/// A library may have read it before it was unset, so once it has been seen it counts for good.
class Override {
 public:
  explicit constexpr Override(const char* variable) : variable_(variable) {}

  bool is_on() {
    const char* value = std::getenv(variable_);
    if (value != nullptr && std::strcmp(value, "0") != 0) was_seen_ = true;
    return was_seen_;
  }

 private:
  const char* variable_;
  std::atomic<bool> was_seen_ = false;
};

inline bool is_precision_overridden(bool of_float64) {
  static constinit Override tf32("NVIDIA_TF32_OVERRIDE");
  static constinit Override float32_emulation("CUBLAS_EMULATE_SINGLE_PRECISION");
  static constinit Override float64_emulation("CUBLAS_EMULATE_DOUBLE_PRECISION");
  return of_float64 ? float64_emulation.is_on() : tf32.is_on() || float32_emulation.is_on();
}

}  // namespace shunt::cuda
