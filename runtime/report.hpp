#pragma once

#include <shunt/report.hpp>
#include <span>

#include "core/ledger.hpp"

namespace shunt {

/// Null entries are passed over.
Report merge_ledgers(std::span<const Ledger* const> ledgers, double wall_seconds);

/// The ledgers that processes left in a folder.
Report merge_ledgers_in(const std::string& folder, double wall_seconds);

/// Throws Error.
void write_report(const Report& report, const std::string& path);

}  // namespace shunt
