#pragma once

#include <mutex>
#include <shunt/plugin.hpp>
#include <unordered_map>

#include "backends/source/job.hpp"

namespace shunt::source {

/// A device's compiled programs: in memory, else in shunt's disk cache, else from the compiler.
///
/// `Toolchain` has a type `Program` and these members:
///   static std::string with_prelude(const std::string& kernels);
///   const plugin::KernelCache& cache();
///   Program load(const std::string& binary);                             throws Failure if it is refused
///   std::pair<Program, std::string> compile(const std::string& source);  the program and its binary
template <class Toolchain>
class ProgramStore {
 public:
  using Program = Toolchain::Program;

  struct Found {
    Program* program;  ///< null if it is not ready; else it lasts as long as the store
    shunt_readiness readiness;
  };

  explicit ProgramStore(Toolchain& toolchain) : toolchain_(toolchain) {}

  /// The kernel has a generator.
  Found find(const shunt_kernel& kernel, bool may_compile) {
    return find(*generator_for(kernel), kernel, may_compile);
  }

  Found find(const Generator& generator, const shunt_kernel& kernel, bool may_compile) {
    const std::string key = generator.key_of(kernel);
    {
      const std::lock_guard lock(mutex_);
      if (const auto it = programs_.find(key); it != programs_.end()) return {&it->second, SHUNT_READY};
    }
    // Nothing is locked here, so a long compilation holds up no other kernel.
    const std::string source = Toolchain::with_prelude(generator.source_of(kernel));
    if (std::optional<Program> cached = load_cached(source))
      return {keep(key, std::move(*cached)), SHUNT_READY};
    if (!may_compile) return {nullptr, SHUNT_NOT_READY};
    auto [program, binary] = toolchain_.compile(source);
    if (!binary.empty()) toolchain_.cache().store(source, binary);
    return {keep(key, std::move(program)), SHUNT_JUST_COMPILED};
  }

 private:
  std::optional<Program> load_cached(const std::string& source) {
    const std::optional<std::string> binary = toolchain_.cache().load(source);
    if (!binary) return std::nullopt;
    try {
      return toolchain_.load(*binary);
    } catch (const plugin::Failure&) {
      return std::nullopt;  // compiling again replaces the entry
    }
  }

  Program* keep(const std::string& key, Program&& program) {
    const std::lock_guard lock(mutex_);
    return &programs_.try_emplace(key, std::move(program)).first->second;
  }

  Toolchain& toolchain_;
  std::mutex mutex_;
  std::unordered_map<std::string, Program> programs_;
};

}  // namespace shunt::source
