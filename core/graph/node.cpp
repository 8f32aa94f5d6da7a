#include "core/graph/node.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/graph/map_call.hpp"
#include "core/types/shape.hpp"

namespace shunt {
namespace {

constexpr int64_t least_inflated_elements = int64_t{1} << 16;
constexpr int64_t least_inflation = 4;

std::atomic<uint64_t> stored_bytes = 1;

/// Whether it is better read than computed again, as data is.
bool counts_as_data(const NodeKind& how, const Inputs& inputs, int64_t elements) {
  if (!is_fusable(how)) return true;
  const auto* step = std::get_if<node_kind::Elementwise>(&how);
  const auto* map =
      std::get_if<node_kind::Map>(is_one_of<node_kind::Pick>(how) ? &inputs.front()->kind() : &how);
  if (map != nullptr && map->call->has_rows) return true;
  const bool is_costly =
      map != nullptr ? map->call->is_costly : step != nullptr && shunt_is_a_draw(step->opcode);
  return is_costly && elements <= most_costly_elements_to_store;
}

}  // namespace

Node::Node(DType dtype, std::span<const int64_t> extents, NodeKind&& kind, State&& state)
    : dtype_(dtype),
      extents_(extents.begin(), extents.end()),
      elements_(element_count(extents)),
      kind_(std::move(kind)),
      state_(std::move(state)) {
  if (state_.storage) {
    pending_graph_ = pending_graph_when_stored();
    stored_bytes += static_cast<uint64_t>(bytes());
  }
  for (const NodePtr& input : state_.inputs) {
    const PendingGraph its = input->pending_graph();
    pending_graph_ = {std::max(pending_graph_.source_elements, std::min(its.source_elements, elements_)),
                      std::max(pending_graph_.depth, its.depth + 1),
                      std::max(pending_graph_.inflated_depth, its.inflated_depth + 1),
                      pending_graph_.bytes + its.bytes,
                      std::max(pending_graph_.measured_at, its.measured_at),
                      std::max(pending_graph_.largest_bytes, its.largest_bytes),
                      std::max(pending_graph_.oversized_elements, its.oversized_elements),
                      pending_graph_.has_small_updates || its.has_small_updates,
                      pending_graph_.stored,
                      pending_graph_.temporaries};
    if (its.stored.latest != 0) pending_graph_.stored.join_if_newer(its.stored);
    if (its.temporaries.latest != 0) pending_graph_.temporaries.join(its.temporaries);
  }
  if (!is_fusable(kind_)) {
    const bool is_oversized = is_one_of<node_kind::Reduce>(kind_) &&
                              elements_ > most_elements_worth_storing &&
                              elements_ > least_inflation * pending_graph_.source_elements;
    pending_graph_.oversized_elements = is_oversized ? elements_ : 0;
    if (!state_.storage) pending_graph_.temporaries = AccumulatedTerms::of(bytes());
  }
  if (counts_as_data(kind_, state_.inputs, elements_)) pending_graph_.source_elements = elements_;
  pending_graph_.has_small_updates |= is_a_small_update();
  is_inflated_ =
      elements_ >= least_inflated_elements && elements_ > least_inflation * pending_graph_.source_elements;
  if (!is_inflated_) pending_graph_.inflated_depth = 0;
}

// A chain of a million nodes would overflow the stack if each destructor ran the next, so inner ones hand
// their inputs to the outermost.
Node::~Node() {
  thread_local Inputs* doomed = nullptr;
  if (state_.inputs.empty()) return;
  if (doomed != nullptr) {
    for (NodePtr& input : state_.inputs) doomed->push_back(std::move(input));
    return;
  }
  doomed = &state_.inputs;
  while (!doomed->empty()) {
    const NodePtr next = std::move(doomed->back());
    doomed->pop_back();
  }
  doomed = nullptr;
}

double Node::bytes() const { return static_cast<double>(elements_) * static_cast<double>(bytes_of(dtype_)); }

bool Node::is_a_small_update() const {
  const auto* update = std::get_if<node_kind::Update>(&kind_);
  return update != nullptr && shunt::is_a_small_update(bytes(), element_count(update->part.shape), elements_);
}

PendingGraph Node::pending_graph_when_stored() const {
  const auto* data = std::get_if<node_kind::Data>(&kind_);
  const bool is_borrowed = data != nullptr && data->is_borrowed;
  return {.source_elements = elements_,
          .bytes = bytes(),
          .largest_bytes = bytes(),
          .stored = is_borrowed ? AccumulatedTerms{} : AccumulatedTerms::of(bytes())};
}

Node::State Node::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

PendingGraph Node::pending_graph() const {
  const std::lock_guard lock(mutex_);
  return pending_graph_;
}

void Node::settle(std::shared_ptr<Storage> storage) {
  State before;  // destroyed after the lock is released
  const std::lock_guard lock(mutex_);
  if (state_.storage) return;
  before = std::exchange(state_, State{.storage = std::move(storage)});
  pending_graph_ = pending_graph_when_stored();
  stored_bytes += static_cast<uint64_t>(bytes());
}

uint64_t Node::bytes_ever_stored() { return stored_bytes; }

void Node::mark_submitted(bool is_awaited) {
  const std::lock_guard lock(mutex_);
  pending_graph_ = pending_graph_when_stored();
  pending_graph_.measured_at = stored_bytes;
  state_.is_awaited = is_awaited;
}

void Node::mark_computed() {
  const std::lock_guard lock(mutex_);
  state_.computed_before = true;
}

void Node::correct_pending_graph(const PendingGraph& measured) {
  const std::lock_guard lock(mutex_);
  if (!state_.storage) pending_graph_ = measured;
}

}  // namespace shunt
