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
// How far a timing predicts. Further out, a fixed delay in it would be multiplied along with the work.
constexpr double reach_of_a_timing = 8;

/// What the runtime knows of one original routine.
struct Record {
  std::unique_ptr<Device> device;
  std::atomic<double> known_up_to_work = 0;
  std::atomic<Seconds> time_away = 0;  ///< in calls that ran elsewhere, since it last ran one
  std::atomic<double> patience = 20;   ///< it gets a call again when `time_away` is this many times that call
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

/// Returns whether the call stayed with the original.
bool run(Record& record, const GemmCall& call, std::optional<Recorder::Run> stays_at_home) {
  const auto dtype = static_cast<DType>(call.dtype);
  const Expression product = expression::gemm(
      call.alpha, borrowed(dtype, call.a, call.m, call.k), borrowed(dtype, call.b, call.k, call.n), call.beta,
      borrowed(dtype, {call.c, call.c_leading, false}, call.m, call.n));
  return Runtime::instance().run_call(
      product.node,
      {*record.device, HostCopy::of_user(call.c, {call.n, call.c_leading}), std::move(stays_at_home)});
}

double work_of(const GemmCall& call) {
  return gemm_work(call.m, call.n, call.k, static_cast<DType>(call.dtype));
}

/// The original's seconds for each unit of work in a corner of the call, which goes to scratch memory.
double time_corner(Record& record, GemmCall corner) {
  const HostCopy scratch =
      HostCopy::allocate(static_cast<size_t>(corner.m * corner.n) * shunt_dtype_bytes(corner.dtype));
  corner.c = scratch.data;
  corner.c_leading = corner.n;
  corner.beta = 0;
  const Stopwatch stopwatch;
  run(record, corner, Recorder::Run{.reason = "corners of a large call, to learn its speed", .calls = 0});
  take_raised_exceptions();
  return stopwatch.elapsed() / work_of(corner);
}

/// Times the original on growing corners of a call, for a small share of its cost. A call that then stays
/// with the original reaches it whole, and gives the same bits as without shunt.
///
/// False unless two corners in a row agree on the rate. A threaded BLAS on a busy machine can wait many times
/// longer for a core than it computes, and a rate from such a timing would take all its work away.
bool sample_speed(Record& record, const GemmCall& call) {
  constexpr double largest_share = 1.0 / 20;
  constexpr double share_for_precision = 1.0 / 50;
  constexpr double most_disagreement = 1.4;
  constexpr Seconds shortest_to_trust = 1e-3;
  constexpr Seconds long_enough_for_full_speed = 10e-3;
  bool trusted = false;
  double pace = 0;
  double work = 0;
  for (int64_t side = 128; !trusted || pace * work < long_enough_for_full_speed; side *= 2) {
    GemmCall corner = call;
    corner.m = std::min(call.m, side);
    corner.n = std::min(call.n, side);
    corner.k = std::min(call.k, side);
    const double share = work_of(corner) / work_of(call);
    if (share > (trusted ? share_for_precision : largest_share)) break;
    double next = time_corner(record, corner);
    // The first run of a size also touches more of the library's buffers.
    if (share < largest_share / 8) next = std::min(next, time_corner(record, corner));
    work = work_of(corner);
    const bool agrees = std::max(pace, next) < most_disagreement * std::min(pace, next);
    trusted = trusted || (agrees && next * work >= shortest_to_trust);
    pace = trusted ? std::min(pace, next) : next;
  }
  if (trusted) record.device->observe(gemm_operation, static_cast<DType>(call.dtype), work, pace * work);
  return trusted;
}

Seconds expected_time(const Record& record, const GemmCall& call) {
  const std::shared_ptr<const DeviceProfile> profile = record.device->profile();
  const RateCurve* curve = profile->curve_for(gemm_operation.name, static_cast<DType>(call.dtype));
  return curve == nullptr ? HUGE_VAL : curve->predict(work_of(call));
}

std::optional<Recorder::Run> reason_to_stay(Record& record, const GemmCall& call) {
  if (work_of(call) > record.known_up_to_work && !sample_speed(record, call)) return {{"to learn its speed"}};
  // An estimate that is too slow would otherwise never be corrected. The share that this costs keeps halving.
  if (record.time_away < record.patience * expected_time(record, call)) return std::nullopt;
  record.patience = 2 * record.patience;
  return {{"to check its speed again"}};
}

bool gemm(Original& original, const GemmCall& call) {
  const CallerState state;
  try {
    Record& record = record_of(original);
    if (!Runtime::instance().options()->force.empty()) {
      run(record, call, std::nullopt);
      return true;
    }
    const std::optional<Recorder::Run> reason = reason_to_stay(record, call);
    const Stopwatch stopwatch;
    const bool stayed = run(record, call, reason);
    record.time_away = stayed ? 0 : record.time_away + stopwatch.elapsed();
    if (work_of(call) > record.known_up_to_work) record.known_up_to_work = reach_of_a_timing * work_of(call);
    if (expected_time(record, call) < shortest_call_to_plan) {
      original.fewest_to_plan = std::max(original.fewest_to_plan.load(), multiplications(call) + 1);
    }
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
