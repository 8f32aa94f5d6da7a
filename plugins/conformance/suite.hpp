// The conformance suite: all that a device claims, checked against plain arithmetic. See docs/check.md.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/seconds.hpp"

namespace shunt {
class Plugin;
}

namespace shunt::conformance {

/// A product's sizes. Other cases take as many of them as they have axes.
struct Sizes {
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
};

struct Request {
  bool quick = false;
  /// False in someone else's program, whose memory use would pass for a leak, and which must not be put at
  /// risk by calls that shunt never makes.
  bool has_the_process = true;
  // Each filter is empty for all.
  std::vector<std::string> operations;
  std::vector<std::string> dtypes;
  std::string part_of_name;
  std::optional<Sizes> sizes;
  std::optional<double> tolerance;  ///< relative; it replaces the stated ones
  Seconds timeout = 60;
  Seconds preparation_timeout = 600;
};

enum class Outcome {
  passed,
  skipped,  ///< the device claims it, but it was not judged
  failed,
  hung,
  crashed,  ///< only a process that watches the suite can tell
};

/// Its text is printable ASCII.
struct Result {
  std::string operation;
  std::string dtype;  ///< empty for the cases that are not about an operation
  std::string name;
  Outcome outcome = Outcome::passed;
  std::string detail;
  double error = 0;  ///< relative, where it came nearest to `tolerance`
  double tolerance = 0;
  Seconds seconds = 0;  ///< these two are 0 if it was not timed
  Seconds cpu_seconds = 0;

  [[nodiscard]] bool is_a_failure() const { return outcome >= Outcome::failed; }
  /// "gemm float32, NN 37x29x43 strided"
  [[nodiscard]] std::string title() const;
};

class Listener {
 public:
  virtual ~Listener() = default;
  /// No `end` follows if the device does not claim the case.
  virtual void begin(const Result& result) = 0;
  virtual void end(const Result& result) = 0;
  /// The device hangs if the next call of the listener takes longer than this, which may be infinite.
  virtual void allow(Seconds seconds) = 0;
};

/// Opens the device for itself. Speed is measured only if `cpu` is given. A run that proves nothing ends with
/// a failure that says so.
void check_device(const Plugin& plugin, int index, const Plugin* cpu, const Request& request,
                  Listener& listener);

/// What the filters can name. The first leaves out the operations that plugins bring.
std::vector<std::string> operation_names();
std::vector<std::string> dtype_names();

const char* name_of(Outcome outcome);

/// One line of printable ASCII, which can neither command a terminal nor spoil JSON.
std::string plain_text(std::string_view text);

}  // namespace shunt::conformance
