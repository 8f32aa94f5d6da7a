#include "runtime/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <shunt/error.hpp>

#include "core/text.hpp"

namespace shunt {
namespace {

template <size_t Capacity>
std::string text_of(const char (&field)[Capacity]) {
  return {field, strnlen(field, Capacity)};
}

double seconds_of(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) * 1e-9; }

std::string comparison(const std::string& rival, double rival_seconds, double seconds) {
  const double ratio = rival_seconds / seconds;
  if (ratio < 1)
    return fmt::format("was expected to be faster than {}, but took {:.1f}x its time", rival, 1 / ratio);
  return fmt::format("{:.{}f}x faster than {}", ratio, ratio < 10 ? 1 : 0, rival);
}

class Merger {
 public:
  void add(const Ledger& ledger) {
    for (const Ledger::Row& row :
         std::span(ledger.rows).first(std::min<uint32_t>(ledger.claimed, Ledger::capacity))) {
      if (!row.has_key) continue;
      const Ledger::Key& key = row.key;
      Totals& totals =
          rows_[{key.kind, text_of(key.name), text_of(key.dtype), text_of(key.device), text_of(key.reason)}];
      totals.calls += row.calls;
      totals.seconds += seconds_of(row.nanoseconds);
      totals.predicted_seconds += seconds_of(row.predicted_nanoseconds);
      totals.rival_seconds += seconds_of(row.rival_nanoseconds);
      totals.device.bytes_in += row.bytes_in;
      totals.device.bytes_out += row.bytes_out;
      totals.device.peak_bytes = std::max<uint64_t>(totals.device.peak_bytes, row.peak_bytes);
      totals.device.kernels_compiled += row.kernels_compiled;
    }
  }

  [[nodiscard]] Report finish() const {
    Report report;
    for (const auto& [key, totals] : rows_) {
      const auto& [kind, name, dtype, device, reason] = key;
      if (kind == Ledger::Kind::device) {
        report.devices.emplace_back(totals.device).id = device;
      } else if (kind == Ledger::Kind::failover) {
        report.failovers.push_back({name, dtype, device, totals.calls, reason});
      } else {
        report.operations.push_back(
            {name, dtype, device, totals.calls, totals.seconds, totals.predicted_seconds,
             totals.rival_seconds > 0 ? comparison(reason, totals.rival_seconds, totals.seconds) : reason});
      }
    }
    std::ranges::sort(report.operations, std::greater<>{},
                      [](const Report::Operation& row) { return std::tie(row.calls, row.seconds); });
    return report;
  }

 private:
  struct Totals {
    uint64_t calls = 0;
    double seconds = 0;
    double predicted_seconds = 0;
    double rival_seconds = 0;
    Report::Device device;
  };

  std::map<std::tuple<Ledger::Kind, std::string, std::string, std::string, std::string>, Totals> rows_;
};

std::string time_or_dash(double seconds) { return seconds > 0 ? format_seconds(seconds) : "-"; }

}  // namespace

Report merge_ledgers(std::span<const Ledger* const> ledgers) {
  Merger merger;
  for (const Ledger* ledger : ledgers) {
    if (ledger != nullptr) merger.add(*ledger);
  }
  return merger.finish();
}

Report merge_ledgers_in(const std::string& folder) {
  Merger merger;
  const auto ledger = std::make_unique<Ledger>();
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(folder, gone)) {
    if (std::ifstream(entry.path()).read(reinterpret_cast<char*>(ledger.get()), sizeof(Ledger)))
      merger.add(*ledger);
  }
  return merger.finish();
}

void write_report(const Report& report, const std::string& path) {
  std::ofstream file(path);
  if (!(file << to_json(report) << std::flush)) {
    throw Error(
        fmt::format("cannot write the report to {}: {}", path, std::generic_category().message(errno)));
  }
}

std::string to_json(const Report& report) {
  using Json = nlohmann::ordered_json;
  Json json{{"version", 1},
            {"operations", Json::array()},
            {"devices", Json::array()},
            {"failovers", Json::array()}};
  for (const Report::Operation& row : report.operations) {
    json["operations"].push_back({{"name", row.name},
                                  {"dtype", row.dtype},
                                  {"device", row.device},
                                  {"calls", row.calls},
                                  {"seconds", row.seconds},
                                  {"predicted_seconds", row.predicted_seconds},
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
  if (report.operations.empty()) {
    return "shunt saw no sgemm or dgemm call and no array expression. It cannot reach other routines, plain "
           "loops "
           "or a statically linked BLAS.\n";
  }
  Table rows{{"operation", "type", "device", "calls", "time", "predicted", "why"}};
  for (const Report::Operation& row : report.operations) {
    rows.push_back({row.name, row.dtype, row.device, std::to_string(row.calls), time_or_dash(row.seconds),
                    time_or_dash(row.predicted_seconds), row.reason});
  }
  std::string text = format_table(rows, "lllrrrl");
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
  return text;
}

}  // namespace shunt
