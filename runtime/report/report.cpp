#include "runtime/report/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

#include "core/base/seconds.hpp"

namespace shunt {
namespace {

template <size_t Capacity>
std::string text_of(const char (&field)[Capacity]) {
  return {field, strnlen(field, Capacity)};
}

std::string comparison(const std::string& rival, double rival_seconds, double seconds) {
  const double ratio = rival_seconds / seconds;
  if (ratio < 1)
    return fmt::format("was expected to be faster than {}, but took {:.1f}x its time", rival, 1 / ratio);
  return fmt::format("{:.{}f}x faster than {}", ratio, ratio < 10 ? 1 : 0, rival);
}

bool is_an_offload(ReportCounters::Kind kind) {
  return kind == ReportCounters::Kind::timed_offload || kind == ReportCounters::Kind::extrapolated_offload;
}

/// What one process has saved, and between which times.
struct Saving {
  uint64_t begin;
  uint64_t end;
  Seconds seconds;
};

/// The most that processes which followed each other have saved together.
Seconds best_sequence_of(std::vector<Saving> savings) {
  std::ranges::sort(savings, {}, &Saving::end);
  std::map<uint64_t, Seconds> best_until{{0, 0}};
  for (const auto& [begin, end, seconds] : savings) {
    const Seconds with_it = std::prev(best_until.upper_bound(begin))->second + seconds;
    if (with_it > best_until.rbegin()->second) best_until[end] = with_it;
  }
  return best_until.rbegin()->second;
}

class Merger {
 public:
  void add(const ReportCounters& report_counters) {
    for (uint32_t index = 0; index < std::size(report_counters.rows); ++index) {
      const ReportCounters::Row& row = report_counters.rows[index];
      if (!row.is_used) continue;
      const ReportCounters::Key key = index < ReportCounters::capacity ? row.key : key_of_overflow(index);
      has_overflowed_ = has_overflowed_ || index >= ReportCounters::capacity;
      if (key.kind == ReportCounters::Kind::saving)
        savings_.push_back({row.first_nanosecond, row.last_nanosecond, seconds_of(row.rival_nanoseconds)});
      Totals& totals = rows_[{key.kind, text_of(key.name), text_of(key.dtype), text_of(key.size),
                              text_of(key.device), text_of(key.reason)}];
      totals.calls += row.calls;
      totals.seconds += seconds_of(row.nanoseconds);
      totals.predicted_seconds += seconds_of(row.predicted_nanoseconds);
      totals.rival_seconds += seconds_of(row.rival_nanoseconds);
      totals.device.bytes_in += row.bytes_in;
      totals.device.bytes_out += row.bytes_out;
      totals.device.bytes_from_peers += row.bytes_from_peers;
      totals.device.peak_bytes = std::max<uint64_t>(totals.device.peak_bytes, row.peak_bytes);
      totals.device.kernels_compiled += row.kernels_compiled;
    }
  }

  [[nodiscard]] Prediction prediction(const std::string& profile) const {
    Prediction prediction{.profile = profile,
                          .start_seconds = seconds_in(ReportCounters::Kind::predicted_start)};
    for (const auto& [key, totals] : rows_) {
      const auto& [kind, name, dtype, size, device, reason] = key;
      if (kind == ReportCounters::Kind::prediction) {
        prediction.operations.push_back({name.empty() ? "to the host" : name, dtype, device, totals.calls,
                                         totals.seconds, totals.predicted_seconds, "", size,
                                         totals.rival_seconds - totals.predicted_seconds});
      }
    }
    std::ranges::sort(prediction.operations, std::greater<>{}, &Report::Operation::seconds);
    return prediction;
  }

  [[nodiscard]] Report finish(double wall_seconds) const {
    Report report{.wall_seconds = wall_seconds,
                  .overhead_seconds = seconds_in(ReportCounters::Kind::overhead)};
    for (const auto& [key, totals] : rows_) {
      const auto& [kind, name, dtype, size, device, reason] = key;
      if (kind == ReportCounters::Kind::device) {
        Report::Device& row = report.devices.emplace_back(totals.device);
        row.id = device;
        row.checkpoints = totals.calls;
        row.checkpoint_seconds = totals.seconds;
        const auto seconds_of_its = [&, &row_name = name](ReportCounters::Kind work) {
          const auto found = rows_.find({work, row_name, "", "", row.id, ""});
          return found != rows_.end() ? found->second.seconds : 0;
        };
        row.commit_seconds = seconds_of_its(ReportCounters::Kind::commit);
        row.check_seconds = seconds_of_its(ReportCounters::Kind::check);
      } else if (kind == ReportCounters::Kind::omission) {
        report.omissions.push_back(reason);
      } else if (kind == ReportCounters::Kind::line) {
        report.lines.push_back({reason, device, totals.calls, totals.seconds});
      } else if (kind == ReportCounters::Kind::interruption) {
        report.interruptions.push_back(
            {reason, device, totals.calls, totals.device.bytes_out, totals.seconds});
      } else if (kind == ReportCounters::Kind::failover) {
        report.failovers.push_back({name, dtype, device, totals.calls, reason});
      } else if (kind == ReportCounters::Kind::operation || is_an_offload(kind)) {
        Report::Operation& row = report.operations.emplace_back(Report::Operation{
            name, dtype, device, totals.calls, totals.seconds, totals.predicted_seconds, reason, size});
        if (kind == ReportCounters::Kind::operation) continue;
        row.reason = comparison(reason, totals.rival_seconds, totals.seconds) +
                     (kind == ReportCounters::Kind::extrapolated_offload ? ", by extrapolation" : "");
        row.saved_seconds = totals.rival_seconds - totals.seconds;
      }
    }
    std::ranges::sort(report.operations, std::greater<>{}, [](const Report::Operation& row) {
      return std::pair(row.seconds + row.saved_seconds, row.calls);
    });
    std::ranges::sort(report.lines, std::greater<>{}, &Report::Line::seconds);
    std::ranges::sort(report.interruptions, std::greater<>{},
                      [](const Report::Interruption& row) { return std::pair(row.bytes, row.count); });
    add_savings_to(report);
    if (has_overflowed_) {
      report.omissions.push_back(
          fmt::format("A process had more than {} different rows. The rest are added up in those named {}.",
                      ReportCounters::capacity, other));
    }
    return report;
  }

 private:
  static constexpr const char* other = "(other)";

  static ReportCounters::Key key_of_overflow(uint32_t index) {
    const auto kind = static_cast<ReportCounters::Kind>(index - ReportCounters::capacity);
    return ReportCounters::make_key(kind, other, "", "", other, is_an_offload(kind) ? "the host" : "");
  }

  [[nodiscard]] Seconds seconds_in(ReportCounters::Kind kind) const {
    Seconds seconds = 0;
    for (const auto& [key, totals] : rows_)
      seconds += std::get<ReportCounters::Kind>(key) == kind ? totals.seconds : 0;
    return seconds;
  }

  void add_savings_to(Report& report) const {
    if (savings_.empty()) return;
    const Seconds costs = report.overhead_seconds + seconds_in(ReportCounters::Kind::driver_exit);
    Seconds most = -costs;
    for (const Report::Operation& row : report.operations) most += row.saved_seconds;
    const Seconds least = best_sequence_of(savings_) - seconds_in(ReportCounters::Kind::saving) - costs;
    report.most_saved_seconds = most;
    // That the timed calls alone do not cover the costs shows no loss.
    report.saved_seconds = std::min(most, std::max(least, 0.0));
  }

  struct Totals {
    uint64_t calls = 0;
    double seconds = 0;
    double predicted_seconds = 0;
    double rival_seconds = 0;
    Report::Device device;
  };

  std::map<std::tuple<ReportCounters::Kind, std::string, std::string, std::string, std::string, std::string>,
           Totals>
      rows_;
  std::vector<Saving> savings_;
  bool has_overflowed_ = false;
};

}  // namespace

Report merge_report_counters(std::span<const ReportCounters* const> all, double wall_seconds) {
  Merger merger;
  for (const ReportCounters* report_counters : all) {
    if (report_counters != nullptr) merger.add(*report_counters);
  }
  return merger.finish(wall_seconds);
}

void ReportMark::keep(const ReportCounters* report_counters) {
  if (report_counters == nullptr) return;
  auto& [original, copy] = copies_.emplace_back(report_counters, std::make_unique<ReportCounters>());
  std::memcpy(static_cast<void*>(copy.get()), original, sizeof *original);
}

Report ReportMark::report_since() const {
  Merger merger;
  const auto change = std::make_unique<ReportCounters>();
  for (const auto& [now, before] : copies_) {
    std::memcpy(static_cast<void*>(change.get()), now, sizeof *now);
    for (size_t index = 0; index < std::size(now->rows); ++index)
      change->rows[index].subtract(before->rows[index]);
    merger.add(*change);
  }
  return merger.finish(stopwatch_.elapsed());
}

Seconds Prediction::wall_seconds(const Report& here) const {
  Seconds elsewhere = here.wall_seconds + overlap_seconds;
  Seconds predicted = start_seconds;
  for (const Report::Operation& row : operations) {
    elsewhere -= row.seconds;
    predicted += row.predicted_seconds;
  }
  return std::max(0.0, elsewhere) + predicted;
}

Seconds Prediction::wall_seconds_without_devices(const Report& here) const {
  Seconds seconds = wall_seconds(here) - start_seconds;
  for (const Report::Operation& row : operations) seconds += row.saved_seconds;
  return seconds;
}

Findings merge_report_counters_in(const std::string& folder, double wall_seconds,
                                  const std::string& what_if) {
  Merger merger;
  const auto report_counters = std::make_unique<ReportCounters>();
  bool lacks_a_process = false;
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(folder, gone)) {
    if (std::ifstream(entry.path())
            .read(reinterpret_cast<char*>(report_counters.get()), sizeof(ReportCounters))) {
      merger.add(*report_counters);
    } else {
      lacks_a_process = true;
    }
  }
  Findings findings{merger.finish(wall_seconds),
                    what_if.empty() ? std::nullopt : std::optional(merger.prediction(what_if))};
  if (lacks_a_process) {
    findings.report.omissions.push_back(fmt::format(
        "The calls of some processes are missing, since there was no room for their counters in {}.",
        folder));
  }
  return findings;
}

}  // namespace shunt
