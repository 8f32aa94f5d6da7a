#include "frontends/blas/lowering.hpp"

#include <algorithm>

#include "core/operations/operations.hpp"
#include "runtime/evaluate/runtime.hpp"

namespace shunt::blas {
namespace {

using Array = Call::Array;

/// For U and for V', what gesvd would be asked.
std::array<char, 2> svd_jobs(Id id, const Call& call) {
  const char job = call.modes[0];
  if (id == Id::gesvd) return {job, call.modes[1]};
  if (job != 'O') return {job, job};
  return call.sizes[0] >= call.sizes[1] ? std::array{'O', 'S'} : std::array{'S', 'O'};
}

std::string modes_for(Id id, const Call& call) {
  if (id == Id::syevr) return {call.modes[0], call.modes[2]};
  if (id != Id::gesdd && id != Id::gesvd) return call.modes;
  const std::array jobs = svd_jobs(id, call);
  if (jobs[0] == 'N' && jobs[1] == 'N') return "N";
  // On the shorter side, all the vectors are no more than some.
  return jobs[call.sizes[0] >= call.sizes[1] ? 0 : 1] == 'A' ? "A" : "S";
}

std::array<int64_t, 3> sizes_for(const Routine& routine, const Call& call) {
  const auto [x, y, z] = call.sizes;
  if (routine.size_count == 3) return {x, y, z};
  switch (routine.work) {
    case Work::by_side: return {x, y, call.modes[0] == 'L' ? x : y};
    case Work::by_lesser:
    case Work::by_vectors: return {x, y, std::min(x, y)};
    case Work::cubed: return {x, x, x};
    default: return {x, x, y};
  }
}

/// Where the operation's inputs and then its outputs are to be found or put, but for `info`. A vector has no
/// leading dimension, and an output that the caller does not want has no memory.
std::vector<Array> places_for(Id id, const Call& call, int64_t* pivots) {
  const auto [a, b, c] = call.matrices;
  const Array vector{call.others[0]};
  switch (id) {
    case Id::getrf:
    case Id::getrs:
    case Id::gesv: return {a, {pivots}, b};
    case Id::getri: return {{pivots}, a};
    case Id::orgqr: return {vector, a};
    case Id::syev:
    case Id::syevd:
    case Id::heevd:
    case Id::geqrf: return {a, vector};
    case Id::syevr: return {call.modes[0] == 'V' ? b : a, {call.others[syevr_w]}};
    case Id::gelsd: return {a, b, vector};
    case Id::gesdd:
    case Id::gesvd: break;
    default: return {a, b, c};
  }
  const auto place_of = [&](char job, Array own) {
    if (job == 'N') return Array{};
    return job == 'O' ? call.matrices[0] : own;
  };
  const std::array jobs = svd_jobs(id, call);
  return {a, vector, place_of(jobs[0], b), place_of(jobs[1], c)};
}

bool reads_pivots(Id id) { return id == Id::getrs || id == Id::getri; }

}  // namespace

const Operation& operation_for(Id id) {
  if (id == Id::syev || id == Id::heevd || id == Id::syevr) return routine_named("syevd");
  return routine_named(id == Id::gesvd ? "gesdd" : routine_of(id).name);
}

KernelGraph graph_for(const Original& original, const Call& call) {
  const Routine& routine = *original.routine;
  const auto [m, n, k] = sizes_for(routine, call);
  KernelGraph graph = graph_of({&operation_for(routine.id),
                                static_cast<DType>(original.dtype),
                                modes_for(routine.id, call),
                                m,
                                n,
                                k,
                                {call.alpha[0], call.alpha[1]},
                                {call.beta[0], call.beta[1]}});
  Kernel& kernel = graph.kernels.front();
  kernel.alias = routine.name;
  if (is_float32_product(kernel)) kernel.precision = Runtime::instance().options()->precision;
  return graph;
}

Lowered::Lowered(const Original& original, const Call& call)
    : original_(original), call_(call), graph_(graph_for(original, call)) {
  const Routine& routine = *original.routine;
  Kernel& kernel = graph_.kernels.front();
  if (call.pivots != nullptr)
    pivots_.resize(static_cast<size_t>(std::min(kernel.extents[axis_m], kernel.extents[axis_n])));
  for (size_t i = 0; i < pivots_.size() && reads_pivots(routine.id); ++i)
    pivots_[i] = original.integer_at(call.pivots, static_cast<int64_t>(i));

  const auto copy_at = [&](const Array& place, const Operand& operand) {
    return HostCopy::of_user(
        place.data, place.length == 0 ? Layout{} : Layout{kernel.extents[operand.axes[0]], place.length});
  };
  const std::vector<Array> places = places_for(routine.id, call, pivots_.data());
  auto place = places.begin();
  for (const Operand& input : kernel.inputs)
    graph_.values[input.value].storage = Storage::on_host(copy_at(*place++, input));
  for (Output& output : kernel.outputs) {
    const Array to = routine.is_lapack() && &output == &kernel.outputs.back() ? Array{&info_} : *place++;
    destinations_[output.value] = copy_at(to, output);
    if (!output.updates) continue;
    graph_.values[*output.updates].storage =
        Storage::on_host(copy_at(routine.id == Id::syevr ? call.matrices[0] : to, output));
  }
}

void Lowered::deliver() const {
  const Routine& routine = *original_.routine;
  if (!routine.is_lapack()) return;
  if (routine.workspace_count > 0) {
    // Each work array is to begin with its best length, which is what a query writes there.
    Call query = call_;
    for (Array& workspace : query.workspaces) workspace.length = -1;
    make_call(original_, query);
  }
  original_.set_integer(call_.info, 0, 0);
  for (size_t i = 0; i < pivots_.size() && !reads_pivots(routine.id); ++i)
    original_.set_integer(call_.pivots, static_cast<int64_t>(i), pivots_[i]);

  const int64_t n = call_.sizes[0];
  if (routine.id == Id::gelsd)
    original_.set_integer(call_.others[gelsd_rank], 0, std::min(n, call_.sizes[1]));
  if (routine.id != Id::syevr) return;
  original_.set_integer(call_.others[syevr_m], 0, n);
  // Any row of any vector may be nonzero.
  for (int64_t i = 0; i < 2 * n && call_.modes[0] == 'V'; ++i)
    original_.set_integer(call_.others[syevr_isuppz], i, i % 2 == 0 ? 1 : n);
}

}  // namespace shunt::blas
