// Runs a plugin's code where it can crash or hang without taking the command with it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/base/seconds.hpp"

namespace shunt::cli {

/// Its fields hold no tab and no line break.
using Message = std::vector<std::string>;

/// The child's end.
class Outbox {
 public:
  explicit Outbox(int descriptor) : descriptor_(descriptor) {}

  void send(const Message& message) const;
  /// The child is ended if it is then silent for longer, which may be infinite.
  void allow(Seconds seconds) const;

 private:
  int descriptor_;
};

/// How a child ended before its work did.
struct Mishap {
  bool is_a_hang;
  std::string what;
};

/// Runs `work` in a forked child, whose standard output goes to standard error. This process must have no
/// other thread, and must not have loaded a plugin.
std::optional<Mishap> run_watched(const std::function<void(const Outbox&)>& work, Seconds timeout,
                                  const std::function<void(const Message&)>& receive);

}  // namespace shunt::cli
