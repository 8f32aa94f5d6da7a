#pragma once

#include "frontends/blas/call.hpp"

/// What BLAS and LAPACK demand of their arguments. Like `call.hpp`, it needs nothing but libc.
namespace shunt::blas {

struct MatrixShape {
  int64_t rows;
  int64_t columns;  ///< 0 if the routine does not touch it
};

/// Of `call.matrices[index]`. The modes must be valid.
MatrixShape shape_of(Id id, const Call& call, int index);

/// True only if the routine will not call its error handler. The workspace is left out.
bool has_valid_arguments(const Routine& routine, const Call& call);

/// For a call whose other arguments are valid. It may ask the original.
bool has_enough_workspace(const Original& original, const Call& call);

}  // namespace shunt::blas
