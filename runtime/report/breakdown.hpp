#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/seconds.hpp"

namespace shunt {

/// Where a program's time went, by sampling. It is time on the clock, so the libraries add up to the run's.
/// Each list has its longest first.
struct Breakdown {
  enum class Language : uint8_t { unknown, python, r, octave, julia, fortran, cpp, c };

  /// What advice needs to know of a library.
  enum class Role : uint8_t {
    program,  ///< its executable, or the interpreter
    numpy,
    blas,
    shunt,
    runtime,  ///< the C and C++ libraries and the like, which all the others call
    kernel,
    openmp,
    other,
    waiting,
    unsampled,
  };

  struct Function {
    std::string name;  ///< empty for those that have no symbol
    Seconds seconds = 0;
  };
  struct Library {
    std::string name;
    Role role = Role::other;
    Seconds seconds = 0;
    std::vector<Function> functions;
  };
  /// A line of a Python program's own code, with all that it calls in installed packages.
  struct Line {
    std::string place;  ///< "file:line"
    std::string function;
    Seconds seconds = 0;
  };

  [[nodiscard]] Seconds seconds() const {
    Seconds all = 0;
    for (const Library& library : libraries) all += library.seconds;
    return all;
  }
  /// A handful of samples says nothing.
  [[nodiscard]] bool has_enough_samples() const { return seconds() >= 0.1; }
  [[nodiscard]] Seconds seconds_in(Role role) const {
    Seconds all = 0;
    for (const Library& library : libraries) all += library.role == role ? library.seconds : 0;
    return all;
  }

  Language language = Language::unknown;
  std::vector<Library> libraries;
  std::vector<Line> lines;
  Seconds import_seconds = 0;  ///< the part that went into importing Python modules
  std::string obstacle;        ///< a sentence, if the system refused to have something sampled
};

/// Empty if it is unknown.
const char* name_of(Breakdown::Language language);

}  // namespace shunt
