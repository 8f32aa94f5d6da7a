#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <shunt/error.hpp>

#include "core/text.hpp"
#include "runtime/report.hpp"

namespace shunt {
namespace {

/// The answer to "why was it not faster?".
struct Summary {
  explicit Summary(const Report& report) {
    for (const Report::Operation& row : report.operations) {
      reached += row.seconds;
      saved += row.saved_seconds;
    }
    // What shunt made short would otherwise look like little work.
    const Seconds without_shunt = report.wall_seconds + saved - report.overhead_seconds;
    if (without_shunt > 0) share = std::clamp((reached + saved) / without_shunt, 0.0, 1.0);
    constexpr double little = 0.25;
    if (report.operations.empty()) {
      finding = "shunt saw no level-3 BLAS or LAPACK call that it knows, and no array expression.";
    } else if (share < little) {
      finding = "Most of the program's time went elsewhere.";
    }
  }

  Seconds reached = 0;
  Seconds saved = 0;
  double share = 0;
  std::string finding;
};

constexpr const char* advice = R"( What shunt cannot reach, and what to do about it:
  a statically linked BLAS     link a shared one, with -lopenblas or -lblas -llapack
  plain loops                  write them as matrix products, or with shunt's arrays
  NumPy's elementwise code     the same; only `@`, numpy.linalg and scipy.linalg reach BLAS and LAPACK
  Eigen's own kernels          compile with -DEIGEN_USE_BLAS -DEIGEN_USE_LAPACKE, and link -lblas -llapacke
  Fortran's MATMUL             compile with gfortran -fexternal-blas, and link -lblas
)";

std::string time_or_dash(Seconds seconds) {
  if (seconds == 0) return "-";
  return seconds < 0 ? "-" + format_seconds(-seconds) : format_seconds(seconds);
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
  if (summary.saved > 0)
    text += fmt::format(", and saved an estimated {} there", format_seconds(summary.saved));
  return text + ".\n";
}

}  // namespace

void write_report(const Report& report, const std::string& path) {
  std::ofstream file(path);
  if (!(file << to_json(report) << std::flush)) {
    throw Error(
        fmt::format("cannot write the report to {}: {}", path, std::generic_category().message(errno)));
  }
}

std::string to_json(const Report& report) {
  using Json = nlohmann::ordered_json;
  const Summary summary(report);
  Json json{{"version", 1},
            {"wall_seconds", report.wall_seconds},
            {"overhead_seconds", report.overhead_seconds},
            {"saved_seconds", summary.saved},
            {"reachable_share", summary.share},
            {"advice", summary.finding.empty() ? "" : summary.finding + advice},
            {"operations", Json::array()},
            {"devices", Json::array()},
            {"failovers", Json::array()}};
  for (const Report::Operation& row : report.operations) {
    json["operations"].push_back({{"name", row.name},
                                  {"dtype", row.dtype},
                                  {"size", row.size},
                                  {"device", row.device},
                                  {"calls", row.calls},
                                  {"seconds", row.seconds},
                                  {"predicted_seconds", row.predicted_seconds},
                                  {"saved_seconds", row.saved_seconds},
                                  {"reason", row.reason}});
  }
  for (const Report::Device& row : report.devices) {
    json["devices"].push_back({{"id", row.id},
                               {"bytes_in", row.bytes_in},
                               {"bytes_out", row.bytes_out},
                               {"peak_bytes", row.peak_bytes},
                               {"kernels_compiled", row.kernels_compiled}});
  }
  for (const Report::Failover& row : report.failovers) {
    json["failovers"].push_back({{"name", row.name},
                                 {"dtype", row.dtype},
                                 {"device", row.device},
                                 {"count", row.count},
                                 {"reason", row.reason}});
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string to_table(const Report& report) {
  const Summary summary(report);
  if (report.operations.empty()) return summary.finding + advice;
  Table rows{{"operation", "type", "size", "device", "calls", "time", "predicted", "saved", "why"}};
  for (const Report::Operation& row : report.operations) {
    rows.push_back({row.name, row.dtype, row.size.empty() ? "-" : row.size, row.device,
                    std::to_string(row.calls), time_or_dash(row.seconds), time_or_dash(row.predicted_seconds),
                    time_or_dash(row.saved_seconds), row.reason});
  }
  std::string text = format_table(rows, "llllrrrrl");
  if (!report.devices.empty()) text += "\n";
  for (const Report::Device& row : report.devices) {
    text +=
        fmt::format("{}: {} in, {} out, at most {} in use, {} compiled\n", row.id, format_bytes(row.bytes_in),
                    format_bytes(row.bytes_out), format_bytes(row.peak_bytes),
                    row.kernels_compiled == 1 ? "1 kernel" : fmt::format("{} kernels", row.kernels_compiled));
  }
  for (const Report::Failover& row : report.failovers) {
    text += fmt::format("{} failed {} ({}x): {}\n", row.device, row.name, row.count, row.reason);
  }
  text += "\n" + sentences_of(summary, report);
  return summary.finding.empty() ? text : text + summary.finding + advice;
}

}  // namespace shunt
