#include "core/fusion/snapshot.hpp"

#include <algorithm>
#include <bit>
#include <memory_resource>
#include <unordered_map>

#include "core/graph/map_call.hpp"
#include "core/kernel/custom_operation.hpp"
#include "core/kernel/named_call.hpp"

namespace shunt {
namespace {

/// Writes a node's kind as words, but for its scalars.
struct Describer {
  void add(const auto& list) const {
    words.push_back(static_cast<int64_t>(list.size()));
    words.insert(words.end(), list.begin(), list.end());
  }
  void add(const Shape& extents, const Access& access) const {
    add(extents);
    add(access.strides);
    words.push_back(access.offset);
  }

  void operator()(const auto& /*has_no_parameters*/) const {}
  void operator()(const node_kind::Elementwise& step) const { words.push_back(step.opcode); }
  void operator()(const node_kind::View& view) const { add(shape, view.access); }
  void operator()(const node_kind::Reduce& reduce) const {
    words.push_back(reduce.reduction);
    add(shape);
    add(reduce.reduced);
    add(reduce.strides);
  }
  void operator()(const node_kind::Assemble& whole) const {
    for (const node_kind::Assemble::Part& part : whole.parts) add(part.shape, part.place);
  }
  void operator()(const node_kind::Map& map) const {
    const Body& body = map.call->body;
    add(shape);
    add(body.results);
    words.insert(words.end(), {static_cast<int64_t>(map.call->input_count), std::ssize(body.steps)});
    for (const auto& [opcode, dtype, operands] : body.steps) {
      words.insert(words.end(), {std::bit_cast<int64_t>(std::array{(opcode << 8) + dtype, operands[0]}),
                                 std::bit_cast<int64_t>(std::array{operands[1], operands[2]})});
    }
  }
  void operator()(const node_kind::Pick& pick) const { words.push_back(static_cast<int64_t>(pick.result)); }
  void operator()(const node_kind::Gemm& /*gemm*/) const { add(shape); }
  void operator()(const node_kind::Call& output) const {
    const Kernel& kernel = output.call->kernel;
    words.push_back(std::bit_cast<int64_t>(kernel.operation));
    add(kernel.extents);
    words.push_back(static_cast<int64_t>(kernel.modes.size()));
    words.insert(words.end(), kernel.modes.begin(), kernel.modes.end());
    if (CustomOperation::of(kernel) == nullptr) return;
    // Its attributes may decide its cost and which devices can run it, so no plan serves other values.
    for (const shunt_scalar scalar : kernel.scalars) words.push_back(std::bit_cast<int64_t>(scalar));
  }

  std::vector<int64_t>& words;
  const Shape& shape;
};

// Beside a long body, storing its results costs nothing. It pays if the elements are too few to fill a device
// in the way that a reduction shares them out, or if the program may ask again for what took long.
bool is_worth_storing(const MapCall& call, int64_t elements, bool is_held) {
  constexpr double least_element_flops = 4096;
  constexpr int64_t few_elements = int64_t{1} << 16;
  const double flops = call.element_flops * static_cast<double>(elements);
  if (call.element_flops < least_element_flops) return false;
  if (elements <= few_elements) return flops >= 1e8;
  return is_held && flops >= 1e10 && elements <= most_costly_elements_to_store;
}

class Walk {
 public:
  Walk() {
    constexpr size_t usual_entries = 16;
    snapshot_.entries.reserve(usual_entries);
    snapshot_.description.reserve(8 * usual_entries);
    path_.reserve(usual_entries);
    identities_.reserve(usual_entries);
  }

  void add_root(const NodePtr& root) {
    enter(root);
    while (!path_.empty()) {
      Visit& visit = path_.back();
      if (visit.next_input < visit.state.inputs.size()) {
        enter(visit.state.inputs[visit.next_input++]);
      } else {
        leave(visit);
        path_.pop_back();
      }
    }
    snapshot_.roots.push_back(entry_of_.at(root.get()));
  }

  Snapshot finish() && {
    for (const size_t map : maps_) add_other_results(map);
    for (const size_t root : snapshot_.roots) {
      snapshot_.entries[root].stored = snapshot_.entries[root].held = true;
      snapshot_.description.push_back(static_cast<int64_t>(root));
    }
    for (Snapshot::Entry& entry : snapshot_.entries) {
      // A stale count only decides whether a value is kept or computed again.
      entry.held = entry.held || static_cast<size_t>(entry.node.use_count()) > entry.references + 1;
    }
    // Besides this list, a twin has the consumer through which it was found.
    for (const auto& [node, index] : snapshot_.twins) snapshot_.entries[index].held |= node.use_count() > 2;
    for (const size_t map : maps_) decide_on(snapshot_.entries[map]);
    return std::move(snapshot_);
  }

 private:
  struct Visit {
    NodePtr node;
    Node::State state;
    size_t next_input = 0;
  };
  /// Two entries with equal `words` of the description, and inputs with the same `original`, are one value.
  struct Identity {
    size_t original;
    size_t first_word = 0;
    size_t words = 0;
  };

  /// Those that the program holds and the graph does not use. They cost next to nothing now.
  void add_other_results(size_t map) {
    const MapCall& call = *snapshot_.entries[map].pending<node_kind::Map>()->call;
    for (size_t result = 0; result < call.results.size(); ++result) {
      NodePtr node = call.results[result].lock();
      if (!node || entry_of_.contains(node.get()) || node->state().storage) continue;
      ++snapshot_.entries[map].references;
      snapshot_.description.insert(snapshot_.description.end(),
                                   {-2, static_cast<int64_t>(map), static_cast<int64_t>(result)});
      const Node& other = *node;
      add({.node = std::move(node), .dtype = other.dtype(), .elements = other.elements(), .inputs = {map}},
          {snapshot_.entries.size()});
    }
  }

  void decide_on(Snapshot::Entry& map) {
    const MapCall& call = *map.pending<node_kind::Map>()->call;
    const bool is_held = std::ranges::any_of(call.results, [&](const std::weak_ptr<Node>& result) {
      const auto found = entry_of_.find(result.lock().get());
      return found != entry_of_.end() && snapshot_.entries[found->second].held;
    });
    map.runs_alone = call.has_rows || is_worth_storing(call, map.elements, is_held);
    snapshot_.description.push_back(map.runs_alone ? -3 : -4);
  }

  void enter(const NodePtr& node) {
    if (!entry_of_.contains(node.get())) path_.push_back({node, node->state()});
  }

  void leave(Visit& visit) {
    const Node& node = *visit.node;
    Snapshot::Entry entry{std::move(visit.node), std::move(visit.state.storage), node.dtype(),
                          node.elements()};
    entry.stored = entry.storage || visit.state.computed_before;
    entry.inputs.reserve(visit.state.inputs.size());
    for (const NodePtr& input : visit.state.inputs) {
      Snapshot::Entry& its = snapshot_.entries[entry.inputs.emplace_back(entry_of_.at(input.get()))];
      if (its.node == input) ++its.references;
    }

    std::vector<int64_t>& words = snapshot_.description;
    const size_t index = snapshot_.entries.size();
    Identity identity{index, words.size()};
    const bool is_data = entry.storage && !is_one_of<node_kind::Constant>(node.kind());
    words.insert(words.end(), {is_data ? 0 : static_cast<int64_t>(node.kind().index()),
                               static_cast<int64_t>(entry.dtype), entry.elements});
    if (!is_data) std::visit(Describer{words, node.shape()}, node.kind());
    identity.words = words.size() - identity.first_word;
    if (!is_data) identity.original = first_equal_to(entry, identity);

    // Equal constants stay apart, or a kernel's source would depend on its scalars.
    if (identity.original != index && !entry.inputs.empty()) {
      words.resize(identity.first_word);
      entry_of_.emplace(&node, identity.original);
      snapshot_.twins.emplace_back(std::move(entry.node), identity.original);
      return;
    }
    words.push_back((entry.storage ? 1 : 0) + (entry.stored ? 2 : 0) + (node.is_inflated() ? 4 : 0));
    for (const size_t input : entry.inputs) {
      words.push_back(static_cast<int64_t>(input));
      ++snapshot_.entries[input].uses;
    }
    words.push_back(-1);
    if (const auto* view = entry.pending<node_kind::View>(); view != nullptr && view->check)
      snapshot_.entries[entry.inputs[1]].check = view->check;
    if (entry.inputs.size() == 2 && is_one_of<node_kind::View, node_kind::Gather>(node.kind()))
      snapshot_.entries[entry.inputs[1]].stored = true;
    if (const auto* map = entry.pending<node_kind::Map>()) {
      maps_.push_back(index);
      for (size_t table = map->call->input_count; table < entry.inputs.size(); ++table)
        snapshot_.entries[entry.inputs[table]].stored = true;
    }

    const auto* output = entry.pending<node_kind::Call>();
    output != nullptr ? add_outputs(std::move(entry), *output, identity) : add(std::move(entry), identity);
  }

  void add(Snapshot::Entry entry, Identity identity) {
    if (entry.node) entry_of_.emplace(entry.node.get(), snapshot_.entries.size());
    identities_.push_back(identity);
    snapshot_.entries.push_back(std::move(entry));
  }

  void add_outputs(Snapshot::Entry entry, const node_kind::Call& asked, Identity identity) {
    const std::vector<NamedCall::Result>& results = asked.call->results;
    for (size_t i = 0; i < results.size(); ++i) {
      Snapshot::Entry output{.node = i == asked.output ? entry.node : results[i].node.lock(),
                             .dtype = results[i].dtype,
                             .elements = results[i].elements,
                             .stored = true,
                             .check = results[i].check};
      if (entry_of_.contains(output.node.get())) output.node = nullptr;  // another thread has settled it
      if (i == 0) {
        output.inputs = std::move(entry.inputs);
        output.call = asked.call.get();
      }
      if (i != asked.output && output.node) {
        // It holds the same inputs.
        for (const NodePtr& input : path_.back().state.inputs)
          ++snapshot_.entries[entry_of_.at(input.get())].references;
      }
      snapshot_.description.push_back(output.node ? 1 : 0);
      identity.original = snapshot_.entries.size();
      add(std::move(output), identity);
    }
  }

  size_t first_equal_to(const Snapshot::Entry& entry, const Identity& identity) {
    const auto* output = entry.pending<node_kind::Call>();
    if (output != nullptr && (output->call->results.size() > 1 || !output->call->kernel.scalars.empty()))
      return identity.original;
    if (entry.pending<node_kind::Map>() != nullptr) return identity.original;
    const auto original_of = [&](size_t input) { return identities_[input].original; };
    const auto words_of = [&](const Identity& each) {
      return std::span(snapshot_.description).subspan(each.first_word, each.words);
    };
    const auto scalar_of = [](const Snapshot::Entry& each) {
      const auto* constant = std::get_if<node_kind::Constant>(&each.node->kind());
      return constant == nullptr ? 0 : std::bit_cast<int64_t>(constant->value);
    };
    size_t hash = hash_of(words_of(identity)) ^ static_cast<size_t>(scalar_of(entry));
    for (const size_t input : entry.inputs) hash = (hash * 1'000'003) + original_of(input);
    // Two values with one hash are not merged with later ones, which is only slower.
    const size_t first = first_with_hash_.try_emplace(hash, identity.original).first->second;
    if (first == identity.original) return first;
    const Snapshot::Entry& other = snapshot_.entries[first];
    const bool is_equal = std::ranges::equal(words_of(identity), words_of(identities_[first])) &&
                          scalar_of(entry) == scalar_of(other) &&
                          std::ranges::equal(entry.inputs, other.inputs, {}, original_of, original_of);
    return is_equal ? first : identity.original;
  }

  Snapshot snapshot_;
  // A small graph needs no other memory for the rest.
  std::array<std::byte, 8192> buffer_;
  std::pmr::monotonic_buffer_resource memory_{buffer_.data(), buffer_.size()};
  std::pmr::vector<Visit> path_{&memory_};
  std::pmr::vector<Identity> identities_{&memory_};
  std::pmr::vector<size_t> maps_{&memory_};
  std::pmr::unordered_map<const Node*, size_t> entry_of_{&memory_};
  std::pmr::unordered_map<size_t, size_t> first_with_hash_{&memory_};
};

}  // namespace

Snapshot take_snapshot(std::span<const NodePtr> roots, bool patches_in_place) {
  Walk walk;
  for (const NodePtr& root : roots) walk.add_root(root);
  Snapshot snapshot = std::move(walk).finish();
  // Another thread may have computed the patch since that was decided.
  snapshot.patches_in_place =
      patches_in_place && snapshot.entries[snapshot.roots.front()].pending<node_kind::Assemble>() != nullptr;
  if (snapshot.patches_in_place) snapshot.description.push_back(-5);
  return snapshot;
}

size_t hash_of(std::span<const int64_t> words) {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(words.data()), words.size_bytes()});
}

}  // namespace shunt
