#include "core/fusion/snapshot.hpp"

#include <algorithm>
#include <bit>
#include <memory_resource>

#include "core/base/index_map.hpp"
#include "core/graph/map_call.hpp"
#include "core/kernel/custom_operation.hpp"
#include "core/kernel/named_call.hpp"

namespace shunt {
namespace {

/// Writes a node's kind as words, but for its scalars.
struct Describer {
  void add(const auto& list) const {
    words.push_back(static_cast<int64_t>(list.size()));
    for (const int64_t word : list) words.push_back(word);
  }
  void add(std::span<const int64_t> extents, const Access& access) const {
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
  void operator()(const node_kind::Update& update) const {
    add(shape);
    add(update.part.shape, update.part.place);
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
  std::span<const int64_t> shape;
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
  Walk(size_t expected, const SnapshotOptions& options)
      : options_(options), entry_of_(expected, &memory_), first_with_hash_(expected, &memory_) {
    snapshot_.entries.reserve(2 * expected);
    snapshot_.description.reserve(24 * expected);
    path_.reserve(expected);
    identities_.reserve(2 * expected);
  }

  void add_root(const NodePtr& root) {
    std::optional<size_t> done = entry_of(root.get());
    if (!done) enter(root);
    while (!path_.empty()) {
      Visit& visit = path_.back();
      if (visit.inputs.size() == visit.state.inputs.size()) {
        const Node* node = visit.node.get();
        done = leave(visit);
        path_.pop_back();
        if (!path_.empty()) add_input(path_.back(), *done, node);
      } else if (NodePtr& next = visit.state.inputs[visit.inputs.size()];
                 const auto known = entry_of(next.get())) {
        add_input(visit, *known, next.get());
      } else {
        enter(std::move(next));
      }
    }
    snapshot_.roots.push_back(done.value_or(0));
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
    if (has_updates_) decide_on_updates();
    return std::move(snapshot_);
  }

 private:
  struct Visit {
    explicit Visit(NodePtr its_node) : node(std::move(its_node)), state(node->state()) {}

    NodePtr node;
    Node::State state;
    SmallVector<size_t, 3> inputs;  ///< the entries of those that have been visited
  };
  /// Two entries with equal `words` of the description, and inputs with the same `original`, are one value.
  struct Identity {
    size_t original;
    size_t first_word = 0;
    size_t words = 0;
  };

  void enter(NodePtr node) {  // NOLINT(performance-unnecessary-value-param): it is moved
    Node::State& state = path_.emplace_back(std::move(node)).state;
    if (state.is_awaited && options_.stand_in) state = {.storage = options_.stand_in};
  }

  /// Those that the program holds and the graph does not use. They cost next to nothing now.
  void add_other_results(size_t map) {
    const MapCall& call = *snapshot_.entries[map].pending<node_kind::Map>()->call;
    for (size_t result = 0; result < call.results.size(); ++result) {
      NodePtr node = call.results[result].lock();
      if (!node || entry_of(node.get()) || node->state().storage) continue;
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
      const std::optional<size_t> found = entry_of(result.lock().get());
      return found && snapshot_.entries[*found].held;
    });
    map.runs_alone = call.has_rows || is_worth_storing(call, map.elements, is_held);
    snapshot_.description.push_back(map.runs_alone ? -3 : -4);
  }

  // A held value that is not stored will be computed again, from the stored values behind it.
  void decide_on_updates() {
    std::vector<Snapshot::Entry>& entries = snapshot_.entries;
    std::pmr::vector<char> is_needed_later(entries.size(), &memory_);
    for (size_t index = entries.size(); index-- > 0;) {
      Snapshot::Entry& entry = entries[index];
      is_needed_later[index] |= entry.held ? 1 : 0;
      // It may have no reader that would have it stored, as when an update replaces all of it.
      if (is_needed_later[index] != 0 && !entry.stored && !entry.is_open()) {
        entry.stored = true;
        snapshot_.description.insert(snapshot_.description.end(), {-7, static_cast<int64_t>(index)});
      }
      if (is_needed_later[index] == 0 || !entry.is_open()) continue;
      for (const size_t input : entry.inputs) is_needed_later[input] = 1;
    }
    for (Snapshot::Entry& entry : entries) {
      if (entry.pending<node_kind::Update>() == nullptr) continue;
      // A graph may have to run again from its start, so the values that it starts from are not its to
      // overwrite.
      const size_t base = entry.inputs[0];
      entry.may_overwrite_base = entries[base].storage
                                     ? options_.donates_base && &entry == &entries[snapshot_.roots.front()]
                                     : is_needed_later[base] == 0;
      snapshot_.description.push_back(entry.may_overwrite_base ? -5 : -6);
    }
  }

  [[nodiscard]] std::optional<size_t> entry_of(const Node* node) const {
    return entry_of_.find(std::bit_cast<uintptr_t>(node));
  }

  void add_input(Visit& visit, size_t index, const Node* input) {
    visit.inputs.push_back(index);
    Snapshot::Entry& its = snapshot_.entries[index];
    if (its.node.get() == input) ++its.references;
  }

  /// Gives its entry.
  size_t leave(Visit& visit) {
    const Node& node = *visit.node;
    Snapshot::Entry entry{std::move(visit.node), std::move(visit.state.storage), node.dtype(),
                          node.elements(), std::move(visit.inputs)};
    entry.stored = entry.storage || visit.state.computed_before;

    std::vector<int64_t>& words = snapshot_.description;
    const size_t index = snapshot_.entries.size();
    Identity identity{index, words.size()};
    const bool is_data = entry.storage && !is_one_of<node_kind::Constant>(node.kind());
    words.insert(words.end(), {is_data ? 0 : static_cast<int64_t>(node.kind().index()),
                               static_cast<int64_t>(entry.dtype), entry.elements});
    if (!is_data) std::visit(Describer{words, node.extents()}, node.kind());
    identity.words = words.size() - identity.first_word;
    if (!is_data) identity.original = first_equal_to(entry, identity);

    // Equal constants stay apart, or a kernel's source would depend on its scalars.
    if (identity.original != index && !entry.inputs.empty()) {
      words.resize(identity.first_word);
      entry_of_.add(std::bit_cast<uintptr_t>(&node), identity.original);
      snapshot_.twins.emplace_back(std::move(entry.node), identity.original);
      return identity.original;
    }
    words.push_back((entry.storage ? 1 : 0) + (entry.stored ? 2 : 0) + (node.is_inflated() ? 4 : 0));
    for (const size_t input : entry.inputs) {
      words.push_back(static_cast<int64_t>(input));
      ++snapshot_.entries[input].uses;
    }
    words.push_back(-1);
    has_updates_ = has_updates_ || entry.pending<node_kind::Update>() != nullptr;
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
    return output != nullptr ? index + output->output : index;
  }

  void add(Snapshot::Entry&& entry, Identity identity) {
    if (entry.node) entry_of_.add(std::bit_cast<uintptr_t>(entry.node.get()), snapshot_.entries.size());
    identities_.push_back(identity);
    snapshot_.entries.push_back(std::move(entry));
  }

  void add_outputs(Snapshot::Entry&& entry, const node_kind::Call& asked, Identity identity) {
    const std::vector<NamedCall::Result>& results = asked.call->results;
    const SmallVector<size_t, 3> inputs = entry.inputs;
    for (size_t i = 0; i < results.size(); ++i) {
      Snapshot::Entry output{.node = i == asked.output ? entry.node : results[i].node.lock(),
                             .dtype = results[i].dtype,
                             .elements = results[i].elements,
                             .stored = true,
                             .check = results[i].check};
      if (entry_of(output.node.get())) output.node = nullptr;  // another thread has settled it
      if (i == 0) {
        output.inputs = std::move(entry.inputs);
        output.call = asked.call.get();
      }
      if (i != asked.output && output.node) {
        // It holds the same inputs.
        for (const size_t input : inputs) ++snapshot_.entries[input].references;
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
    const size_t first = first_with_hash_.add(hash, identity.original);
    if (first == identity.original) return first;
    const Snapshot::Entry& other = snapshot_.entries[first];
    const bool is_equal = std::ranges::equal(words_of(identity), words_of(identities_[first])) &&
                          scalar_of(entry) == scalar_of(other) &&
                          std::ranges::equal(entry.inputs, other.inputs, {}, original_of, original_of);
    return is_equal ? first : identity.original;
  }

  const SnapshotOptions& options_;
  Snapshot snapshot_;
  bool has_updates_ = false;
  // A small graph needs no other memory for the rest.
  std::array<std::byte, 8192> buffer_;
  std::pmr::monotonic_buffer_resource memory_{buffer_.data(), buffer_.size()};
  std::pmr::vector<Visit> path_{&memory_};
  std::pmr::vector<Identity> identities_{&memory_};
  std::pmr::vector<size_t> maps_{&memory_};
  IndexMap entry_of_;
  IndexMap first_with_hash_;
};

}  // namespace

Snapshot take_snapshot(std::span<const NodePtr> roots, const SnapshotOptions& options) {
  constexpr int32_t fewest_expected = 8;
  constexpr int32_t most_expected = 1024;
  Walk walk(static_cast<size_t>(std::clamp(roots.empty() ? 0 : 5 * roots.front()->pending_graph().depth / 4,
                                           fewest_expected, most_expected)),
            options);
  for (const NodePtr& root : roots) walk.add_root(root);
  return std::move(walk).finish();
}

// What is held is likely to be stored, unless it is cheap or too large. Then the values behind it are.
void mark_submitted(const Snapshot& snapshot) {
  using namespace node_kind;
  std::vector<bool> is_needed(snapshot.entries.size());
  for (size_t index = is_needed.size(); index-- > 0;) {
    const Snapshot::Entry& entry = snapshot.entries[index];
    if (!(entry.held || is_needed[index]) || entry.storage || !entry.node) continue;
    const bool is_awaited = entry.stored || !(entry.node->is_inflated() ||
                                              is_one_of<Constant, Counter, View>(entry.node->kind()));
    if (!entry.node->is_inflated()) entry.node->mark_submitted(is_awaited);
    for (const size_t input : entry.inputs) is_needed[input] = is_needed[input] || !is_awaited;
  }
}

bool replace_stand_in(Snapshot& snapshot, const std::shared_ptr<Storage>& stand_in) {
  for (Snapshot::Entry& entry : snapshot.entries) {
    if (entry.storage != stand_in) continue;
    entry.storage = entry.node->state().storage;
    if (!entry.storage) return false;
  }
  return true;
}

size_t hash_of(std::span<const int64_t> words) {
  // The products do not wait for each other, which makes this several times as fast as std::hash.
  uint64_t hash = words.size();
  for (const int64_t word : words)
    hash = std::rotl(hash, 7) + (static_cast<uint64_t>(word) * 0x9E3779B97F4A7C15);
  return hash;
}

}  // namespace shunt
