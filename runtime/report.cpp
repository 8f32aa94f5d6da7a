#include "runtime/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

#include "core/seconds.hpp"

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

class Merger {
 public:
  void add(const Ledger& ledger) {
    for (const Ledger::Row& row :
         std::span(ledger.rows).first(std::min<uint32_t>(ledger.claimed, Ledger::capacity))) {
      if (!row.has_key) continue;
      const Ledger::Key& key = row.key;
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
    Prediction prediction{profile};
    for (const auto& [key, totals] : rows_) {
      const auto& [kind, name, dtype, size, device, reason] = key;
      if (kind == Ledger::Kind::predicted_start) prediction.start_seconds = totals.seconds;
      if (kind == Ledger::Kind::prediction) {
        prediction.operations.push_back(
            {name, dtype, device, totals.calls, totals.seconds, totals.predicted_seconds, "", size});
      }
    }
    std::ranges::sort(prediction.operations, std::greater<>{}, &Report::Operation::seconds);
    return prediction;
  }

  [[nodiscard]] Report finish(double wall_seconds) const {
    Report report{.wall_seconds = wall_seconds};
    for (const auto& [key, totals] : rows_) {
      const auto& [kind, name, dtype, size, device, reason] = key;
      if (kind == Ledger::Kind::device) {
        Report::Device& row = report.devices.emplace_back(totals.device);
        row.id = device;
        row.checkpoints = totals.calls;
        row.checkpoint_seconds = totals.seconds;
        const auto seconds_in = [&](Ledger::Kind work) {
          const auto found = rows_.find({work, "", "", "", row.id, ""});
          return found != rows_.end() ? found->second.seconds : 0;
        };
        row.commit_seconds = seconds_in(Ledger::Kind::commit);
        row.check_seconds = seconds_in(Ledger::Kind::check);
      } else if (kind == Ledger::Kind::failover) {
        report.failovers.push_back({name, dtype, device, totals.calls, reason});
      } else if (kind == Ledger::Kind::overhead) {
        report.overhead_seconds = totals.seconds;
      } else if (kind == Ledger::Kind::operation) {
        const bool has_rival = totals.rival_seconds > 0;
        report.operations.push_back(
            {name, dtype, device, totals.calls, totals.seconds, totals.predicted_seconds,
             has_rival ? comparison(reason, totals.rival_seconds, totals.seconds) : reason, size,
             has_rival ? totals.rival_seconds - totals.seconds : 0});
      }
    }
    std::ranges::sort(report.operations, std::greater<>{}, [](const Report::Operation& row) {
      return std::pair(row.seconds + row.saved_seconds, row.calls);
    });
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

  std::map<std::tuple<Ledger::Kind, std::string, std::string, std::string, std::string, std::string>, Totals>
      rows_;
};

}  // namespace

Report merge_ledgers(std::span<const Ledger* const> ledgers, double wall_seconds) {
  Merger merger;
  for (const Ledger* ledger : ledgers) {
    if (ledger != nullptr) merger.add(*ledger);
  }
  return merger.finish(wall_seconds);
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

Findings merge_ledgers_in(const std::string& folder, double wall_seconds, const std::string& what_if) {
  Merger merger;
  const auto ledger = std::make_unique<Ledger>();
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(folder, gone)) {
    if (std::ifstream(entry.path()).read(reinterpret_cast<char*>(ledger.get()), sizeof(Ledger)))
      merger.add(*ledger);
  }
  return {merger.finish(wall_seconds),
          what_if.empty() ? std::nullopt : std::optional(merger.prediction(what_if))};
}

}  // namespace shunt
