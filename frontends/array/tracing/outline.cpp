#include "frontends/array/tracing/outline.hpp"

#include <algorithm>
#include <utility>

namespace shunt {

Outline::Block& Outline::inner(Block& outer, size_t position, uint64_t site, bool is_optional) {
  if (position == outer.inner.size()) {
    blocks_.push_back({.outer = &outer, .number = blocks_.size(), .site = site, .is_optional = is_optional});
    outer.inner.push_back(&blocks_.back());
  }
  return *outer.inner[position];
}

bool Outline::runs(Block& block) {
  const bool does_run = !block.is_optional || block.chosen_in == check_;
  if (block.first_run_in != 0) return does_run;
  if (does_run) {
    block.first_run_in = check_;
  } else {
    add_waiting(block);
  }
  return does_run;
}

void Outline::add_waiting(Block& block) {
  if (!std::exchange(block.is_waiting, true)) waiting_.push_back(&block);
}

// Only its body shows that a counted loop is optional. What follows it has then to be seen without it.
void Outline::note_breaks() {
  bool follows_another = false;
  for (Block& block : blocks_) {
    if (!block.has_a_break || std::exchange(block.is_optional, true)) continue;
    add_waiting(*block.outer);
    if (std::exchange(follows_another, true)) add_waiting(block);
  }
}

// The last block goes first, since a change to a captured variable lasts into the later checks.
void Outline::choose_waiting() {
  // A check for each round of a long unrolled loop would take quadratic time.
  constexpr size_t most_to_check_singly = 8;
  const bool is_single = waiting_.size() <= most_to_check_singly;
  const Block* last = waiting_.back();
  for (Block* block : waiting_) {
    if (is_single ? block != last : block->site != last->site) continue;
    block->is_waiting = false;
    for (; block != nullptr; block = block->outer) block->chosen_in = check_;
  }
  runs_several_of_one_site_ =
      std::erase_if(waiting_, [](const Block* each) { return !each->is_waiting; }) > 1;
}

// An undone change needs three bodies: one makes it, one undoes it, and one would have read it.
std::vector<uint64_t> Outline::sites_to_omit() const {
  std::vector<uint64_t> sites;
  for (const Block& block : blocks_) {
    if (block.is_optional) sites.push_back(block.site);
  }
  if (sites.size() < 3) sites.clear();
  if (std::ranges::any_of(blocks_,
                          [](const Block& each) { return each.has_repeated && !each.has_repeated_whole; }))
    sites.push_back(0);
  std::ranges::sort(sites);
  sites.erase(std::ranges::unique(sites).begin(), sites.end());
  return sites;
}

bool Outline::advance() {
  ++check_;
  runs_several_of_one_site_ = false;
  note_breaks();
  if (!waiting_.empty()) {
    choose_waiting();
    return true;
  }
  if (!omissions_) omissions_ = sites_to_omit();
  if (omissions_->empty()) return false;
  for (Block& block : blocks_) {
    if (block.site != omissions_->back()) block.chosen_in = check_;
  }
  omissions_->pop_back();
  return true;
}

void Outline::rewind() {
  for (Block& block : blocks_) {
    block.chosen_in = block.first_run_in = 0;
    block.is_waiting = block.has_repeated_whole = false;
  }
  waiting_.clear();
  omissions_.reset();
  check_ = 1;
  runs_several_of_one_site_ = false;
}

bool Outline::has_types() const {
  return std::ranges::any_of(blocks_, [](const Block& block) { return !block.types.empty(); });
}

}  // namespace shunt
