#pragma once

#include <map>
#include <set>
#include <string>

#include "runtime/report/breakdown.hpp"

namespace shunt::cli {

/// The time that the samples have stood for so far.
struct Totals {
  /// For each file, by the offset in it. Generated code has the empty name.
  std::map<std::string, std::map<uint64_t, Seconds>> code;
  Seconds in_the_kernel = 0;
  Seconds waiting = 0;
  Seconds unsampled = 0;

  std::map<std::pair<std::string, std::string>, Seconds> lines;  ///< by place and function
  Seconds importing = 0;

  std::map<Breakdown::Language, Seconds> languages;
  std::set<std::string> programs;  ///< the files of executables and interpreters
  int refusal = 0;                 ///< the `errno` of a thread that could not be sampled
};

/// Names the libraries and functions. It reads their files, which is why it is left until the end.
Breakdown breakdown_of(const Totals& totals);

}  // namespace shunt::cli
