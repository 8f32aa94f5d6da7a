#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "core/operations/operations.hpp"
#include "runtime/profile/profile_json.hpp"

namespace shunt {

/// What the routines, and the long programs, that a device has run really took, remembered from one run
/// to the next. Any thread may use it, and a file that is missing, damaged or unwritable only costs the
/// memory.
class PerformanceHistory {
 public:
  /// `name` changes with all that the times depend on. A timing class that is not seen for `lifetime` is
  /// forgotten.
  void keep_in(const std::string& cache_dir, const std::string& name, Seconds lifetime);
  static void forget_all_in(const std::string& cache_dir);
  /// With its file.
  void forget();
  /// The profile's own timings, which hold for each class until it is seen.
  void start_from(const Corrections& tuned);

  /// For a device whose profile is only a scale: a first timing then counts in full.
  void distrust_model() { trusts_model_ = false; }
  [[nodiscard]] bool trusts_model() const { return trusts_model_; }

  [[nodiscard]] std::shared_ptr<const Corrections> corrections();
  void observe(const Kernel& kernel, Seconds modelled, Seconds measured, Form form = Form::whole);
  /// The same, for a time that follows from smaller samples.
  void extrapolate(const Kernel& kernel, Seconds modelled, Seconds expected);
  /// At the best speed that this process has observed at about that size. Nothing if it has observed none.
  std::optional<Seconds> best_time_seen(const Kernel& kernel, Seconds modelled);

  /// A careful timing, which overrules what has been learnt at that size.
  void overrule(const RateKey& key, Seconds modelled, Seconds measured);

  enum class Reprobe { none, not_yet, worth_a_try };
  /// Counts time that the kernel has spent elsewhere because it was slow here. A try would lose `loss` if it
  /// still is. Such losses are kept to a share of that time, which halves with each try until it is under 1%.
  Reprobe pass_over(const Kernel& kernel, Form form, Seconds spent, Seconds loss);
  void begin_try(const Kernel& kernel, Form form);

 private:
  void learn(const Kernel& kernel, Seconds modelled, Seconds measured, Form form);
  void load_once();
  void publish();
  void save_in_time(const RateKey& key, Seconds seconds);
  /// With all else that is unsaved.
  void save_now(const RateKey& key);

  bool trusts_model_ = true;
  std::mutex mutex_;
  std::string path_;
  Seconds lifetime_ = 0;
  bool loaded_ = false;
  Corrections tuned_;
  TimingRecords learnt_;
  std::shared_ptr<const Corrections> corrections_ = std::make_shared<Corrections>();
  std::map<RateKey, double> last_slowness_;
  /// Measured over modelled time, by the binary exponent of the latter.
  std::map<std::pair<RateKey, int>, double> best_ratios_;
  std::set<RateKey> being_tried_;
  std::map<RateKey, RateCurve::Point> settling_;  ///< timings of splits that were given an allowance
  std::set<RateKey> unsaved_;
  Seconds unsaved_seconds_ = 0;
  Seconds seconds_worth_saving_ = 20e-3;  ///< a save takes a few hundred microseconds
};

}  // namespace shunt
