// A general matrix's eigenvalues come in an order of each library's own. If a device has given them once, and
// the original then has to take a call on that matrix, its answer is rearranged to fit.
#pragma once

#include "frontends/blas/call.hpp"
#include "runtime/check/host_matrix.hpp"

namespace shunt::blas {

/// Those that a call of geev has just given.
HostVector general_eigenvalues_of(const Original& original, const Call& call);

/// Moves each of them, with its vectors, to where the nearest of `earlier` stood.
void put_in_order_of(const HostVector& earlier, const Original& original, const Call& call);

}  // namespace shunt::blas
