#include "frontends/blas/lowering.hpp"

#include <algorithm>
#include <cstring>

#include "core/operations/operations.hpp"
#include "frontends/blas/linpack.hpp"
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

std::string modes_for(const Original& original, const Call& call) {
  const Routine& routine = *original.routine;
  const Id id = routine.id;
  if (routine.is_generalised())
    return {'V', call.modes[routine.mode_count - 1], static_cast<char>('0' + problem_type(original, call))};
  if (routine.finds_eigenvalues()) return {call.modes[0], call.modes[routine.mode_count - 1]};
  if (id == Id::geev) return call.modes[0] == 'V' ? "B" : "R";
  if (id == Id::trtrs) return std::string("L") + call.modes;
  if (id != Id::gesdd && id != Id::gesvd) return call.modes;
  const std::array jobs = svd_jobs(id, call);
  if (jobs[0] == 'N' && jobs[1] == 'N') return "N";
  // On the shorter side, all the vectors are no more than some.
  return jobs[call.sizes[0] >= call.sizes[1] ? 0 : 1] == 'A' ? "A" : "S";
}

std::array<int64_t, 3> sizes_for(const Routine& routine, const Call& call) {
  const auto [x, y, z] = call.sizes;
  if (routine.size_count == 3) return {x, y, z};
  if (routine.id == Id::trtrs) return {x, y, x};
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
std::vector<Array> places_for(const Routine& routine, const Call& call, int64_t* pivots) {
  const Id id = routine.id;
  const auto [a, b, c] = call.matrices;
  const Array vector{call.others[0]};
  if (routine.is_linpack()) return {a, {reflector_factors_of(routine, call)}};
  switch (id) {
    case Id::getrf:
    case Id::getrs:
    case Id::sytrf:
    case Id::sytrs:
    case Id::sytrs2:
    case Id::gesv: return {a, {pivots}, b};
    case Id::getri: return {{pivots}, a};
    case Id::orgqr:
    case Id::ungqr: return {vector, a};
    case Id::ormqr:
    case Id::unmqr: return {a, vector, b};
    case Id::geqrf: return {a, vector};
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

Array eigenvectors_in(const Routine& routine, const Call& call) {
  return call.matrices[routine.has_a_range() && call.modes[0] == 'V' ? routine.matrix_count - 1 : 0];
}

void* eigenvalues_in(const Routine& routine, const Call& call) {
  return call.others[routine.has_a_range() ? place_of(routine, range_w) : routine.is_generalised() ? 1 : 0];
}

bool reads_pivots(Id id) { return id == Id::getrs || id == Id::getri || id == Id::sytrs || id == Id::sytrs2; }

}  // namespace

const Operation& operation_for(Id id) {
  const Routine& routine = routine_of(id);
  if (routine.finds_eigenvalues()) return routine_named(routine.is_generalised() ? "sygvd" : "syevd");
  if (routine.is_linpack()) return routine_named("geqrf");
  switch (id) {
    case Id::trtrs: return routine_named("trsm");
    case Id::sytrs2: return routine_named("sytrs");
    case Id::ungqr: return routine_named("orgqr");
    case Id::unmqr: return routine_named("ormqr");
    case Id::gesvd: return routine_named("gesdd");
    default: return routine_named(routine.name);
  }
}

KernelGraph graph_for(const Original& original, const Call& call) {
  const Routine& routine = *original.routine;
  const auto [m, n, k] = sizes_for(routine, call);
  KernelGraph graph = graph_of({&operation_for(routine.id),
                                static_cast<DType>(original.dtype),
                                modes_for(original, call),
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
  if (call.pivots != nullptr && !routine.is_linpack())
    pivots_.resize(static_cast<size_t>(std::min(kernel.extents[axis_m], kernel.extents[axis_n])));
  for (size_t i = 0; i < pivots_.size() && reads_pivots(routine.id); ++i)
    pivots_[i] = original.integer_at(call.pivots, static_cast<int64_t>(i));

  const auto copy_at = [&](const Array& place, const Operand& operand) {
    return HostCopy::of_user(
        place.data, place.length == 0 ? Layout{} : Layout{kernel.extents[operand.axes[0]], place.length});
  };
  const std::vector<Array> places = places_of_operands();
  auto place = places.begin();
  for (const Operand& input : kernel.inputs)
    graph_.values[input.value].storage = Storage::on_host(copy_at(*place++, input));
  for (Output& output : kernel.outputs) {
    const Array to = !routine.runs_as_blas() && &output == &kernel.outputs.back() ? Array{&info_} : *place++;
    destinations_[output.value] = copy_at(to, output);
    if (!output.updates) continue;
    graph_.values[*output.updates].storage = Storage::on_host(copy_at(
        routine.finds_eigenvalues() && &output == &kernel.outputs.front() ? call.matrices[0] : to, output));
  }
  if (call.waives_factors) destinations_[kernel.outputs[0].value] = {};
}

std::vector<Array> Lowered::places_of_operands() {
  const Routine& routine = *original_.routine;
  const auto room_for = [&](const Output& output) {
    return HostCopy::allocate(graph_.values[output.value].bytes());
  };
  if (routine.id == Id::geev) {
    all_values_ = room_for(kernel().outputs[1]);
    return {call_.matrices[0],
            {all_values_.data},
            call_.modes[1] == 'V' ? call_.matrices[2] : Array{},
            call_.matrices[1]};
  }
  if (!routine.finds_eigenvalues()) return places_for(routine, call_, pivots_.data());
  std::vector<Array> places{eigenvectors_in(routine, call_), {eigenvalues_in(routine, call_)}};
  if (asks_for_less(routine, call_)) {
    all_values_ = room_for(kernel().outputs[kernel().outputs.size() - 2]);
    places[1] = {all_values_.data};
    if (kernel().modes[0] == 'V') {
      all_vectors_ = room_for(kernel().outputs[0]);
      places[0] = {all_vectors_.data, call_.sizes[0]};
    }
  }
  if (routine.is_generalised()) places.insert(places.begin() + 1, call_.matrices[1]);
  return places;
}

void Lowered::deliver_spectrum() const {
  const Routine& routine = *original_.routine;
  const int64_t n = call_.sizes[0];
  const bool wants_vectors = call_.modes[0] == 'V';
  const auto count_up_to = [&](RangeArgument bound) {
    int64_t count = 0;
    while (count < n && original_.real_at(all_values_.data, count) <= range_argument(original_, call_, bound))
      ++count;
    return count;
  };
  const bool has_bounds = routine.has_a_range() && call_.modes[1] == 'V';
  const int64_t first = has_bounds ? count_up_to(range_vl) : call_.first_wanted;
  const int64_t wanted = has_bounds ? count_up_to(range_vu) - first : call_.wanted;
  if (asks_for_less(routine, call_)) {
    const auto bytes = static_cast<int64_t>(shunt_dtype_bytes(original_.dtype));
    const int64_t value_bytes = original_.is_double() ? 8 : 4;
    std::memcpy(eigenvalues_in(routine, call_), all_values_.data + (first * value_bytes),
                static_cast<size_t>(wanted * value_bytes));
    const Array vectors = eigenvectors_in(routine, call_);
    for (int64_t i = 0; i < wanted && wants_vectors; ++i) {
      std::memcpy(static_cast<std::byte*>(vectors.data) + (i * vectors.length * bytes),
                  all_vectors_.data + ((first + i) * n * bytes), static_cast<size_t>(n * bytes));
    }
  }
  if (!routine.has_a_range()) return;
  original_.set_integer(call_.others[place_of(routine, range_m)], 0, wanted);
  if (!wants_vectors) return;
  void* last = call_.others[std::ranges::count(routine.parameters, 'V') - 1];
  if (std::string_view(routine.name).ends_with('x')) {
    for (int64_t i = 0; i < wanted; ++i) original_.set_integer(last, i, 0);  // none has failed
  } else if (!asks_for_less(routine, call_)) {
    // Any row of any vector may be nonzero. For a subset LAPACK does not say, and SciPy gives no room.
    for (int64_t i = 0; i < 2 * n; ++i) original_.set_integer(last, i, i % 2 == 0 ? 1 : n);
  }
}

// A real routine has one array for the real parts, and one for the imaginary parts.
void Lowered::deliver_general_spectrum() const {
  const size_t bytes = static_cast<size_t>(call_.sizes[0]) * shunt_dtype_bytes(original_.dtype);
  std::memcpy(call_.others[0], all_values_.data, bytes);
  if (!original_.is_complex()) std::memcpy(call_.others[1], all_values_.data + bytes, bytes);
}

void Lowered::deliver() const noexcept {
  const Routine& routine = *original_.routine;
  if (routine.is_blas()) return;
  if (routine.is_linpack()) return finish_as_linpack(original_, call_);
  if (routine.workspace_count > 0) {
    // Each work array is to begin with its best length, which is what a query writes there.
    Call query = call_;
    for (Array& workspace : query.workspaces) workspace.length = -1;
    make_call(original_, query);
  }
  original_.set_integer(call_.info, 0, 0);
  for (size_t i = 0; i < pivots_.size() && !reads_pivots(routine.id); ++i)
    original_.set_integer(call_.pivots, static_cast<int64_t>(i), pivots_[i]);

  if (routine.id == Id::gelsd)
    original_.set_integer(call_.others[gelsd_rank], 0, std::min(call_.sizes[0], call_.sizes[1]));
  if (routine.finds_eigenvalues()) deliver_spectrum();
  if (routine.id == Id::geev) deliver_general_spectrum();
}

}  // namespace shunt::blas
