#pragma once

#include <array>
#include <csignal>
#include <vector>

namespace shunt {

/// While it lives, new threads are born deaf to the program's signals, so that those still reach its own.
class SignalsBlocked {
 public:
  SignalsBlocked();
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked();

 private:
  sigset_t before_{};
};

/// Drivers that embed LLVM take over SIGINT, SIGFPE and others as they start. This gives back every handler
/// that was replaced from a library loaded during its life.
class HandlersKept {
 public:
  HandlersKept();
  HandlersKept(const HandlersKept&) = delete;
  HandlersKept& operator=(const HandlersKept&) = delete;
  ~HandlersKept();

 private:
  static constexpr int standard_signals = 32;
  std::array<struct sigaction, standard_signals> before_{};
  std::vector<size_t> libraries_before_;
};

}  // namespace shunt
