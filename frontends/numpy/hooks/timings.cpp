#include "frontends/numpy/hooks/timings.hpp"

#include <algorithm>
#include <cmath>

#include "planner/policy.hpp"

namespace shunt::numpy {
namespace {

constexpr const char* no_faster = "threads were no faster";
constexpr const char* probing = "to check its speed again";

// The first calls start threads, import code and touch new memory.
constexpr int calls_to_judge = 3;
constexpr Seconds most_loss_before_judging = 20e-3;
// The work between two probes, over what one may lose.
constexpr BackOff reprobe{40, 5};
// Threads that have been idle are slow at first, so a probe of them takes several short calls.
constexpr Seconds length_of_a_probe = 1e-3;

// For the arrays to move to the caches of whoever now has the short calls.
constexpr Seconds time_to_settle = 1e-3;
constexpr Seconds time_to_judge_short_calls = 8e-3;
constexpr Seconds pause_to_probe = 4e-3;
constexpr BackOff pause_after_a_loss{10e-3, 8};
constexpr double least_share_to_gain = 0.03;
// By how much one short call may be slower on threads, for the sake of those after it.
constexpr Seconds most_loss_of_a_short_call = 30e-6;

Seconds blend(Seconds known, Seconds sample, double weight) {
  constexpr double most_growth = 4;
  return known == 0 ? sample : known + (weight * (std::min(sample, most_growth * known) - known));
}

}  // namespace

bool Timings::Kind::favours_threads(double size) const {
  const Seconds allowance = original * size < longest_short_call ? most_loss_of_a_short_call / size : 0;
  const bool has_lost_much = (own - original) * size > most_loss_before_judging && own > 2 * original;
  return original == 0 || (own_calls < calls_to_judge && !has_lost_much) || own < original + allowance;
}

void Timings::Kind::learn_own(Seconds sample, bool was_favoured) {
  const bool is_early = own_calls < calls_to_judge || !was_favoured;
  own_calls = std::min(own_calls + 1, calls_to_judge);
  own = is_early && sample < own ? sample : blend(own, sample, 0.125);
}

void Timings::Pace::add(Seconds original, Seconds now) {
  work += began > 0 ? original : 0;
  if (began == 0) began = now;
  elapsed = now - began;
}

// If short calls are a small part of the program, its pace says little about them.
bool Timings::Pace::is_slower_than(const Pace& other) const {
  return other.work > other.elapsed / 4 && other.work > time_to_settle / 2 &&
         elapsed * other.work > other.elapsed * work;
}

void Timings::ShortCalls::add(Seconds original, Seconds taken, Seconds now, bool is_near_threads) {
  if (now < end_of_pause && now > end_of_pause - pause_to_probe + time_to_settle)
    pace_in_pause.add(original, now);
  if (now < end_of_pause + time_to_settle) return;
  pace.add(original, now);
  if (!is_near_threads) return;
  gain += original - taken;
  spent += taken;
  if (spent < time_to_judge_short_calls) return;
  const bool has_lost = gain < least_share_to_gain * spent || pace.is_slower_than(pace_in_pause);
  if (!has_lost) losses_in_a_row = 0, since_probe += spent;
  if (has_lost) {
    end_of_pause = now + pause_after_a_loss.after(losses_in_a_row++);
    reason_for_pause = no_faster;
  } else if (since_probe > (has_a_new_kind ? 0 : reprobe.after(probes) * pause_to_probe)) {
    end_of_pause = now + pause_to_probe;
    reason_for_pause = probing;
    since_probe = 0;
    probes += has_a_new_kind ? 0 : 1;
  }
  has_a_new_kind = false;
  gain = spent = 0;
  pace = pace_in_pause = {};
}

void Timings::wait_for_new_blas_threads(Seconds now) {
  constexpr Seconds time_of_spinning = 0.1;
  short_calls_.end_of_pause = now + time_of_spinning;
  short_calls_.reason_for_pause = "NumPy had only just been imported";
}

Timings::Kind& Timings::kind_of(const Call& call) {
  Kind& kind = kinds_[call.key % kinds_.size()];
  if (kind.key != call.key) kind = {call.key};
  return kind;
}

Seconds Timings::original_time(const Call& call) const {
  const Kind& kind = kinds_[call.key % kinds_.size()];
  return kind.key == call.key ? kind.original * call.size : 0;
}

// The original's first calls may have taken ten times as long as its later ones would.
Seconds Timings::time_to_claim(const Call& call, int threads, Seconds taken) const {
  const bool is_settled = kinds_[call.key % kinds_.size()].original_calls >= calls_to_judge;
  return is_settled ? original_time(call) : std::min(original_time(call), threads * taken);
}

Seconds Timings::expected_time(const Call& call) const {
  const Seconds known = original_time(call);
  return known > 0 ? known : call.guess * call.size;
}

Seconds Timings::host_time(const Call& call, int threads) const {
  const Kind& kind = kinds_[call.key % kinds_.size()];
  if (kind.key != call.key || kind.own == 0) return expected_time(call) / threads;
  return call.size * (kind.original > 0 ? std::min(kind.own, kind.original) : kind.own);
}

const char* Timings::reason_to_stay(const Call& call, int threads) {
  Kind& kind = kind_of(call);
  const Seconds original = expected_time(call);
  const bool is_short = original < longest_short_call;
  if (is_short ? kind.original_calls < calls_to_judge : kind.original == 0 && original < 2 * call.grain)
    return "to learn its speed";
  if (original < call.grain * (is_short ? 1 : 2)) return "too small to gain elsewhere";
  if (is_short && call.began < short_calls_.end_of_pause) return short_calls_.reason_for_pause;
  if (kind.calls_left_in_probe > 0) return --kind.calls_left_in_probe, nullptr;

  const bool is_favoured = kind.favours_threads(call.size);
  if (is_favoured && (is_short || kind.own_calls < calls_to_judge)) return nullptr;
  const Seconds own = call.size * kind.own;
  const int calls = is_favoured ? 1 : static_cast<int>(std::clamp(length_of_a_probe / original, 1.0, 16.0));
  // Threads that take as long as the original was guessed to may be waiting for cores, as they do beside the
  // spinning threads of a BLAS.
  const int hoped_gain = own > original / 2 ? std::min(threads, 2) : threads;
  const Seconds loss =
      kind.original == 0 ? own * (hoped_gain - 1) : std::max(std::abs(own - original), original / 4);
  if (kind.since_probe <= reprobe.after(kind.probes) * calls * loss) return is_favoured ? nullptr : no_faster;
  kind.since_probe = 0;
  ++kind.probes;
  kind.calls_left_in_probe = calls - 1;
  return is_favoured ? probing : nullptr;
}

void Timings::learn(const Call& call, Way way, Seconds original_began, Seconds now) {
  Kind& kind = kind_of(call);
  const Seconds original = kind.original * call.size;
  const bool is_short = original > 0 && original < longest_short_call;
  const bool favoured_threads = kind.favours_threads(call.size);
  const bool follows_threads = call.began - end_of_last_on_threads_ < time_to_settle;
  if (is_short) short_calls_.add(original, now - call.began, now, way == Way::threads || follows_threads);
  if (is_short && way == Way::threads && kind.own_calls == 0) short_calls_.has_a_new_kind = true;
  if (way == Way::threads) {
    end_of_last_on_threads_ = now;
  } else if (const Seconds sample = (now - original_began) / call.size; sample < kind.original) {
    kind.original = blend(kind.original, sample, kind.original_calls < calls_to_judge ? 1 : 0.5);
  } else if (!is_short || !follows_threads) {
    kind.original = blend(kind.original, sample, 0.25);
  }
  if (way != Way::threads) kind.original_calls = std::min(kind.original_calls + 1, calls_to_judge);
  if (way != Way::original) kind.learn_own((now - call.began) / call.size, favoured_threads);
  kind.since_probe += now - call.began;
  if (kind.favours_threads(call.size) != favoured_threads) kind.probes = 0;
}

void Timings::learn_unraced(const Call& call, Seconds now) {
  kind_of(call).learn_own((now - call.began) / call.size, false);
}

}  // namespace shunt::numpy
