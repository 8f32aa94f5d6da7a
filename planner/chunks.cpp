#include "planner/chunks.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shunt {
namespace {

// The first part rests on a prediction alone. With this much, a member may be four times slower than that.
constexpr double first_part = 0.4;
// A call that is known to be short has little to lose by a wrong prediction, and a third part would cost it
// several percent.
constexpr Seconds short_call = 50e-3;
constexpr double first_part_of_a_short_call = 0.85;
// A device's pipeline fills and drains in each part, so there are few.
constexpr double later_part = 0.85;
// Of a member's whole share. Smaller parts would cost more to start than they could correct.
constexpr double last_part = 0.3;
// Of the time so far. The members' last parts leave small remainders, which would otherwise be shared out
// again and again.
constexpr double smallest_chunk = 0.03;

}  // namespace

Chunks::Chunks(int64_t extent, int64_t unit, std::span<const double> fractions, Seconds expected,
               Shares shares)
    : extent_(extent), unit_(unit), units_(extent / unit) {
  const bool is_fixed = shares == Shares::fixed;
  const bool is_short = shares == Shares::measured && expected < short_call;
  const double at_first = is_fixed ? 1 : is_short ? first_part_of_a_short_call : first_part;
  members_.reserve(fractions.size());
  for (const double fraction : fractions) {
    const double share = fraction * static_cast<double>(units_);
    const int64_t later_members = std::ssize(fractions) - std::ssize(members_) - 1;
    const int64_t most = units_ - taken_ - later_members;
    const int64_t units =
        is_fixed && later_members == 0 ? most : std::clamp<int64_t>(std::llround(share * at_first), 1, most);
    members_.push_back({share / expected, fraction, take(units), units});
  }
}

std::optional<Chunks::Range> Chunks::take(int64_t units) {
  if (units == 0) return std::nullopt;
  const int64_t begin = std::exchange(taken_, taken_ + units) * unit_;
  return Range{begin, taken_ == units_ ? extent_ : taken_ * unit_};
}

double Chunks::fair_share_of(size_t member, Seconds now) const {
  auto left = static_cast<double>(units_ - taken_);
  double speeds = members_[member].speed;
  for (const Member& other : members_) {
    if (&other == &members_[member] || !other.is_active) continue;
    const Seconds busy = now - other.since;
    const auto claimed = static_cast<double>(other.claimed);
    // One that is late is no faster than if it ended now.
    const double speed = other.speed * busy > claimed ? claimed / busy : other.speed;
    left += claimed - (speed * busy);
    speeds += speed;
  }
  return left * members_[member].speed / speeds;
}

std::optional<Chunks::Range> Chunks::next(size_t index, Seconds now) {
  Member& member = members_[index];
  if (member.first) return std::exchange(member.first, std::nullopt);
  if (now > member.since) member.speed = static_cast<double>(member.claimed) / (now - member.since);
  int64_t units = units_ - taken_;
  if (std::ranges::count(members_, true, &Member::is_active) > 1) {
    const double fair = fair_share_of(index, now);
    const bool is_last = fair <= last_part * member.fraction * static_cast<double>(units_);
    const double part = is_last ? fair : std::max(fair * later_part, std::min(fair, 1.0));
    const double least_units = smallest_chunk * now * member.speed;
    if (static_cast<double>(units) > part + least_units) units = part < least_units ? 0 : std::llround(part);
  }
  member.claimed = units;
  member.since = now;
  member.is_active = units > 0;
  return take(units);
}

}  // namespace shunt
