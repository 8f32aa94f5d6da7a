#pragma once

#include <shunt/kernel.h>

#include <string>

namespace shunt::cuda {

std::string source_of(const shunt_kernel& kernel);

/// NVRTC, set up for one compute capability. It needs no driver.
class Compiler {
 public:
  /// `capability` is 90 for 9.0.
  explicit Compiler(int capability);

  [[nodiscard]] std::string version() const { return version_; }
  [[nodiscard]] std::string options() const { return architecture_option_; }

  /// Machine code, or PTX for the driver to finish if the card is newer than NVRTC.
  [[nodiscard]] std::string compile(const std::string& source) const;

 private:
  std::string version_;
  std::string architecture_option_;
  bool knows_card_ = false;
};

}  // namespace shunt::cuda
