// The rules by which work stays or goes, where the cost model alone does not decide.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>

#include "core/base/seconds.hpp"

namespace shunt {

/// How much faster a device with memory of its own must look, to be chosen. Predictions err by about so much.
inline constexpr double margin_for_running = 1.15;
/// The time that a start takes varies more.
inline constexpr double margin_for_stopped = 1.2;
/// A second BLAS on the same cores was measured on an idle machine, and the original on this one as it is
/// now.
inline constexpr double margin_for_host = 3;
/// Until it has been seen to work, a joint form must look clearly better than its fastest device.
inline constexpr double margin_for_untried = 1.15;

/// The CPU is done with less, in floating-point operations, in about the time of one trip to a device.
inline constexpr double least_work_to_plan = 4e5;

/// A wait between tries that doubles with each one, so that tries that fail cost an ever smaller share.
struct BackOff {
  double first;
  int most_doublings;

  [[nodiscard]] double after(int tries) const { return std::ldexp(first, std::min(tries, most_doublings)); }
};

/// Before a way that looks slower gets a call to prove otherwise: the work done without it, over what that
/// call may lose.
inline constexpr BackOff reprobe_of_a_device{8, 4};
inline constexpr BackOff reprobe_of_the_original{20, 30};
/// Only a plan this long gives a call away, and only if that way's model promises at most this share of its
/// time.
inline constexpr Seconds shortest_to_reprobe = 300e-6;
inline constexpr double share_worth_a_reprobe = 0.8;
/// Before a library's call is offered to the planner again: the host's work on such calls, over what the last
/// offer lost. A try is an offer whose result was of no use.
inline constexpr BackOff work_between_offers{30, 4};
/// Calls of a routine up to the next that may move, once one has had to run twice.
inline constexpr BackOff calls_after_a_rerun{1, 10};
/// Seconds before a device that had no memory to start is started again.
inline constexpr BackOff seconds_after_a_failed_start{1, 6};
/// Before a lost device gets a new device process.
inline constexpr BackOff seconds_after_a_loss{2, 10};
inline constexpr double timeouts_after_a_hang = 10;

/// A device process that has had no work for the first gives back the buffers that it kept for reuse. That is
/// less than a program takes to start a driver of its own. After the second, it ends.
inline constexpr Seconds longest_idle_with_buffers = 0.2;
inline constexpr Seconds longest_idle_with_a_driver = 30;

/// The account for one one-off cost: starting a driver, measuring a device, compiling a kernel, or copying an
/// array. It holds what has been missed so far, in the unit of the price. Any thread may use it.
class Amortiser {
 public:
  void add(double missed) { missed_ += missed; }
  [[nodiscard]] double missed() const { return missed_; }
  void reset() { missed_ = 0; }

  // Paying once the missed savings cover the price costs at most twice the best choice in hindsight.
  [[nodiscard]] bool covers(double price) const { return missed_ >= price; }
  bool has_paid_off(double saving, double price) {
    add(saving);
    return covers(price);
  }

 private:
  std::atomic<double> missed_ = 0;
};

/// The price of measuring devices, in work on the host. It is about what a driver takes to start, and a
/// program with less work than that cannot gain from one.
inline constexpr Seconds price_of_measuring = 0.5;
/// The CPU backend seldom beats a program's own BLAS, so finding out may take only a few percent of the time.
inline constexpr Seconds price_of_trying_the_cpu = 3;

/// A call this long may gain most of its time by waiting for the first measurements, and at worst loses a
/// part of it, once for the machine. A program that did not ask for shunt must lose far less.
inline constexpr Seconds shortest_to_await_measurements = 3;
inline constexpr Seconds shortest_to_await_measurements_in_the_preload = 20;
/// A call that would save less is not worth reading the host's load for.
inline constexpr Seconds least_saving_to_ask_for_the_load = 5e-3;
/// The workers of a pool leave no core for the first measurements, which would then be slow and wrong. So
/// each pauses for them, once for the machine.
inline constexpr Seconds longest_pause_of_a_worker = 3;

/// Whether a call that would save `saving` should wait for a warm-up that began `age` ago. One that is
/// overdue is expected to take as long again as it is late.
inline bool worth_waiting(Seconds saving, Seconds price, Seconds age) {
  return saving >= std::max(std::abs(price - age), price / 10);
}

}  // namespace shunt
