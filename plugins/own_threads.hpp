// The threads that shunt makes in a program. They take none of its signals, run on all the cores of its job,
// and have a name by which they can be told from its own.
#pragma once

#include <sched.h>

#include <array>

#include "plugins/signals.hpp"

namespace shunt {

/// The CPUs of the whole process. A program may have pinned the calling thread to one, as OpenMP does.
const cpu_set_t& cpus_of_the_job();

/// While it lives, each thread that this one makes is one of shunt's. So are those that they make in turn.
class MakingOwnThreads {
 public:
  MakingOwnThreads();
  MakingOwnThreads(const MakingOwnThreads&) = delete;
  MakingOwnThreads& operator=(const MakingOwnThreads&) = delete;
  ~MakingOwnThreads();

 private:
  SignalsBlocked blocked_;
  std::array<char, 16> name_{};
  cpu_set_t cpus_{};
};

/// Gives this thread, and those that it makes, a table of descriptors that the program can neither see nor
/// close. It has at most standard error. False if the system refuses.
bool take_private_descriptors();

/// From now on such a table has none of the program's files, unless the user has asked for a running log. A
/// copy of a pipe would keep its reader from seeing that the program has closed it.
void leave_standard_error_to_the_program();
bool holds_no_standard_error();
void put_a_placeholder_for_standard_error();

/// Whether the program's threads have all ended, as after `pthread_exit` in `main`.
bool only_own_threads_are_left();

}  // namespace shunt
