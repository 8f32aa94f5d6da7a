#include "frontends/numpy/statements/host/schedule.hpp"

#include <numeric>
#include <utility>

namespace shunt::numpy {
namespace {

// A longer group gains nothing more, and takes longer to compare with.
constexpr size_t most_statements_in_a_group = 96;
constexpr size_t most_groups_to_pass = 8;
// A result that is computed early is stored for longer. A loop's rounds must not all store theirs at once.
constexpr size_t most_early_results = 4;
constexpr size_t bytes_too_few_to_matter = size_t{16} << 20;

template <class Visit>
void for_each_view(const Statement& statement, const Visit& visit) {
  for (const Operand& input : statement.inputs()) {
    if (input.memory != nullptr) visit(input, false);
  }
  visit(statement.output, true);
}

struct Touch {
  const Operand* view;
  bool writes;
};

enum class Dependence : uint8_t { none, elementwise, across_elements };

Dependence dependence_between(std::span<const Touch> earlier, std::span<const Touch> later) {
  Dependence found = Dependence::none;
  for (const Touch& second : later) {
    for (const Touch& first : earlier) {
      if (first.view->memory != second.view->memory || !(first.writes || second.writes)) continue;
      if (first.view->is_the_same_view(*second.view)) {
        found = Dependence::elementwise;
      } else if (may_share_memory(*first.view, *second.view)) {
        return Dependence::across_elements;
      }
    }
  }
  return found;
}

/// An expression is put in a group as a whole. If its first steps joined an earlier group, and its last could
/// not, several temporaries would have to be stored.
class Grouping {
 public:
  explicit Grouping(const Tape& tape) : statements_(tape.statements), facts_(tape.allocations.size()) {
    for (size_t index = 0; index < statements_.size(); ++index) {
      const Statement& statement = statements_[index];
      for_each_view(statement, [&](const Operand& view, bool writes) {
        Facts& facts = facts_[view.memory->index];
        if (facts.first_view == nullptr)
          facts = {&view, writes && view.memory->is_new && !view.memory->is_alive};
        facts.is_a_temporary =
            facts.is_a_temporary && statement.is_elementwise() && view.is_the_same_view(*facts.first_view);
        if (facts.statements == 0 || facts.last_statement != index) ++facts.statements;
        facts.writes += writes ? 1 : 0;
        facts.last_statement = index;
      });
    }
  }

  std::vector<Schedule::Group> form_groups() {
    const std::vector<size_t> next = link_expressions();
    Schedule::Group expression;
    for (size_t root = 0; root < statements_.size(); ++root) {
      if (roots_[root] != root) continue;
      expression.clear();
      for (size_t step = next[root]; step != root; step = next[step]) expression.push_back(step);
      const std::vector<Touch> last = touches_of({&root, 1}, true);
      std::vector<Touch> touches = touches_of(expression, false);
      if (dependence_between(touches, last) == Dependence::across_elements) {
        place(expression, touches_of(expression, true));
        place({root}, last);
        continue;
      }
      expression.push_back(root);
      touches.insert(touches.end(), last.begin(), last.end());
      std::erase_if(touches, [&](const Touch& touch) { return facts_[touch.view->memory->index].is_inner; });
      place(expression, touches);
    }
    return std::move(groups_);
  }

  [[nodiscard]] bool is_a_temporary(size_t allocation) const { return facts_[allocation].is_a_temporary; }

 private:
  struct Facts {
    const Operand* first_view = nullptr;
    bool is_a_temporary = false;  ///< which dies unseen, and is always the same view
    size_t statements = 0;
    size_t writes = 0;
    size_t last_statement = 0;
    size_t next_write = SIZE_MAX;
    bool is_inner = false;  ///< to one expression
  };

  /// Finds the last statement of each one's expression. Gives rings that lead from those to their first
  /// steps, and on in order.
  std::vector<size_t> link_expressions() {
    roots_.resize(statements_.size());
    std::vector<size_t> next(statements_.size());
    for (size_t index = statements_.size(); index-- > 0;) {
      Facts& result = facts_[statements_[index].output.memory->index];
      size_t root = result.is_a_temporary && result.statements == 2 && result.writes == 1
                        ? roots_[result.last_statement]
                        : index;
      for (const Operand& input : statements_[index].inputs()) {
        if (input.memory != nullptr && facts_[input.memory->index].next_write < root) root = index;
      }
      roots_[index] = root;
      result.next_write = index;
      result.is_inner = root != index;
      next[index] = root != index ? next[root] : index;
      next[root] = index;
    }
    return next;
  }

  [[nodiscard]] std::vector<Touch> touches_of(std::span<const size_t> indices, bool with_inner_ones) const {
    std::vector<Touch> touches;
    for (const size_t index : indices) {
      for_each_view(statements_[index], [&](const Operand& view, bool writes) {
        if (with_inner_ones || !facts_[view.memory->index].is_inner) touches.push_back({&view, writes});
      });
    }
    return touches;
  }

  [[nodiscard]] bool are_kept_zeros(const Statement& statement) const {
    return statement.kind == Statement::Kind::zeros && !is_a_temporary(statement.output.memory->index);
  }

  void place(const Schedule::Group& steps, const std::vector<Touch>& touches) {
    const Statement& first = statements_[steps.front()];
    const Allocation& result = *statements_[steps.back()].output.memory;
    const size_t bytes = result.is_new && !result.is_alive ? result.bytes : 0;
    size_t chosen = groups_.size();
    const size_t candidates = first.is_elementwise() ? std::min(groups_.size(), most_groups_to_pass) : 0;
    for (size_t passed = 0; passed < candidates; ++passed) {
      const size_t group = groups_.size() - 1 - passed;
      const Statement& other = statements_[groups_[group].front()];
      const Dependence dependence = dependence_between(touches_[group], touches);
      // Zeros by themselves touch no page, and a program may use few of them.
      const bool spares_pages =
          are_kept_zeros(first) || (are_kept_zeros(other) && dependence == Dependence::none);
      const bool fits = !spares_pages && other.is_elementwise() && other.output.shape == first.output.shape &&
                        groups_[group].size() + steps.size() <= most_statements_in_a_group;
      const size_t early_bytes = passed > 0 ? bytes : 0;
      const bool has_room =
          early_bytes == 0 ||
          early_bytes_[group] + bytes <= std::max(bytes_too_few_to_matter, most_early_results * bytes);
      if (fits && has_room && dependence != Dependence::across_elements)
        chosen = group, early_bytes_[group] += early_bytes;
      if (chosen == group || dependence != Dependence::none) break;
    }
    if (chosen == groups_.size()) groups_.emplace_back(), touches_.emplace_back(), early_bytes_.push_back(0);
    groups_[chosen].insert(groups_[chosen].end(), steps.begin(), steps.end());
    touches_[chosen].insert(touches_[chosen].end(), touches.begin(), touches.end());
  }

  const std::vector<Statement>& statements_;
  std::vector<Facts> facts_;
  std::vector<size_t> roots_;
  std::vector<Schedule::Group> groups_;
  std::vector<std::vector<Touch>> touches_;
  std::vector<size_t> early_bytes_;
};

}  // namespace

std::pair<int64_t, int64_t> bytes_reached_by(const Operand& view) {
  int64_t begin = view.offset;
  int64_t end = begin + static_cast<int64_t>(bytes_of(view.dtype));
  for (int axis = 0; axis < view.shape.rank; ++axis) {
    const int64_t reach = (view.shape[axis] - 1) * view.strides[axis];
    (reach < 0 ? begin : end) += reach;
  }
  return {begin, end};
}

bool may_share_memory(const Operand& one, const Operand& other) {
  if (one.memory == nullptr || one.memory != other.memory) return false;
  const auto [begin, end] = bytes_reached_by(one);
  const auto [other_begin, other_end] = bytes_reached_by(other);
  if (begin >= other_end || other_begin >= end) return false;
  // Two columns of a matrix, or its odd and its even elements, take turns.
  int64_t period = 0;
  for (const Operand* view : {&one, &other}) {
    for (const int64_t stride : view->strides.span()) period = std::gcd(period, stride);
  }
  if (period == 0) return true;
  const int64_t distance = (((other.offset - one.offset) % period) + period) % period;
  return std::cmp_less(distance, bytes_of(one.dtype)) ||
         std::cmp_less(period - distance, bytes_of(other.dtype));
}

Schedule::Schedule(const Tape& tape) : uses(tape.allocations.size()) {
  Grouping grouping(tape);
  groups = grouping.form_groups();
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const size_t index : groups[group]) {
      for_each_view(tape.statements[index], [&](const Operand& view, bool /*writes*/) {
        Use& use = uses[view.memory->index];
        const size_t first = std::min(use.first_group, group);
        use = {first, group, index, first == group && grouping.is_a_temporary(view.memory->index)};
      });
    }
  }
}

}  // namespace shunt::numpy
