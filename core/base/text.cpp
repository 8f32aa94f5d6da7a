#include "core/base/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace shunt {
namespace {

std::string scaled(double value, double step, std::initializer_list<const char*> prefixes,
                   std::string_view unit) {
  const char* const* prefix = prefixes.begin();
  for (; value >= 1000 && prefix + 1 != prefixes.end(); ++prefix) value /= step;
  int decimals = value < 10 ? 2 : 1;
  if (value >= 100) decimals = 0;
  return fmt::format("{:.{}f} {}{}", value, decimals, *prefix, unit);
}

}  // namespace

std::string format_seconds(Seconds seconds) { return scaled(seconds * 1e6, 1000, {"u", "m", ""}, "s"); }

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  return scaled(static_cast<double>(bytes), 1024, {"", "Ki", "Mi", "Gi", "Ti"}, "B");
}

std::string format_rate(double per_second, std::string_view unit) {
  return scaled(per_second, 1000, {"", "k", "M", "G", "T", "P"}, unit);
}

std::string printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return shown;
}

std::string format_table(const Table& rows, std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - row[column].size(), ' ');
      text += (alignment[column] == 'r' ? padding + row[column] : row[column] + padding) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace shunt
