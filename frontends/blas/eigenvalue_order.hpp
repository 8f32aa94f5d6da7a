// A general matrix's eigenvalues come in an order of each library's own. If a device has given them once, and
// the original then has to take a call on that matrix, its answer is rearranged to fit.
#pragma once

#include "frontends/blas/call.hpp"

namespace shunt::blas {

/// After a device has answered a call of geev. Any of the program's libraries may make the next.
void note_order(uint64_t fingerprint, const Original& original, const Call& call);

/// After the original has. Moves each eigenvalue, with its vectors, to where the device had the nearest.
/// False if no order is noted for the matrix.
bool put_in_noted_order(uint64_t fingerprint, const Original& original, const Call& call);

}  // namespace shunt::blas
