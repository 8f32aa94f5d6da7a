// The report as tables and sentences.
#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "core/base/text.hpp"
#include "runtime/report/report.hpp"

namespace shunt {
namespace {

constexpr const char* remedies = R"( What shunt cannot reach, and what to do about it:
  a statically linked BLAS     link a shared one, with -lopenblas or -lblas -llapack
  plain loops                  write them as matrix products, or with shunt's arrays
  NumPy on small arrays        work on whole arrays, of tens of thousands of elements or more
  Eigen's own kernels          compile with -DEIGEN_USE_BLAS -DEIGEN_USE_LAPACKE, and link -lblas -llapacke
  Fortran's MATMUL             compile with gfortran -fexternal-blas, and link -lblas
)";

std::string time_or_dash(Seconds seconds) {
  if (seconds == 0) return "-";
  return seconds < 0 ? "-" + format_seconds(-seconds) : format_seconds(seconds);
}

std::string saving_in(const Report& report) {
  const Seconds least = report.saved_seconds;
  const Seconds most = report.most_saved_seconds;
  if (most == 0) return "";
  if (most < 0) return fmt::format(", and cost an estimated {} more than it saved", format_seconds(-most));
  constexpr double close = 0.9;
  if (least >= close * most)
    return fmt::format(", and saved an estimated {} after its own costs", format_seconds(least));
  return (least > 0
              ? fmt::format(", and saved between {} and {}", format_seconds(least), format_seconds(most))
              : fmt::format(", and may have saved up to {}", format_seconds(most))) +
         " after its own costs.\nThat much holds only if extrapolated times are right, and the savings of "
         "threads "
         "and processes add up. To know, time the program without shunt";
}

std::string sentences_of(const Summary& summary, const Report& report) {
  std::string text = fmt::format("The program took {}, of which {} in these calls",
                                 format_seconds(report.wall_seconds), format_seconds(summary.reached));
  if (summary.reached > report.wall_seconds) text += " on all its threads";
  if (report.overhead_seconds >= 1e-3) {
    text += fmt::format(" and {} in shunt's loading, measuring and waiting",
                        format_seconds(report.overhead_seconds));
  }
  text += fmt::format(".\nshunt could reach about {:.0f}% of its time", 100 * summary.share);
  return text + saving_in(report) + ".\n";
}

}  // namespace

Summary::Summary(const Report& report) {
  Seconds saved = 0;
  for (const Report::Operation& row : report.operations) {
    reached += row.seconds;
    saved += row.saved_seconds;
  }
  // What shunt made short would otherwise look like little work.
  const Seconds without_shunt = report.wall_seconds + saved - report.overhead_seconds;
  if (without_shunt > 0) share = std::clamp((reached + saved) / without_shunt, 0.0, 1.0);
  constexpr double little = 0.25;
  if (report.operations.empty()) {
    advice =
        "shunt saw no level-3 BLAS or LAPACK call that it knows, no large NumPy call and no array "
        "expression.";
  } else if (share < little) {
    advice = "Most of the program's time went elsewhere.";
  }
  if (!advice.empty()) advice += remedies;
}

Table rows_of(const Report& report) {
  Table rows{{"operation", "type", "size", "device", "calls", "time", "predicted", "saved", "why"}};
  for (const Report::Operation& row : report.operations) {
    rows.push_back({row.name, row.dtype, row.size.empty() ? "-" : row.size, row.device,
                    std::to_string(row.calls), time_or_dash(row.seconds), time_or_dash(row.predicted_seconds),
                    time_or_dash(row.saved_seconds), row.reason});
  }
  return rows;
}

std::string lines_in(const Report& report) {
  constexpr size_t most_rows = 12;
  if (report.lines.empty()) return "";
  Table lines{{"line", "device", "steps", "time"}};
  for (const Report::Line& row : report.lines | std::views::take(most_rows))
    lines.push_back({printable(row.place), row.device, std::to_string(row.steps), time_or_dash(row.seconds)});
  Table stops{{"interrupted at", "by", "times", "brought to the host"}};
  for (const Report::Interruption& row : report.interruptions | std::views::take(most_rows)) {
    stops.push_back({printable(row.place), printable(row.cause), std::to_string(row.count),
                     row.bytes > 0 ? format_bytes(row.bytes) + " in " + format_seconds(row.seconds) : "-"});
  }
  return "\n" + format_table(lines, "llrr") + (stops.size() > 1 ? "\n" + format_table(stops, "llrl") : "");
}

std::string devices_in(const Report& report) {
  std::string text;
  for (const Report::Device& row : report.devices) {
    text +=
        fmt::format("{}: {} in, {} out, {}at most {} in use, {} compiled\n", row.id,
                    format_bytes(row.bytes_in), format_bytes(row.bytes_out),
                    row.bytes_from_peers > 0 ? format_bytes(row.bytes_from_peers) + " from peers, " : "",
                    format_bytes(row.peak_bytes),
                    row.kernels_compiled == 1 ? "1 kernel" : fmt::format("{} kernels", row.kernels_compiled));
  }
  for (const Report::Failover& row : report.failovers) {
    text += fmt::format("{} failed {} ({}x): {}\n", row.device, row.name, row.count, printable(row.reason));
  }
  return text;
}

std::string summary_of(const Report& report) {
  const Summary summary(report);
  std::string text = report.operations.empty() ? "" : sentences_of(summary, report);
  for (const std::string& omission : report.omissions) text += printable(omission) + "\n";
  return text + summary.advice;
}

std::string to_table(const Report& report) {
  if (report.operations.empty()) return summary_of(report);
  const std::string devices = devices_in(report);
  return format_table(rows_of(report), "llllrrrrl") + lines_in(report) +
         (devices.empty() ? "" : "\n" + devices) + "\n" + summary_of(report);
}

Table rows_of(const Prediction& prediction) {
  Table rows{{"operation", "type", "size", "would run on", "calls", "here", "on its CPU", "there"}};
  for (const Report::Operation& row : prediction.operations) {
    rows.push_back({row.name, row.dtype, row.size.empty() ? "-" : row.size, printable(row.device),
                    std::to_string(row.calls), time_or_dash(row.seconds),
                    time_or_dash(row.predicted_seconds + row.saved_seconds),
                    time_or_dash(row.predicted_seconds)});
  }
  return rows;
}

std::string summary_of(const Prediction& prediction, const Report& here) {
  const std::string name = printable(prediction.profile);
  if (prediction.operations.empty())
    return fmt::format("{} would not help: no call was large enough for a device.\n", name);
  const Seconds with = prediction.wall_seconds(here);
  const Seconds without = prediction.wall_seconds_without_devices(here);
  const bool uses_a_device = std::ranges::any_of(
      prediction.operations, [](const Report::Operation& row) { return row.device != "cpu"; });
  const std::string gain =
      uses_a_device ? fmt::format(
                          ", and {} with them, of which {} is their start and end.\nThe devices make it "
                          "{:.1f}x as fast.",
                          format_seconds(with), format_seconds(prediction.start_seconds), without / with)
                    : ", and the same with them.\nNo device there would be worth starting.";
  return fmt::format(
      "The program took {} here, and is predicted to take {} on {} without its devices{} What shunt does not "
      "reach is taken to be as fast there as here.\n",
      format_seconds(here.wall_seconds), format_seconds(without), name, gain);
}

std::string to_table(const Prediction& prediction, const Report& here) {
  return (prediction.operations.empty() ? "" : format_table(rows_of(prediction), "llllrrrr") + "\n") +
         summary_of(prediction, here);
}

}  // namespace shunt
