#pragma once

#include <functional>
#include <shunt/routines.hpp>

#include "backends/source/job.hpp"

/// trsm by substitution. CLBlast's multiplies by the inverses of the diagonal blocks, which leaves residuals
/// hundreds of times LAPACK's bound if a block is ill conditioned.
namespace shunt::source {

/// The source of the kernel `substitute`, which solves with one diagonal block. It makes no job.
extern const Generator substitution;

struct TriangularSteps {
  int64_t group_threads;
  std::function<void(const Launch&)> launch;
  std::function<void(const plugin::Level3&)> multiply;
};

void solve_triangular(const plugin::Level3& routine, const TriangularSteps& steps);

}  // namespace shunt::source
