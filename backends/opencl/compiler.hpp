#pragma once

#include "backends/opencl/api.hpp"

namespace shunt::opencl {

/// Builds programs for one device; the toolchain of a source::ProgramStore.
class Compiler {
 public:
  using Program = Owned<cl_program>;
  /// See backends/source/job.hpp.
  static const char* const prelude;
  static std::string with_prelude(const std::string& kernels) { return prelude + kernels; }

  Compiler(const shunt_host& host, cl_context context, cl_device_id device);

  [[nodiscard]] const plugin::KernelCache& cache() const { return cache_; }
  [[nodiscard]] Program load(const std::string& binary) const;
  [[nodiscard]] std::pair<Program, std::string> compile(const std::string& source) const;

 private:
  void build(cl_program program) const;

  cl_context context_;
  cl_device_id device_;
  std::string options_;
  plugin::KernelCache cache_;
};

}  // namespace shunt::opencl
