// The report's rows in the user's own lines.
#pragma once

#include <string>

#include "frontends/numpy/tape.hpp"

namespace shunt::numpy {

/// The instruction that is about to run.
struct Position {
  Site site;
  Site users_site;
  const char* cause = "";  ///< what it is, for the report
};
Position& position();

/// Adds its statements' times to the rows of their lines.
void report_lines(std::span<const Statement> statements, const char* device);
/// The present instruction could not wait: it had statements run, or so many bytes brought to the host.
void report_interruption(size_t bytes, Seconds seconds);

}  // namespace shunt::numpy
