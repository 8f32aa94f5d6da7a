#pragma once

#include <map>
#include <mutex>

#include "core/base/seconds.hpp"
#include "core/kernel/kernel.hpp"

namespace shunt {

/// Writes down the larger kernels that a program runs, without their data, for `shunt tune` to run again. Any
/// thread may use it. The file lasts only as long as that command, so its format is no promise.
class KernelLog {
 public:
  explicit KernelLog(std::string file) : file_(std::move(file)) {}

  void add(const KernelGraph& graph, Seconds seconds);

  /// A graph for each kernel, with those that took longest in all first. Its values have no storage.
  static std::vector<KernelGraph> read(const std::string& file);

 private:
  struct Totals {
    Seconds seconds = 0;
    Seconds written = 0;
  };

  std::string file_;
  std::mutex mutex_;
  std::map<std::string, Totals> totals_;
};

}  // namespace shunt
