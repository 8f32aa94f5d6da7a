#pragma once

#include "core/program/body.hpp"

/// What turns a trace into a good program. A device's compiler would do most of it, but the CPU has none.
namespace shunt {

/// Reads a variable only where its value is not known, computes equal steps once, and moves each step out of
/// the loops that it does not depend on. A SHUNT_OP_RESULT in the trace stands for its operand.
Body tidied(const Body& traced);

/// Without the steps that neither a result nor a report needs.
Body pruned(const Body& body);

/// With each type as a backend sees it. A complex step or result becomes two real ones, and input or table n
/// becomes 2n, with its imaginary parts as 2n + 1.
Body in_backend_types(const Body& body);

void mark_loops_of_sums(Body& body);

}  // namespace shunt
