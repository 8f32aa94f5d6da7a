#include "frontends/mpi/lifetime.hpp"

#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <shunt/error.hpp>
#include <string>
#include <thread>

namespace shunt::mpi {
namespace {

std::atomic<bool> is_a_forked_child = false;
std::atomic<Seconds> grace_at_exit = 0;  // 0 for no limit

void end_the_job_after(Seconds grace) {
  std::fflush(nullptr);
  std::thread([grace] {
    std::this_thread::sleep_for(std::chrono::duration<Seconds>(grace));
    if (grace_at_exit == 0) return;
    std::fputs("shunt: a rank that was silent has not reached its exit either, so the job is ended.\n",
               stderr);
    _exit(1);
  }).detach();
}

// MPI_Finalize waits for all ranks. One that exits with a failure leaves it out, so that mpirun ends the job.
void end_mpi(int exit_status, void* /*unused*/) {
  if (exit_status != 0 || why_mpi_is_unusable() != nullptr) return;
  // Even with a very short timeout, MPI needs some time to end.
  constexpr Seconds least_grace = 5;
  if (grace_at_exit > 0) end_the_job_after(std::max<Seconds>(grace_at_exit, least_grace));
  MPI_Finalize();
  grace_at_exit = 0;
}

}  // namespace

void start_mpi() {
  static std::once_flag once;
  if (const char* why = why_mpi_is_unusable()) throw Error(why);
  std::call_once(once, [] {
    pthread_atfork(nullptr, nullptr, [] { is_a_forked_child = true; });
    int has_started = 0;
    MPI_Initialized(&has_started);
    if (has_started != 0) return;
    int granted = 0;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted));
    on_exit(end_mpi, nullptr);
  });
}

const char* why_mpi_is_unusable() {
  if (is_a_forked_child) return "a forked child cannot use MPI";
  int has_ended = 0;
  MPI_Finalized(&has_ended);
  return has_ended != 0 ? "MPI_Finalize has been called" : nullptr;
}

void note_a_silent_rank(Seconds timeout) { grace_at_exit = timeout; }

void note_ranks_that_answer(int count) {
  int all = 0;
  check(MPI_Comm_size(MPI_COMM_WORLD, &all));
  if (count == all) grace_at_exit = 0;
}

void check(int status) {
  if (status == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING]{};
  int length = 0;
  MPI_Error_string(status, text, &length);
  throw Error(std::string("MPI reports ") + text);
}

}  // namespace shunt::mpi
