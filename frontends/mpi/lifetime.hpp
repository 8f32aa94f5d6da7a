#pragma once

#include "core/base/seconds.hpp"

/// The state of the MPI library in this process.
namespace shunt::mpi {

/// Unless the program has done so. Throws an Error if MPI is unusable.
void start_mpi();
/// After `start_mpi`. Null if it is usable.
const char* why_mpi_is_unusable();

/// From then on, exit waits no longer than this for the other ranks, until all of them have answered again.
void note_a_silent_rank(Seconds timeout);
void note_ranks_that_answer(int count);

/// Throws an Error with MPI's words for a status other than success.
void check(int status);

}  // namespace shunt::mpi
