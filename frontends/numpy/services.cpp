#include "frontends/numpy/services.hpp"

#include "frontends/blas/thread_limit.hpp"
#include "frontends/numpy/blas_threads.hpp"
#include "frontends/numpy/blocks.hpp"
#include "frontends/numpy/offload.hpp"
#include "frontends/numpy/tape_offer.hpp"
#include "plugins/own_threads.hpp"
#include "runtime/evaluate/runtime.hpp"
#include "runtime/os/core_use.hpp"
#include "runtime/os/fork_join.hpp"
#include "runtime/os/limits.hpp"
#include "runtime/os/process.hpp"

namespace shunt::numpy {
namespace {

const blas::ThreadLimit* thread_limit = nullptr;

void begin(const void* address, const Allocator& allocator) {
  thread_limit = new blas::ThreadLimit(address);
  take_blocks_from(allocator);
  find_blas_threads(address);
}

int allowed_threads() {
  const int most = thread_limit->now().most;
  return std::min(most > 0 ? most : usable_cores(), ForkJoin::most_threads);
}

void record(const Record& call) {
  Runtime& runtime = Runtime::instance();
  const Device& cpu = runtime.inventory().cpu();
  runtime.recorder().add_call(
      call.name, call.dtype, cpu,
      {call.original_seconds > 0 ? "original" : call.reason, call.seconds, 0, {call.original_seconds, true}});
  if (!timeline::is_on()) return;
  timeline::add(timeline::Lane::program, "the program", call.name, timeline::now() - call.seconds);
  timeline::flush();
}

}  // namespace

extern "C" SHUNT_API const Services shunt_numpy_front_end_3{
    .begin = begin,
    .threads = allowed_threads,
    .cores_left = [](Seconds now) { return process::own<CoreUse>().cores_left(now); },
    .run = [](int threads, int64_t tasks,
              FunctionRef<void(int64_t)> task) { return ForkJoin::instance().run(threads, tasks, task); },
    .run_on_blas_threads = run_on_blas_threads,
    .make_threads =
        [](FunctionRef<void()> work) {
          const MakingOwnThreads making;
          work();
        },
    .record = record,
    .may_have_a_device = may_have_a_device,
    .is_getting_ready =
        [] {
          return Runtime::instance().placer().is_warming_up() ||
                 Runtime::instance().calibrator().is_running();
        },
    .offload = [](const Request& request) { return offload(request, thread_limit->now()); },
    .offer_tape = [](const Tape& tape,
                     const TapeOffer& offer) { return offer_tape(tape, offer, thread_limit->now()); },
    .offer_call = [](const ResidentCall& call,
                     Seconds host_seconds) { return offer_call(call, host_seconds, thread_limit->now()); },
    .download = download,
    .predicts = predicts,
    .predict_call = predict_call,
    .predict_tape = predict_tape,
    .predict_barrier = predict_barrier,
    .has_room_for = has_room_for,
    .take_block =
        [](size_t bytes, bool is_zeroed) {
          return take_block(bytes, is_zeroed, is_zeroed ? allowed_threads() : 1);
        },
    .bytes_of_block = bytes_of_block,
    .give_back_block = give_back_block,
    .free_spare_blocks = free_spare_blocks,
    .fill_with_zeros =
        [](void* memory, size_t bytes) {
          fill_with_zeros(static_cast<std::byte*>(memory), bytes, false, allowed_threads());
        }};

}  // namespace shunt::numpy
