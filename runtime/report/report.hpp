#pragma once

#include <memory>
#include <optional>
#include <shunt/report.hpp>
#include <span>

#include "core/base/report_counters.hpp"
#include "core/base/stopwatch.hpp"
#include "core/base/text.hpp"
#include "runtime/report/breakdown.hpp"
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
  Breakdown breakdown;  ///< empty unless `shunt run` has sampled the program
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
  explicit Summary(const Findings& findings);

  Seconds in_calls = 0;
  double share = 0;  ///< of the time without shunt, in calls that could move
  // Both are empty if shunt reached enough of the program.
  std::string finding;
  std::string remedies;  ///< an indented line for each
};

// The parts that the table and the page share.
/// Two lines.
std::string verdict_of(const Findings& findings);
/// The program's own library and shunt's CPU backend are one device to a reader.
std::string shown_device(const std::string& device);
Table rows_of(const Report& report);
Table rows_of(const Prediction& prediction);
// These two have the longest rows that hold at least that share of the time, under a heading.
Table libraries_of(const Breakdown& breakdown, size_t most_rows, double least_share);
Table lines_of(const Breakdown& breakdown, size_t most_rows, double least_share);
/// Empty unless a Python program has had statements put off.
std::string lines_in(const Report& report, size_t most_rows);
/// Lines about the devices and their failures.
std::string devices_in(const Report& report);
/// What qualifies the verdict, and the advice.
std::string notes_on(const Findings& findings);
std::string summary_of(const Prediction& prediction, const Report& here);

/// Of more rows of calls than this, it shows only those that hold the time.
std::string to_table(const Findings& findings, size_t most_rows = 8);
std::string to_table(const Prediction& prediction, const Report& here);
std::string to_html(const Findings& findings);

}  // namespace shunt
