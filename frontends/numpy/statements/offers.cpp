#include "frontends/numpy/statements/offers.hpp"

#include <cfenv>
#include <cfloat>
#include <utility>

#include "frontends/numpy/hooks/trial.hpp"
#include "frontends/numpy/statements/counted_loops.hpp"
#include "frontends/numpy/statements/device_balance.hpp"
#include "frontends/numpy/statements/host/host_times.hpp"
#include "frontends/numpy/statements/lines.hpp"

namespace shunt::numpy {
namespace {

// It takes about so long to put a statement into a graph, and the host must need more for a device to gain.
constexpr Seconds time_to_lower = 5e-6;
// A graph that has not been seen before must be fused and planned too.
constexpr Seconds time_to_lower_and_plan = 15e-6;
constexpr Seconds shortest_tape_to_offer = 300e-6;
// A shorter one would not wait for a device that is getting ready.
constexpr Seconds shortest_tape_to_wait = 50e-3;
// Less pays for no device's start.
constexpr Seconds least_work_ahead = 0.2;

struct History {
  HostTimes host_times;
  DeviceBalance balance;
  TapeOffer terms;
  Seconds work = 0;
  Seconds work_at_barrier = 0;
  Seconds work_at_offer = 0;
  Seconds ahead_at_offer = 0;
  bool has_offered = false;
  bool awaits_a_device = false;
  bool was_taken = false;  ///< the latest tape
};
History& history = *new History;

// A loop's tapes may begin and end anywhere, so they are known by their heaviest statement.
uint64_t key_of(const Tape& tape) {
  const Statement& heaviest = *std::ranges::max_element(tape.statements, {}, &Statement::estimate);
  Work work;
  work.tell_apart_by(heaviest.users_site.code);
  work.tell_apart_by(static_cast<uint64_t>(heaviest.users_site.offset));
  work.size = heaviest.estimate * 1e9;
  return work.key();
}

// A device rounds to nearest, and keeps the smallest numbers.
bool has_default_arithmetic() {
  volatile double smallest = DBL_MIN;
  return std::fegetround() == FE_TONEAREST && smallest / 2 > 0;
}

// A loop may break off, or call something that takes its arrays from the device. So what it has done without
// that limits what it is trusted to do. Half of the rest may be gone before a device is ready.
Seconds trusted_work_ahead() {
  constexpr double most_ahead_over_done = 16;
  const Seconds most = most_ahead_over_done * (history.work - history.work_at_barrier);
  return most > 0 ? std::min(most, work_ahead(history.work) / 2) : 0;
}

int how_many(Seconds each, Seconds all) { return static_cast<int>(std::min(all / each, 1e6)); }

bool is_worth_offering(const Tape& tape, Seconds on_the_host, Occasion occasion) {
  // Such a call is offered by its own hook, which streams it through the device.
  if (tape.statements.size() == 1 && occasion == Occasion::barrier) return false;
  return on_the_host >
         std::max(shortest_tape_to_offer, time_to_lower * static_cast<double>(tape.statements.size()));
}

bool is_time_to_offer(const Services& services, Seconds on_the_host, bool is_away, Seconds ahead) {
  if (history.awaits_a_device && !is_away) {
    if (!services.is_getting_ready()) return true;
    if (on_the_host < shortest_tape_to_wait) return false;
  }
  return history.balance.allows_an_offer(is_away) ||
         ahead > std::max(least_work_ahead, 1.4 * history.ahead_at_offer);
}

}  // namespace

void describe_numpy(bool fuses_complex_products) {
  history.terms.fuses_complex_products = fuses_complex_products;
}

Offer::Offer(const Tape& tape, Seconds estimate, Occasion occasion)
    : was_away_(std::ranges::any_of(tape.allocations, [](const auto& each) { return !each->is_on_host; })),
      on_the_host_(history.host_times.expected(key_of(tape), estimate, loaded_services()->threads())) {
  const bool has_a_copy =
      std::ranges::any_of(tape.allocations, [](const auto& each) { return each->value != nullptr; });
  if (!preload.is_forced && !has_a_copy && !is_worth_offering(tape, on_the_host_, occasion)) return;
  const Seconds began = seconds_now();
  ahead_ = occasion == Occasion::barrier ? 0 : trusted_work_ahead();
  const Services* services = services_for(on_the_host_, began).services;
  if (services == nullptr ||
      (!preload.is_forced &&
       !is_time_to_offer(*services, on_the_host_, was_away_ || history.was_taken, ahead_)) ||
      !has_default_arithmetic())
    return;
  const Seconds unoffered = history.work - std::exchange(history.work_at_offer, history.work);
  history.ahead_at_offer = std::max(history.ahead_at_offer, ahead_);
  history.awaits_a_device = false;
  if (!services->may_have_a_device()) return;

  TapeOffer& terms = history.terms;
  terms.host_seconds = on_the_host_;
  terms.equal_tapes = std::max(1, how_many(on_the_host_, unoffered));
  terms.tapes_ahead = how_many(on_the_host_, ahead_);
  terms.results_go_to_the_host = occasion == Occasion::barrier;
  terms.runs_in_the_background = is_in_the_background_ = occasion == Occasion::length && history.was_taken;
  run_ = services->offer_tape(tape, terms);
  spent_ = seconds_now() - began;
  time_to_plan_ = time_to_lower_and_plan * static_cast<double>(tape.statements.size());
  if (is_empty()) history.balance.add_cost(spent_);
}

Offer::Outcome Offer::finish() {
  const Seconds began = seconds_now();
  const auto [device, seconds] = std::exchange(run_, nullptr)->finish(history.terms);
  spent_ += seconds_now() - began;
  const bool was_on_the_host = !std::exchange(history.was_taken, device != nullptr) && !was_away_;
  // The first also finds the devices, which no other has to.
  const bool is_the_first = !std::exchange(history.has_offered, true);
  if (device == nullptr) {
    history.balance.add_cost(is_the_first ? std::min(spent_, time_to_plan_) : spent_);
    history.awaits_a_device = loaded_services()->is_getting_ready();
    return {};
  }
  history.work += on_the_host_;
  history.balance.add_run(on_the_host_, spent_);
  if (was_on_the_host) history.balance.give_a_chance(spent_, ahead_);
  return {device, seconds, std::max(0.0, on_the_host_ - spent_)};
}

std::optional<Resident> offer_call(const ResidentCall& call, Seconds estimate, size_t bytes_away) {
  const Seconds began = seconds_now();
  const Services* services = services_for(estimate, began).services;
  if (services == nullptr || !has_default_arithmetic() ||
      (!preload.is_forced && !history.balance.allows_an_offer(true)))
    return std::nullopt;
  const Seconds on_the_host = HostTimes::guess(estimate, services->threads());
  std::optional<Resident> found = services->offer_call(call, on_the_host);
  const Seconds taken = seconds_now() - began;
  constexpr Seconds time_to_fetch_a_byte = 0.03e-9;
  history.balance.add_run(found ? on_the_host + (time_to_fetch_a_byte * static_cast<double>(bytes_away)) : 0,
                          taken);
  const Statement line{.users_site = position().users_site, .seconds = taken};
  if (found) report_lines({&line, 1}, found->device);
  return found;
}

std::shared_ptr<void> predict(const Tape& tape, Seconds estimate, Occasion occasion) {
  const Services& services = *loaded_services();
  if (!services.predicts()) return nullptr;
  const Seconds on_the_host = history.host_times.expected(key_of(tape), estimate, services.threads());
  return services.predict_tape(
      tape, {.host_seconds = is_worth_offering(tape, on_the_host, occasion) ? on_the_host : 0,
             .tapes_ahead = occasion == Occasion::barrier ? 0 : how_many(on_the_host, trusted_work_ahead()),
             .results_go_to_the_host = occasion == Occasion::barrier,
             .fuses_complex_products = history.terms.fuses_complex_products});
}

void note_host_run(const Tape& tape, Seconds estimate, Seconds taken) {
  history.was_taken = false;
  history.work += taken;
  history.balance.add_host_work(taken);
  history.host_times.learn(key_of(tape), estimate, taken);
}

void note_download(Seconds taken) { history.balance.add_cost(taken); }

void note_barrier() {
  if (const Services* services = loaded_services(); services != nullptr && services->predicts())
    services->predict_barrier();
  history.terms.missed_saving = 0;
  history.work_at_barrier = history.work;
}

Seconds work_so_far() { return history.work; }

}  // namespace shunt::numpy
