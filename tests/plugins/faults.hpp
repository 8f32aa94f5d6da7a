// What a test and the faulty plugin share.
#pragma once

#include <atomic>

namespace shunt::test {

enum class Fault {
  none,
  failure,         ///< of that call and all later ones, until the device is opened anew
  hang,            ///< that call does not return until it is woken, and then does its work
  silence,         ///< from that call on, no event is done until it is woken
  out_of_memory,   ///< in that call alone
  no_more_memory,  ///< in that call and all later ones
  crash,           ///< that call raises SIGSEGV
  exit,            ///< that call exits with status 3
  kill,            ///< its process gets SIGKILL in that call
};

struct Faults {
  /// The fault comes in the n-th call from now, counting from 1.
  void arm(Fault kind, int n) {
    calls = 0;
    has_struck = false;
    calls_after_failure = 0;
    at = n;
    fault = kind;
  }
  void wake() { fault = Fault::none; }

  std::atomic<Fault> fault = Fault::none;
  std::atomic<int> at = 0;

  std::atomic<int> calls = 0;
  std::atomic<bool> has_struck = false;
  std::atomic<int> calls_after_failure = 0;  ///< or after a hang
  std::atomic<int> live_handles = 0;         ///< devices, buffers, pinned memory, queues and events
};

}  // namespace shunt::test

/// For dlsym.
extern "C" __attribute__((visibility("default"))) shunt::test::Faults* faults_of_the_plugin();
