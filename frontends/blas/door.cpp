#include <fmt/core.h>

#include <cfenv>
#include <cmath>

#include "core/expressions.hpp"
#include "core/operations.hpp"
#include "core/text.hpp"
#include "frontends/blas/original.hpp"
#include "runtime/process.hpp"
#include "runtime/runtime.hpp"

namespace shunt::blas {
namespace {

// Planning takes some microseconds, which must not show.
constexpr Seconds shortest_call_to_plan = 200e-6;
// From about this long, a routine's rate no longer grows with the size.
constexpr Seconds long_enough_to_judge = 10e-3;

/// What the runtime knows of one original routine.
struct Record {
  std::unique_ptr<Device> device;
  std::atomic<double> known_up_to_work = 0;  ///< its timings predict calls up to this size
};

Record& record_of(Original& original) {
  if (void* existing = original.record) return *static_cast<Record*>(existing);
  auto made = std::make_unique<Record>();
  made->device = make_original_device(original);
  void* existing = nullptr;
  if (!original.record.compare_exchange_strong(existing, made.get())) return *static_cast<Record*>(existing);
  return *made.release();
}

/// The caller sees the exception flags that its own routine raised, and none of the planner's.
class CallerState {
 public:
  CallerState() { std::feholdexcept(&environment_); }
  CallerState(const CallerState&) = delete;
  CallerState& operator=(const CallerState&) = delete;
  ~CallerState() {
    std::fesetenv(&environment_);
    std::feraiseexcept(take_raised_exceptions());
  }

 private:
  std::fenv_t environment_{};
};

// Each call borrows anew: the program may have written to the same address since the last one.
Expression borrowed(DType dtype, const GemmCall::Input& matrix, int64_t rows, int64_t columns) {
  if (matrix.transposed) std::swap(rows, columns);
  const Expression stored = expression::data(
      dtype, {rows, columns}, Storage::on_host(HostCopy::of_user(matrix.data, {columns, matrix.leading})));
  return matrix.transposed ? expression::matrix_transpose(stored) : stored;
}

void run(Record& record, const GemmCall& call, std::optional<Recorder::Run> stays_at_home) {
  const auto dtype = static_cast<DType>(call.dtype);
  const Expression product = expression::gemm(
      call.alpha, borrowed(dtype, call.a, call.m, call.k), borrowed(dtype, call.b, call.k, call.n), call.beta,
      borrowed(dtype, {call.c, call.c_leading, false}, call.m, call.n));
  Runtime::instance().run_call(
      product.node,
      {*record.device, HostCopy::of_user(call.c, {call.n, call.c_leading}), std::move(stays_at_home)});
}

double work_of(const GemmCall& call) {
  return gemm_work(call.m, call.n, call.k, static_cast<DType>(call.dtype));
}

/// Times the original on growing corners of a call, for a small share of its cost. They go to scratch memory,
/// so that a call which then stays with the original reaches it whole, and gives the same bits as without
/// shunt. False if the call is too small for that.
bool sample_speed(Record& record, const GemmCall& call) {
  constexpr double largest_share = 1.0 / 50;
  bool sampled = false;
  for (int64_t side = 256;; side *= 2) {
    GemmCall corner = call;
    corner.m = std::min(call.m, side);
    corner.n = corner.c_leading = std::min(call.n, side);
    corner.k = std::min(call.k, side);
    corner.beta = 0;
    if (work_of(corner) > largest_share * work_of(call)) break;
    const HostCopy scratch =
        HostCopy::allocate(static_cast<size_t>(corner.m * corner.n) * shunt_dtype_bytes(call.dtype));
    corner.c = scratch.data;
    Seconds fastest = long_enough_to_judge;
    // The first run also wakes the library's threads and touches its buffers.
    for (int repeat = 0; repeat < 2; ++repeat) {
      const Stopwatch stopwatch;
      run(record, corner,
          Recorder::Run{.reason = "a corner of a large call, to learn its speed", .calls = 0});
      fastest = std::min(fastest, stopwatch.elapsed());
    }
    sampled = true;
    if (fastest >= long_enough_to_judge / 8) break;
  }
  take_raised_exceptions();
  return sampled;
}

void learn_from_timings(Original& original, Record& record, const GemmCall& call) {
  const std::shared_ptr<const DeviceProfile> profile = record.device->profile();
  const RateCurve* curve = profile->curve_for(gemm_operation.name, static_cast<DType>(call.dtype));
  if (curve == nullptr) return;
  const RateCurve::Point& largest = curve->points().back();
  const double reach =
      largest.seconds >= long_enough_to_judge ? HUGE_VAL : 8 * std::max(largest.work, work_of(call));
  record.known_up_to_work = std::max(record.known_up_to_work.load(), reach);
  if (curve->predict(work_of(call)) < shortest_call_to_plan) {
    original.fewest_to_plan = std::max(original.fewest_to_plan.load(), call.multiplications() + 1);
  }
}

bool gemm(Original& original, const GemmCall& call) {
  const CallerState state;
  try {
    Record& record = record_of(original);
    const bool can_plan = !Runtime::instance().options()->force.empty() ||
                          work_of(call) <= record.known_up_to_work || sample_speed(record, call);
    run(record, call, can_plan ? std::nullopt : std::optional(Recorder::Run{.reason = "to learn its speed"}));
    learn_from_timings(original, record, call);
    return true;
  } catch (const std::exception& failure) {
    // The executor itself finishes whatever has begun to write the output.
    log_line(LogLevel::info, fmt::format("a call was left to the original: {}", failure.what()));
    return false;
  }
}

bool open(const Ledger* ledger, uint64_t nanoseconds_spent) {
  static const bool works = [&] {
    const CallerState state;
    try {
      Runtime& runtime = Runtime::instance();
      runtime.add_ledger(ledger);
      runtime.survey().add_work(static_cast<Seconds>(nanoseconds_spent) * 1e-9);
      return true;
    } catch (const std::exception& failure) {
      log_line(LogLevel::warning,
               fmt::format("{}. The program goes on unaccelerated.", without_full_stop(failure.what())));
      return false;
    }
  }();
  return works;
}

}  // namespace

extern "C" SHUNT_API const Door shunt_blas_door_1{open, gemm, process::begin_exit};

}  // namespace shunt::blas
