// The catalogue of cases. Each file that is named after a function here adds one family.
#pragma once

#include "plugins/conformance/judge.hpp"

namespace shunt::conformance {

class Rig;

/// A call, and how to tell whether a device got it right.
struct Trial {
  Call call;
  std::function<void(const Call&, Judge&)> verify;
  /// For an operation that a plugin brings: what its host implementation takes.
  std::function<Seconds(const Call&)> time_on_host;
};

enum class Depth {
  quick,       ///< part of every check
  first_type,  ///< part of a quick one in the first type that the device claims
  full,
};

/// An operation on some numbers.
struct Computation {
  std::string operation;
  DType dtype;
  std::string name;
  Sizes sizes;
  Layout layout;
  std::function<Trial(const Setup&)> make;
  Depth depth = Depth::full;
  bool is_timed = false;
};
using Computations = std::vector<Computation>;

void add_step_cases(Computations& cases);
void add_program_cases(Computations& cases);
void add_statement_cases(Computations& cases);
void add_blas_cases(Computations& cases);
void add_lapack_cases(Computations& cases);
void add_batched_cases(Computations& cases);
void add_array_cases(Computations& cases);
void add_transform_cases(Computations& cases);
void add_attention_cases(Computations& cases);
/// Calls the plugin.
void add_plugin_cases(Computations& cases, const Plugin& plugin);

/// Kernels for the cases that need one, whichever it is. Each throws Skip if there is none.
class Samples {
 public:
  virtual ~Samples() = default;
  /// It is prepared.
  virtual Trial claimed() = 0;
  virtual Trial unclaimed() = 0;
  /// Throws a Fault if the device's answer is wrong.
  virtual void verify(const Trial& trial) const = 0;
};

/// The device does not offer what the case is about.
struct Unclaimed {};

/// A rule of the plugin interface itself.
struct Probe {
  const char* topic;
  const char* name;
  void (*run)(Rig& rig, Samples& samples);
  Depth depth = Depth::quick;
  bool needs_the_process = false;  ///< see Request::has_the_process
};
using Probes = std::vector<Probe>;

void add_copy_probes(Probes& probes);
void add_queue_probes(Probes& probes);
void add_error_probes(Probes& probes);
void add_leak_probes(Probes& probes);

}  // namespace shunt::conformance
