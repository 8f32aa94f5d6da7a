#pragma once

#include <map>
#include <span>

#include "frontends/cli/sampler/proc.hpp"
#include "runtime/report/breakdown.hpp"

namespace shunt::cli {

/// Tells what a process is written in by the files that it has loaded. It reads each of them once.
class Languages {
 public:
  struct Identity {
    Breakdown::Language language = Breakdown::Language::unknown;
    std::string interpreter;  ///< its file, if there is one
    /// In the process's memory, if it is a Python that exports both.
    uint64_t python_runtime = 0;
    uint64_t python_version = 0;
  };
  Identity identify(const std::string& executable, std::span<const Mapping> mappings);

 private:
  /// Its addresses count from the mapping's start.
  const Identity& identity_of(const Mapping& mapping);

  std::map<std::pair<std::string, uint64_t>, Identity> files_;
};

}  // namespace shunt::cli
