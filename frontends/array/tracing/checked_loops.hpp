// The check that runs every round of a lambda's loops is the dearest, so a process makes it at full length
// only once for each.
#pragma once

#include <typeinfo>

#include "frontends/array/tracing/outline.hpp"

namespace shunt {

/// Whether a loop has more rounds than when this lambda last passed that check.
bool has_unchecked_rounds(const std::type_info& lambda, const Outline& outline);

void note_checked_rounds(const std::type_info& lambda, const Outline& outline);

}  // namespace shunt
