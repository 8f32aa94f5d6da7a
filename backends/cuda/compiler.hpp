#pragma once

#include <string>

namespace shunt::cuda {

/// See backends/source/job.hpp.
std::string with_prelude(const std::string& kernels);

/// NVRTC, set up for one compute capability. It needs no driver.
class Compiler {
 public:
  /// `capability` is 90 for 9.0.
  explicit Compiler(int capability);

  [[nodiscard]] std::string version() const { return version_; }
  [[nodiscard]] std::string options() const { return architecture_option_ + " " + no_contraction; }

  /// Machine code, or PTX for the driver to finish if the card is newer than NVRTC.
  [[nodiscard]] std::string compile(const std::string& source) const;

 private:
  static constexpr const char* no_contraction = "--fmad=false";

  std::string version_;
  std::string architecture_option_;
  bool knows_card_ = false;
};

}  // namespace shunt::cuda
