#include "core/fusion/sharing.hpp"

#include <algorithm>
#include <numeric>

#include "core/program/opcodes.hpp"

namespace shunt {
namespace {

// A softmax over all pairs goes back to its scores three times. A loop that never stored what it carries
// would go back ever further.
constexpr size_t most_generations_to_repeat = 3;
constexpr size_t most_siblings = 4;

/// How many steps it takes, if it is a short formula of counters and constants in integers. Otherwise more.
constexpr size_t longest_index = 48;
size_t length_as_an_index(const Snapshot::Entry& entry, std::span<const size_t> lengths) {
  using namespace node_kind;
  if (!entry.node || entry.stored || (entry.dtype != int64 && entry.dtype != boolean) ||
      !is_one_of<Constant, Counter, View, Elementwise>(entry.node->kind()))
    return longest_index + 1;
  const auto* step = entry.pending<Elementwise>();
  size_t length = step != nullptr ? static_cast<size_t>(std::max<double>(1, info_of(step->opcode).flops)) : 0;
  for (const size_t input : entry.inputs) length += lengths[input];
  return std::min(length, longest_index + 1);
}

bool has_same_loop(const Snapshot::Entry& one, const Snapshot::Entry& other) {
  const node_kind::Reduce& a = *one.pending<node_kind::Reduce>();
  const node_kind::Reduce& b = *other.pending<node_kind::Reduce>();
  return a.reduction == b.reduction && a.reduced == b.reduced && one.node->shape() == other.node->shape() &&
         one.dtype == other.dtype;
}

}  // namespace

Sharing::Sharing(Snapshot& snapshot)
    : entries_(snapshot.entries),
      generations_(entries_.size()),
      parents_(entries_.size()),
      reductions_by_family_(entries_.size()) {
  std::iota(parents_.begin(), parents_.end(), 0);
  std::vector<size_t> oldest_repeated(entries_.size());
  std::vector<size_t> index_lengths(entries_.size());
  for (size_t index = 0; index < entries_.size(); ++index) {
    Snapshot::Entry& entry = snapshot.entries[index];
    index_lengths[index] = length_as_an_index(entry, index_lengths);
    if (entry.storage) continue;
    size_t& generation = generations_[index];
    for (const size_t input : entry.inputs) generation = std::max(generation, generations_[input]);
    if (!entry.node || !is_fusable(entry.node->kind())) {
      generation = entry.inputs.empty() ? generations_[index - 1] : generation + 1;  // a later output, or not
      if (entry.pending<node_kind::Reduce>() == nullptr) continue;
    }
    oldest_repeated[index] = generation;
    for (const size_t input : entry.inputs) {
      const Snapshot::Entry& producer = entries_[input];
      if (index_lengths[input] <= longest_index) continue;
      if (producer.is_repeatable && !producer.inputs.empty())
        oldest_repeated[index] = std::min(oldest_repeated[index], oldest_repeated[input]);
      if (producer.is_open() && !producer.inputs.empty()) parents_[family_of(input)] = family_of(index);
    }
    // Every step of a loop has the same positions to roll by, and they are quicker to compute than to read.
    entry.is_repeatable =
        index_lengths[index] <= longest_index ||
        (entry.node->is_inflated() && generation - oldest_repeated[index] <= most_generations_to_repeat);
  }
  for (size_t index = 0; index < entries_.size(); ++index) {
    if (entries_[index].pending<node_kind::Reduce>() != nullptr)
      reductions_by_family_[family_of(index)].push_back(index);
  }
}

size_t Sharing::family_of(size_t entry) {
  while (parents_[entry] != entry) entry = parents_[entry] = parents_[parents_[entry]];
  return entry;
}

std::vector<size_t> Sharing::take_siblings(size_t reduction) {
  std::vector<size_t>& family = reductions_by_family_[family_of(reduction)];
  while (!family.empty() && family.back() >= reduction) family.pop_back();
  std::vector<size_t> siblings{reduction};
  // Siblings are made close together, and a long loop can be one family.
  constexpr size_t most_to_look_at = 16;
  const size_t end = family.size() - std::min(family.size(), most_to_look_at);
  for (size_t at = family.size(); at-- > end && siblings.size() < most_siblings;) {
    const size_t other = family[at];
    if (generations_[other] != generations_[reduction] ||
        !has_same_loop(entries_[other], entries_[reduction]))
      continue;
    siblings.push_back(other);
    family.erase(family.begin() + static_cast<ptrdiff_t>(at));
  }
  return siblings;
}

}  // namespace shunt
