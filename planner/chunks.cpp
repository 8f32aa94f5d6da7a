#include "planner/chunks.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shunt {
namespace {

// The first part rests on a prediction alone. With this much, a worker may be four times slower than that.
constexpr double first_part = 0.4;
// A call that is known to be short has little to lose by a wrong prediction, and a third part would cost it
// several percent.
constexpr Seconds short_call = 50e-3;
constexpr double first_part_of_a_short_call = 0.85;
// A device's pipeline fills and drains in each part, so there are few.
constexpr double later_part = 0.85;
// Of a worker's whole share. Smaller parts would cost more to start than they could correct.
constexpr double last_part = 0.3;
// Of the time so far. The workers' last parts leave small remainders, which would otherwise be shared out
// again and again.
constexpr double smallest_chunk = 0.03;

}  // namespace

Chunks::Chunks(int64_t extent, int64_t unit, std::span<const double> fractions, Seconds expected,
               Shares shares)
    : extent_(extent), unit_(unit), units_(extent / unit) {
  const bool is_fixed = shares == Shares::fixed;
  const bool is_short = shares == Shares::measured && expected < short_call;
  const double at_first = is_fixed ? 1 : is_short ? first_part_of_a_short_call : first_part;
  workers_.reserve(fractions.size());
  for (const double fraction : fractions) {
    const double share = fraction * static_cast<double>(units_);
    const int64_t later_workers = std::ssize(fractions) - std::ssize(workers_) - 1;
    const int64_t most = units_ - taken_ - later_workers;
    const int64_t units =
        is_fixed && later_workers == 0 ? most : std::clamp<int64_t>(std::llround(share * at_first), 1, most);
    workers_.push_back({share / expected, fraction, take(units), units});
  }
}

std::optional<Chunks::Range> Chunks::take(int64_t units) {
  if (units == 0) return std::nullopt;
  const int64_t begin = std::exchange(taken_, taken_ + units) * unit_;
  return Range{begin, taken_ == units_ ? extent_ : taken_ * unit_};
}

double Chunks::fair_share_of(size_t worker, Seconds now) const {
  auto left = static_cast<double>(units_ - taken_);
  double speeds = workers_[worker].speed;
  for (const Worker& other : workers_) {
    if (&other == &workers_[worker] || !other.is_active) continue;
    const Seconds busy = now - other.since;
    const auto claimed = static_cast<double>(other.claimed);
    // One that is late is no faster than if it ended now.
    const double speed = other.speed * busy > claimed ? claimed / busy : other.speed;
    left += claimed - (speed * busy);
    speeds += speed;
  }
  return left * workers_[worker].speed / speeds;
}

std::optional<Chunks::Range> Chunks::next(size_t index, Seconds now) {
  Worker& worker = workers_[index];
  if (worker.first) return std::exchange(worker.first, std::nullopt);
  if (now > worker.since) worker.speed = static_cast<double>(worker.claimed) / (now - worker.since);
  int64_t units = units_ - taken_;
  if (std::ranges::count(workers_, true, &Worker::is_active) > 1) {
    const double fair = fair_share_of(index, now);
    const bool is_last = fair <= last_part * worker.fraction * static_cast<double>(units_);
    const double part = is_last ? fair : std::max(fair * later_part, std::min(fair, 1.0));
    const double least_units = smallest_chunk * now * worker.speed;
    if (static_cast<double>(units) > part + least_units) units = part < least_units ? 0 : std::llround(part);
  }
  worker.claimed = units;
  worker.since = now;
  worker.is_active = units > 0;
  return take(units);
}

}  // namespace shunt
