#include "frontends/blas/validity.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace shunt::blas {
namespace {

constexpr MatrixShape untouched{1, 0};

MatrixShape oriented(char trans, int64_t rows, int64_t columns) {
  return trans == 'N' ? MatrixShape{rows, columns} : MatrixShape{columns, rows};
}

MatrixShape shape_in_svd(Id id, const Call& call, int index) {
  const int64_t m = call.sizes[0];
  const int64_t n = call.sizes[1];
  if (index == 0) return {m, n};
  const bool is_u = index == 1;
  char job = call.modes[id == Id::gesvd && !is_u ? 1 : 0];
  // gesdd writes the larger set of vectors over a, and the other one as usual.
  if (id == Id::gesdd && job == 'O' && is_u == (m < n)) job = 'A';
  if (job != 'A' && job != 'S') return untouched;
  const int64_t count = job == 'S' ? std::min(m, n) : (is_u ? m : n);
  return is_u ? MatrixShape{m, count} : MatrixShape{count, n};
}

bool has_valid_modes(const Routine& routine, const Call& call) {
  const char* choice = routine.modes;
  for (int i = 0; i < routine.mode_count; ++i, ++choice) {
    bool found = false;
    for (; *choice != ' ' && *choice != '\0'; ++choice) found = found || *choice == call.modes[i];
    if (!found) return false;
  }
  return routine.id != Id::gesvd || call.modes[0] != 'O' || call.modes[1] != 'O';
}

/// The lengths that LAPACK's documentation promises to be enough.
std::array<double, 3> documented_workspace(const Signature& signature, const Call& call) {
  const auto n = static_cast<double>(call.sizes[0]);
  const auto second = static_cast<double>(call.sizes[1]);
  const double lesser = std::min(n, second);
  const double greater = std::max(n, second);
  const char job = call.modes[0];
  switch (signature.routine->id) {
    case Id::getri: return {n};
    case Id::sytrf: return {1};
    case Id::geev: return {(signature.is_complex() ? 2 : job == 'V' || call.modes[1] == 'V' ? 4 : 3) * n};
    case Id::geqrf:
    case Id::orgqr:
    case Id::ungqr: return {second};
    case Id::ormqr:
    case Id::unmqr: return {job == 'L' ? second : n};
    case Id::syev:
    case Id::sygv: return {(3 * n) - 1};
    case Id::heev:
    case Id::hegv: return {(2 * n) - 1};
    case Id::syevr: return {26 * n, 10 * n};
    case Id::heevr: return {2 * n, 24 * n, 10 * n};
    case Id::syevx:
    case Id::sygvx: return {8 * n};
    case Id::heevx:
    case Id::hegvx: return {2 * n};
    case Id::sygvd:
    case Id::syevd:
      return job == 'N' ? std::array{(2 * n) + 1, 1.0, 0.0}
                        : std::array{1 + (6 * n) + (2 * n * n), 3 + (5 * n), 0.0};
    case Id::hegvd:
    case Id::heevd:
      return job == 'N' ? std::array{n + 1, n, 1.0}
                        : std::array{(2 * n) + (n * n), 1 + (5 * n) + (2 * n * n), 3 + (5 * n)};
    case Id::gesvd:
      return {signature.is_complex() ? (2 * lesser) + greater : std::max((3 * lesser) + greater, 5 * lesser)};
    case Id::gesdd:
      if (signature.is_complex())
        return {((job == 'N' ? 0 : job == 'O' ? 2 : 1) * lesser * lesser) + (3 * lesser) + greater};
      if (job == 'N') return {(3 * lesser) + std::max(greater, 7 * lesser)};
      if (job == 'O') return {(3 * lesser) + std::max(greater, (5 * lesser * lesser) + (4 * lesser))};
      // The manual leaves out that a matrix that is only a little oblong needs its longer side.
      return {(4 * lesser * lesser) + (7 * lesser) + (job == 'A' || greater < 2 * lesser ? greater : 0)};
    default: return {HUGE_VAL};  // gelsd's depends on how the library was tuned
  }
}

std::array<double, 3> wanted_workspace(const Original& original, Call call) {
  Word answers[3][2]{};
  int64_t info = 0;
  for (int i = 0; i < 3; ++i) call.workspaces[i] = {answers[i], -1};
  call.info = &info;
  make_call(original, call);
  const bool ends_with_integers = original.routine->parameters.find('I') != std::string_view::npos;
  std::array<double, 3> lengths{info == 0 ? 0 : HUGE_VAL};
  for (int i = 0; i < original.routine->workspace_count && info == 0; ++i) {
    lengths[i] = ends_with_integers && i == original.routine->workspace_count - 1
                     ? static_cast<double>(original.integer_at(answers[i]))
                     : original.real_at(answers[i]);
  }
  return lengths;
}

}  // namespace

MatrixShape shape_of(Id id, const Call& call, int index) {
  const auto [x, y, z] = call.sizes;
  const Routine& routine = routine_of(id);
  switch (id) {
    case Id::gemm:
      if (index == 2) return {x, y};
      return index == 0 ? oriented(call.modes[0], x, z) : oriented(call.modes[1], z, y);
    case Id::syrk:
    case Id::herk:
    case Id::syr2k:
    case Id::her2k:
      return index == routine.matrix_count - 1 ? MatrixShape{x, x} : oriented(call.modes[1], x, y);
    case Id::getrs:
    case Id::gesv:
    case Id::potrs:
    case Id::sytrs:
    case Id::sytrs2:
    case Id::trtrs:
    case Id::posv: return {x, index == 0 ? x : y};
    case Id::ormqr:
    case Id::unmqr: return index == 0 ? MatrixShape{call.modes[0] == 'L' ? x : y, z} : MatrixShape{x, y};
    case Id::geev: return index > 0 && call.modes[index - 1] == 'N' ? untouched : MatrixShape{x, x};
    case Id::gesdd:
    case Id::gesvd: return shape_in_svd(id, call, index);
    case Id::gelsd: return index == 0 ? MatrixShape{x, y} : MatrixShape{std::max(x, y), z};
    default: break;
  }
  if (routine.has_a_range() && index == routine.matrix_count - 1)
    return call.modes[0] == 'N' ? untouched : MatrixShape{x, call.wanted};
  if (routine.work == Work::by_side && index == 0)
    return call.modes[0] == 'L' ? MatrixShape{x, x} : MatrixShape{y, y};
  return {x, routine.size_count == 1 ? x : y};
}

bool has_valid_arguments(const Routine& routine, const Call& call) {
  if (!has_valid_modes(routine, call) || std::ranges::min(call.sizes) < 0) return false;
  const auto [x, y, z] = call.sizes;
  if ((routine.id == Id::orgqr || routine.id == Id::ungqr) && (y > x || z > y)) return false;
  if ((routine.id == Id::ormqr || routine.id == Id::unmqr) && z > (call.modes[0] == 'L' ? x : y))
    return false;
  if (x > 0 && routine.has_a_range() &&
      (call.first_wanted < 0 || call.wanted < 1 || call.first_wanted + call.wanted > x))
    return false;
  for (int i = 0; i < routine.matrix_count; ++i) {
    if (call.matrices[i].length < std::max<int64_t>(1, shape_of(routine.id, call, i).rows)) return false;
  }
  return true;
}

bool has_enough_workspace(const Original& original, const Call& call) {
  const auto covers = [&](const std::array<double, 3>& lengths) {
    for (int i = 0; i < original.routine->workspace_count; ++i) {
      if (static_cast<double>(call.workspaces[i].length) < std::max(1.0, lengths[i])) return false;
    }
    return true;
  };
  return covers(documented_workspace(original, call)) || covers(wanted_workspace(original, call));
}

}  // namespace shunt::blas
