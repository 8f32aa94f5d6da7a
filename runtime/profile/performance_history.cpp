#include "runtime/profile/performance_history.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <thread>
#include <utility>

#include "planner/policy.hpp"
#include "runtime/os/files.hpp"
#include "runtime/os/process.hpp"

namespace shunt {
namespace {

std::string folder_in(const std::string& cache_dir) { return cache_dir + "/timings"; }

Seconds unix_seconds() {
  return std::chrono::duration<Seconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

TimingRecords read_recent(const std::string& path, Seconds lifetime) {
  const std::optional<std::string> text = path.empty() ? std::nullopt : read_file(path);
  if (!text) return {};
  TimingRecords records = read_timings(*text);
  std::erase_if(records, [&, now = unix_seconds()](const auto& entry) {
    return std::abs(now - entry.second.unix_seconds) > lifetime;
  });
  return records;
}

// A split that follows other work is slower than the next, while it gets its buffers and its threads find
// their cores. A short one would be given up for that alone.
Seconds once_settled(Seconds measured) {
  constexpr Seconds longest_settling = 10e-3;
  return measured - std::min(measured / 4, longest_settling);
}

}  // namespace

void PerformanceHistory::keep_in(const std::string& cache_dir, const std::string& name, Seconds lifetime) {
  const std::lock_guard lock(mutex_);
  if (!cache_dir.empty()) path_ = folder_in(cache_dir) + "/" + name + ".json";
  lifetime_ = lifetime;
  loaded_ = false;
}

void PerformanceHistory::forget_all_in(const std::string& cache_dir) {
  if (cache_dir.empty()) return;
  // The user may have named a folder that holds other things too.
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_in(cache_dir), ignored)) {
    if (!read_timings(read_file(entry.path()).value_or("")).empty()) std::filesystem::remove(entry, ignored);
  }
}

void PerformanceHistory::forget() {
  const std::lock_guard lock(mutex_);
  learnt_.clear();
  unsaved_.clear();
  std::error_code absent;
  std::filesystem::remove(path_, absent);
  publish();
}

void PerformanceHistory::start_from(const Corrections& tuned) {
  const std::lock_guard lock(mutex_);
  tuned_ = tuned;
  publish();
}

void PerformanceHistory::load_once() {
  if (std::exchange(loaded_, true)) return;
  learnt_.merge(read_recent(path_, lifetime_));
  publish();
}

void PerformanceHistory::publish() {
  auto all = std::make_shared<Corrections>(tuned_);
  for (const auto& [key, record] : learnt_) (*all)[key] = record.curve;
  corrections_ = std::move(all);
}

std::shared_ptr<const Corrections> PerformanceHistory::corrections() {
  const std::lock_guard lock(mutex_);
  load_once();
  return corrections_;
}

void PerformanceHistory::observe(const Kernel& kernel, Seconds modelled, Seconds measured, Form form) {
  if (modelled <= 0 || measured <= 0) return;
  learn(kernel, modelled, measured, form);
  const RateKey key{timing_class_of(kernel, form), kernel.dtype};
  const std::lock_guard lock(mutex_);
  double& best = best_ratios_.try_emplace({key, std::ilogb(modelled)}, HUGE_VAL).first->second;
  best = std::min(best, measured / modelled);
}

void PerformanceHistory::extrapolate(const Kernel& kernel, Seconds modelled, Seconds expected) {
  if (modelled > 0 && expected > 0) learn(kernel, modelled, expected, Form::whole);
}

std::optional<Seconds> PerformanceHistory::best_time_seen(const Kernel& kernel, Seconds modelled) {
  if (modelled <= 0) return std::nullopt;
  const RateKey key{timing_class_of(kernel), kernel.dtype};
  const std::lock_guard lock(mutex_);
  const int exponent = std::ilogb(modelled);
  for (const int near : {exponent, exponent + 1, exponent - 1}) {
    if (const auto found = best_ratios_.find({key, near}); found != best_ratios_.end())
      return found->second * modelled;
  }
  return std::nullopt;
}

void PerformanceHistory::learn(const Kernel& kernel, Seconds modelled, Seconds measured, Form form) {
  const RateKey key{timing_class_of(kernel, form), kernel.dtype};
  const std::lock_guard lock(mutex_);
  load_once();
  TimingRecord& record = learnt_[key];
  RateCurve& curve = record.curve;
  if (const auto tuned = tuned_.find(key); curve.points().empty() && tuned != tuned_.end())
    curve = tuned->second;
  const bool follows_other_work = being_tried_.erase(key) > 0 || curve.points().empty();
  const bool is_settling = form == Form::split && follows_other_work;
  const auto first = settling_.extract(key);
  if (first && !is_settling) {
    // The allowance was a guess. The better of the two answers it, since either may have been interrupted.
    const auto [first_modelled, first_measured] = first.mapped();
    curve.set(first_modelled, std::min(first_measured, first_modelled * measured / modelled));
  }
  // A split or tiles that lose ban no device, so their first timing counts in full.
  if (form != Form::whole && curve.points().empty()) curve.observe(modelled, measured);
  // A new point starts from what was expected, so that one slow call does not ban the device. Of a fused
  // program's loops, the model may know next to nothing.
  if (trusts_model_ && !(kernel.has_loops() && curve.points().empty()) && !curve.has_point_near(modelled))
    curve.observe(modelled, curve.points().empty() ? modelled : curve.predict(modelled));
  // Easy numbers can make one call of the program's own library far quicker than the rest. Two slow ones
  // outvote it.
  const double slowness = curve.points().empty() ? 1 : measured / curve.predict(modelled);
  const double earlier = std::exchange(last_slowness_[key], slowness);
  const double agreed = std::min(slowness, earlier);
  // After a call that went as expected, a slow one is more likely to have been interrupted.
  constexpr double as_expected = 1.25;
  const bool is_lone = trusts_model_ && earlier > 0 && earlier < as_expected && slowness > as_expected;
  if ((!trusts_model_ || kernel.has_loops()) && agreed > 4) {
    curve.scale_near(modelled, agreed);
    last_slowness_[key] = 1;
  }
  curve.observe(modelled, is_lone ? measured / slowness * as_expected : measured);
  record.unix_seconds = unix_seconds();
  if (slowness < 0.5) record.tries = 0;
  if (first || is_settling) {
    save_now(key);
  } else {
    save_in_time(key, measured);
  }
  // After the save, because no process's first split has settled.
  if (is_settling) {
    curve.observe(modelled, once_settled(measured));
    settling_[key] = {modelled, measured};
  }
  publish();
}

void PerformanceHistory::overrule(const RateKey& key, Seconds modelled, Seconds measured) {
  const std::lock_guard lock(mutex_);
  load_once();
  const auto found = learnt_.find(key);
  if (found == learnt_.end()) return;
  found->second.curve.set(modelled, measured);
  publish();
  save_now(key);
}

PerformanceHistory::Reprobe PerformanceHistory::pass_over(const Kernel& kernel, Form form, Seconds spent,
                                                          Seconds loss) {
  const RateKey key{timing_class_of(kernel, form), kernel.dtype};
  const std::lock_guard lock(mutex_);
  load_once();
  const auto known = corrections_->find(key);
  if (known == corrections_->end()) return Reprobe::none;
  TimingRecord& record = learnt_.try_emplace(key, TimingRecord{known->second, unix_seconds()}).first->second;
  record.passed_over_seconds += spent;
  save_in_time(key, spent);
  const double back_off = reprobe_of_a_device.after(record.tries);
  return record.passed_over_seconds >= back_off * loss ? Reprobe::worth_a_try : Reprobe::not_yet;
}

void PerformanceHistory::begin_try(const Kernel& kernel, Form form) {
  const std::lock_guard lock(mutex_);
  load_once();
  const auto found = learnt_.find({timing_class_of(kernel, form), kernel.dtype});
  if (found == learnt_.end()) return;
  found->second.passed_over_seconds = 0;
  ++found->second.tries;
  being_tried_.insert(found->first);
}

// Saving as it goes needs no exit handler, and the doubling keeps its share of the time small.
void PerformanceHistory::save_in_time(const RateKey& key, Seconds seconds) {
  unsaved_.insert(key);
  unsaved_seconds_ += seconds;
  if (unsaved_seconds_ >= seconds_worth_saving_) save_now(key);
}

void PerformanceHistory::save_now(const RateKey& key) {
  constexpr Seconds longest_without_saving = 2;
  unsaved_.insert(key);
  const process::Loading holds_up_fork(std::try_to_lock);
  if (path_.empty() || holds_up_fork.is_refused()) return;
  // Other processes keep what they learnt of other routines. If one is saving for long, a later call tries
  // again.
  constexpr int most_attempts = 10;
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    const ProcessLock lock(std::filesystem::path(path_).parent_path().string() + ".lock");
    if (lock.state() == ProcessLock::State::busy) {
      std::this_thread::sleep_for(std::chrono::microseconds(300));
      continue;
    }
    TimingRecords records = read_recent(path_, lifetime_);
    for (const RateKey& each : std::exchange(unsaved_, {})) records[each] = learnt_.at(each);
    write_cache_file(path_, write_timings(records));
    seconds_worth_saving_ = std::min(2 * seconds_worth_saving_, longest_without_saving);
    break;
  }
  unsaved_seconds_ = 0;
}

}  // namespace shunt
