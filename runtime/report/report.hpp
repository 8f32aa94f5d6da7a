#pragma once

#include <memory>
#include <optional>
#include <shunt/report.hpp>
#include <span>

#include "core/base/report_counters.hpp"
#include "core/base/stopwatch.hpp"
#include "core/base/text.hpp"
#include "runtime/trace/timeline.hpp"

namespace shunt {

/// What `--what-if` expects of another machine.
struct Prediction {
  std::string profile;
  /// The time is that here, and the device is one there. What is saved is saved over that machine's CPU.
  std::vector<Report::Operation> operations;
  Seconds start_seconds = 0;
  Seconds overlap_seconds = 0;  ///< by how much the times here add up to more than they lasted

  /// The rest of the program is taken to be as fast there as here.
  [[nodiscard]] Seconds wall_seconds(const Report& here) const;
  [[nodiscard]] Seconds wall_seconds_without_devices(const Report& here) const;
};

/// All that is known of a run.
struct Findings {
  Report report;
  std::optional<Prediction> what_if;
  std::vector<timeline::Span> spans;
};

/// Null entries are passed over.
Report merge_report_counters(std::span<const ReportCounters* const> all, double wall_seconds);

/// A moment from which to report.
class ReportMark {
 public:
  void keep(const ReportCounters* report_counters);
  [[nodiscard]] Report report_since() const;

 private:
  std::vector<std::pair<const ReportCounters*, std::unique_ptr<ReportCounters>>> copies_;
  Stopwatch stopwatch_;
};

/// The counters that processes left in a folder. `what_if` is the profile's name, or empty.
Findings merge_report_counters_in(const std::string& folder, double wall_seconds, const std::string& what_if);

/// Whether a report in this file is HTML.
bool is_a_page(const std::string& path);

// Both throw Error.
void write_report(const Findings& findings, const std::string& path);
void write_trace(const Findings& findings, const std::string& path);

/// The answer to "why was it not faster?".
struct Summary {
  explicit Summary(const Report& report);

  Seconds reached = 0;
  double share = 0;
  std::string advice;  ///< empty if shunt reached enough of the program
};

// The parts that the table and the page share.
Table rows_of(const Report& report);
Table rows_of(const Prediction& prediction);
/// Empty unless a Python program has had statements put off.
std::string lines_in(const Report& report);
/// Lines about the devices and their failures.
std::string devices_in(const Report& report);
std::string summary_of(const Report& report);
std::string summary_of(const Prediction& prediction, const Report& here);

std::string to_table(const Prediction& prediction, const Report& here);
std::string to_html(const Findings& findings);

}  // namespace shunt
