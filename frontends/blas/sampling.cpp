#include "frontends/blas/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/base/stopwatch.hpp"
#include "frontends/blas/lowering.hpp"
#include "frontends/blas/validity.hpp"
#include "planner/cost_model.hpp"

namespace shunt::blas {
namespace {

Call corner_of(Call call, int64_t side) {
  call.first_wanted = 0;
  call.wanted = std::max<int64_t>(1, call.wanted * std::min(side, call.sizes[0]) / call.sizes[0]);
  for (int64_t& size : call.sizes) size = std::min(size, side);
  return call;
}

/// Nothing if the routine did not go to the end. The corner borrows the caller's work arrays and its vectors
/// of results, all of which the call itself is about to overwrite.
std::optional<Seconds> time_of(const Original& original, const Call& whole, Call corner) {
  const Routine& routine = *original.routine;
  const size_t element_bytes = shunt_dtype_bytes(original.dtype);
  std::vector<HostCopy> scratch;
  for (int i = routine.runs_as_blas() ? routine.matrix_count - 1 : 0; i < routine.matrix_count; ++i) {
    const auto [rows, columns] = shape_of(routine.id, corner, i);
    const size_t column_bytes = static_cast<size_t>(rows) * element_bytes;
    std::byte* copy =
        scratch.emplace_back(HostCopy::allocate(column_bytes * static_cast<size_t>(columns))).data;
    const auto* from = static_cast<const std::byte*>(corner.matrices[i].data);
    const size_t pitch = static_cast<size_t>(corner.matrices[i].length) * element_bytes;
    // A square corner of an SVD has results that a wide matrix does not, and the caller has no array for
    // those.
    const bool exists = shape_of(routine.id, whole, i).columns > 0;
    for (size_t column = 0; exists && column < static_cast<size_t>(columns); ++column)
      std::memcpy(copy + (column * column_bytes), from + (column * pitch), column_bytes);
    corner.matrices[i] = {copy, rows};
  }
  // The caller's may name rows outside the corner.
  std::vector<int64_t> pivots(corner.pivots != nullptr ? static_cast<size_t>(corner.sizes[0]) : 0);
  for (int64_t i = 0; i < std::ssize(pivots); ++i) original.set_integer(pivots.data(), i, i + 1);
  corner.pivots = pivots.data();
  std::array<int64_t, 2> indices{1, corner.wanted};
  if (routine.has_a_range()) {
    // Between the caller's bounds, the corner may have any number of eigenvalues.
    if (corner.modes[1] == 'V') corner.modes[1] = 'I';
    corner.others[place_of(routine, range_il)] = &indices.front();
    corner.others[place_of(routine, range_iu)] = &indices.back();
  }
  int64_t info = 0;
  corner.info = &info;
  if (!has_enough_workspace(original, corner)) return std::nullopt;

  const Stopwatch stopwatch;
  make_call(original, corner);
  return info == 0 ? std::optional(stopwatch.elapsed()) : std::nullopt;
}

}  // namespace

bool sample_speed(const Original& original, const Call& call, Device& device) {
  constexpr double largest_share = 1.0 / 20;
  constexpr double share_for_precision = 1.0 / 50;
  constexpr Seconds shortest_to_trust = 1e-3;
  // A product reaches its full speed early. A factorisation goes on gaining, and not always as the model has
  // it.
  const bool keeps_gaining = !original.routine->runs_as_blas();
  const double most_disagreement = keeps_gaining ? 3 : 1.4;
  const Seconds long_enough = keeps_gaining ? 100e-3 : 10e-3;
  const auto work_in = [&](const Call& part) {
    const KernelGraph graph = graph_for(original, part);
    return compute_time(*device.profile(), graph, graph.kernels.front()).value_or(0);
  };
  const double whole_work = work_in(call);
  bool trusted = false;
  double pace = 0;
  double gain = 1;
  double work = 0;
  for (int64_t side = keeps_gaining ? 64 : 128; !trusted || pace * work < long_enough; side *= 2) {
    const Call corner = corner_of(call, side);
    const double share = work_in(corner) / whole_work;
    if (share > (trusted ? share_for_precision : largest_share)) break;
    const std::optional<Seconds> seconds = time_of(original, call, corner);
    if (!seconds) return false;
    work = share * whole_work;
    double next = *seconds / work;
    // The first run of a size also touches more of the library's buffers.
    if (share < largest_share / 8)
      next = std::min(next, time_of(original, call, corner).value_or(*seconds) / work);
    const bool agrees = std::max(pace, next) < most_disagreement * std::min(pace, next);
    trusted = trusted || (agrees && next * work >= shortest_to_trust);
    if (keeps_gaining) {
      constexpr double most_gain = 1.5;
      const double doublings_left =
          std::log2(static_cast<double>(std::ranges::max(call.sizes)) / static_cast<double>(side));
      gain = std::pow(std::clamp(pace / next, 1.0, most_gain), std::min(doublings_left, 3.0));
    }
    pace = trusted && !(keeps_gaining && agrees) ? std::min(pace, next) : next;
  }
  if (trusted) {
    device.history().extrapolate(graph_for(original, call).kernels.front(), whole_work,
                                 pace / gain * whole_work);
  }
  return trusted;
}

}  // namespace shunt::blas
