#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/seconds.hpp"

namespace shunt {

/// "350 ms", "8.0 us"
std::string format_seconds(Seconds seconds);
/// "79.2 GiB"
std::string format_bytes(uint64_t bytes);
/// "51.0 GB/s" for the unit "B/s"
std::string format_rate(double per_second, std::string_view unit);

/// For a message that goes on after someone else's, which may or may not be a whole sentence.
inline std::string_view without_full_stop(std::string_view text) {
  return text.substr(0, text.find_last_not_of(". \n") + 1);
}

/// With a '?' for each control character, so that a name cannot add lines or command a terminal.
std::string printable(std::string_view text);

using Table = std::vector<std::vector<std::string>>;

/// `alignment` has an `l` or an `r` for each column.
std::string format_table(const Table& rows, std::string_view alignment);

}  // namespace shunt
