#pragma once

#include <shunt/report.hpp>
#include <span>

#include "core/ledger.hpp"

namespace shunt {

/// Null entries are passed over.
Report merge_ledgers(std::span<const Ledger* const> ledgers);

/// The ledgers that processes left in a folder.
Report merge_ledgers_in(const std::string& folder);

/// Throws Error.
void write_report(const Report& report, const std::string& path);

}  // namespace shunt
