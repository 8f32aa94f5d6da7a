// The words in which the routines of core/operations/ describe their arguments.
#pragma once

#include "core/kernel/operation.hpp"

namespace shunt::routines {

using enum RoutineArgument::Role;
using Arguments = std::vector<RoutineArgument>;
using Modes = std::string_view;

inline Triangle::Side side_of(char uplo) {
  return uplo == 'U' ? Triangle::Side::upper : Triangle::Side::lower;
}

inline RoutineArgument factor(char trans, RoutineAxis rows, RoutineAxis columns) {
  return trans == 'N' ? RoutineArgument{read, rows, columns} : RoutineArgument{read, columns, rows};
}
inline RoutineArgument sum(const RoutineCall& call, Triangle::Side side = Triangle::Side::whole) {
  return {call.beta == 0.0 ? written : updated, axis_m, axis_n, side};
}
inline RoutineArgument vector(RoutineArgument::Role role, int64_t length, DType dtype) {
  return {.role = role, .rows = length, .columns = 1, .dtype = dtype};
}
inline RoutineArgument info() { return vector(written, 1, int32); }

/// One that runs whole.
constexpr Operation routine_of(const char* name, const Operation::Routine& routine,
                               bool has_many_answers = false) {
  return {.name = name,
          .kind = Operation::Kind::routine,
          .work = work_of_a_routine,
          .routine = routine,
          .has_many_answers = has_many_answers};
}

}  // namespace shunt::routines
