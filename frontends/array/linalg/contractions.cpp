// Sums of products over named axes. Each pair of operands becomes one product of matrices.
#include <fmt/core.h>

#include <map>
#include <shunt/error.hpp>

#include "core/base/text.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/rearranging.hpp"

namespace shunt {
namespace {

/// An array with a letter for each axis.
struct Factor {
  [[nodiscard]] bool has(char label) const { return labels.find(label) != std::string::npos; }
  [[nodiscard]] int64_t extent_of(char label) const { return array.shape()[labels.find(label)]; }
  [[nodiscard]] Shape shape_over(const std::string& some) const {
    Shape shape;
    for (const char label : some) shape.push_back(has(label) ? extent_of(label) : 1);
    return shape;
  }

  /// With these axes, which have each of its letters once. Along a letter that it has twice, that is the
  /// diagonal.
  [[nodiscard]] Factor arranged(const std::string& order) const {
    const Strides dense = dense_strides(array.shape());
    Access access{Strides(order.size())};
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      if (order.find(labels[axis]) != std::string::npos)
        access.strides[order.find(labels[axis])] += dense[axis];
    }
    check_shape("einsum", shape_over(order));
    return {wrap(expression::view(unwrap(array), shape_over(order), access)), order};
  }

  [[nodiscard]] Factor summed_but_for(const std::string& needed) const {
    std::vector<int64_t> axes;
    std::string kept;
    for (int64_t axis = 0; const char label : labels) {
      needed.find(label) == std::string::npos ? axes.push_back(axis) : kept.push_back(label);
      ++axis;
    }
    return {axes.empty() ? array : astype(sum(array, axes), array.dtype()), kept};
  }

  Array array;
  std::string labels;
};

template <class Predicate>
std::string distinct_letters(const std::string& text, const Predicate& is_wanted) {
  std::string found;
  for (const char label : text) {
    if (is_wanted(label) && found.find(label) == std::string::npos) found += label;
  }
  return found;
}

Factor contracted(const Factor& left, const Factor& right, const std::string& needed) {
  const Factor x = left.summed_but_for(needed + right.labels);
  const Factor y = right.summed_but_for(needed + left.labels);
  const auto is_needed = [&](char label) { return needed.find(label) != std::string::npos; };
  const std::string batch =
      distinct_letters(x.labels, [&](char label) { return y.has(label) && is_needed(label); });
  const std::string inner = distinct_letters(x.labels, [&](char label) { return !is_needed(label); });
  const std::string rows = distinct_letters(x.labels, [&](char label) { return !y.has(label); });
  const std::string columns = distinct_letters(y.labels, [&](char label) { return !x.has(label); });
  const std::string labels = batch + rows + columns;
  if (inner.empty()) return {x.arranged(labels).array * y.arranged(labels).array, labels};
  const auto matrices = [&](const Factor& factor, const std::string& down, const std::string& across) {
    const auto count = [&](const std::string& some) { return element_count(factor.shape_over(some)); };
    return reshape(factor.arranged(batch + down + across).array, {count(batch), count(down), count(across)});
  };
  Shape shape = x.shape_over(batch + rows);
  for (const int64_t extent : y.shape_over(columns)) shape.push_back(extent);
  return {reshape(matmul(matrices(x, rows, inner), matrices(y, inner, columns)), shape), labels};
}

class Einsum {
 public:
  Einsum(std::string_view subscripts, const std::vector<Array>& operands) : subscripts_(subscripts) {
    std::string text(subscripts);
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    std::vector<std::string> terms(1);
    for (const char letter : text.substr(0, arrow))
      letter == ',' ? void(terms.emplace_back()) : terms.back().push_back(letter);
    if (terms.size() != operands.size())
      refuse(fmt::format("has {} terms, but there are {} arrays", terms.size(), operands.size()));
    std::string all;
    for (size_t i = 0; i < terms.size(); ++i) {
      factors_.push_back({operands[i], spelt_out(terms[i], operands[i].shape().size())});
      if (factors_[i].labels.size() != operands[i].shape().size()) {
        refuse(fmt::format("has {} for an array of the shape {}", terms[i].empty() ? "no letter" : terms[i],
                           to_string(operands[i].shape())));
      }
      note_extents(factors_[i]);
      all += factors_[i].labels;
    }
    std::ranges::sort(all);
    const size_t unnamed = distinct_letters(all, is_unnamed).size();
    if (arrow == std::string::npos) {
      result_ = distinct_letters(
          all, [&](char label) { return is_unnamed(label) || std::ranges::count(all, label) == 1; });
      return;
    }
    const std::string wanted = text.substr(arrow + 2);
    const size_t named =
        static_cast<size_t>(std::ranges::count_if(wanted, [](char letter) { return letter != '.'; }));
    result_ = spelt_out(wanted, named + unnamed);
    if (result_.size() != named + unnamed) refuse("leaves the ... out of its result");
    if (distinct_letters(result_, [&](char label) { return extents_.contains(label); }) != result_)
      refuse("has a letter in its result twice, or one that no array has");
  }

  Array result() && {
    DType dtype = boolean;
    for (const Factor& factor : factors_) dtype = result_type(dtype, factor.array.dtype());
    // Only a single product adds up 16-bit numbers in float32 by itself.
    const auto has_nothing_to_sum = [&](const Factor& x, const Factor& y) {
      return x.labels.find_first_not_of(result_ + y.labels) == std::string::npos;
    };
    const bool is_one_product = factors_.size() == 2 && has_nothing_to_sum(factors_[0], factors_[1]) &&
                                has_nothing_to_sum(factors_[1], factors_[0]);
    const DType working = dtype == boolean                        ? int64
                          : is_floating(dtype) && !is_one_product ? working_type_of(dtype)
                                                                  : dtype;
    for (Factor& factor : factors_) {
      // An axis of extent 1 beside a longer one is the same for all, as if it were not there.
      factor = factor.arranged(distinct_letters(
          factor.labels, [&](char label) { return factor.extent_of(label) == extents_[label]; }));
      factor.array = astype(factor.array, working);
    }
    while (factors_.size() > 1) contract_the_cheapest_pair();
    return astype(factors_[0].summed_but_for(result_).arranged(result_).array, dtype);
  }

 private:
  // The axes that an ellipsis stands for are labelled with digits, which end in 9.
  static bool is_unnamed(char label) { return label <= '9'; }

  [[noreturn]] void refuse(const std::string& fault) const {
    throw Error(fmt::format("einsum: \"{}\" {}", printable(subscripts_), fault));
  }

  [[nodiscard]] std::string spelt_out(std::string term, size_t rank) const {
    const size_t dots = term.find("...");
    if (dots != std::string::npos) term.erase(dots, 3);
    const auto is_a_letter = [](char each) {
      return (each >= 'a' && each <= 'z') || (each >= 'A' && each <= 'Z');
    };
    if (!std::ranges::all_of(term, is_a_letter)) refuse("may have only letters, and one ... in each term");
    const std::string digits = "0123456789";
    return dots == std::string::npos || rank < term.size()
               ? term
               : term.insert(dots, digits.substr(digits.size() - (rank - term.size())));
  }

  void note_extents(const Factor& factor) {
    for (size_t axis = 0; axis < factor.labels.size(); ++axis) {
      const char label = factor.labels[axis];
      const int64_t extent = factor.array.shape()[axis];
      int64_t& known = extents_.try_emplace(label, 1).first->second;
      if (extent != factor.extent_of(label) || (extent != 1 && known != 1 && extent != known)) {
        refuse(fmt::format("gives {} the extents {} and {}",
                           is_unnamed(label) ? "..." : std::string(1, label),
                           extent != factor.extent_of(label) ? factor.extent_of(label) : known, extent));
      }
      if (extent != 1) known = extent;
    }
  }

  [[nodiscard]] std::string needed_after(size_t first, size_t second) const {
    std::string needed = result_;
    for (size_t other = 0; other < factors_.size(); ++other)
      needed += other == first || other == second ? "" : factors_[other].labels;
    return needed;
  }

  // The pair whose product saves the most memory.
  void contract_the_cheapest_pair() {
    std::tuple<double, size_t, size_t> best{HUGE_VAL, 0, 1};
    for (size_t second = 1; second < factors_.size(); ++second) {
      for (size_t first = 0; first < second; ++first) {
        const std::string needed = needed_after(first, second);
        double size = 1;
        for (const auto& [label, extent] : extents_) {
          if ((factors_[first].has(label) || factors_[second].has(label)) &&
              needed.find(label) != std::string::npos)
            size *= static_cast<double>(extent);
        }
        best = std::min(
            best, {size - static_cast<double>(factors_[first].array.size() + factors_[second].array.size()),
                   first, second});
      }
    }
    const auto [growth, first, second] = best;
    factors_[first] = contracted(factors_[first], factors_[second], needed_after(first, second));
    factors_.erase(factors_.begin() + static_cast<ptrdiff_t>(second));
  }

  std::string_view subscripts_;
  std::vector<Factor> factors_;
  std::map<char, int64_t> extents_;
  std::string result_;
};

}  // namespace

Array einsum(std::string_view subscripts, const std::vector<Array>& operands) {
  constexpr size_t most_operands = 64;
  if (operands.size() > most_operands)
    throw Error(fmt::format("einsum: takes at most {} arrays, but got {}", most_operands, operands.size()));
  return Einsum(subscripts, operands).result();
}

Array tensordot(const Array& x, const Array& y, const std::vector<int64_t>& x_axes,
                const std::vector<int64_t>& y_axes) {
  axis_set("tensordot", x_axes, x.shape(), x.shape().size());
  axis_set("tensordot", y_axes, y.shape(), y.shape().size());
  const Factor left{x, std::string("abcdefgh", x.shape().size())};
  Factor right{y, std::string("ABCDEFGH", y.shape().size())};
  bool fit = x_axes.size() == y_axes.size();
  for (size_t i = 0; fit && i < x_axes.size(); ++i) {
    const size_t axis = axis_index("tensordot", y_axes[i], y.shape());
    right.labels[axis] = left.labels[axis_index("tensordot", x_axes[i], x.shape())];
    fit = y.shape()[axis] == left.extent_of(right.labels[axis]);
  }
  if (!fit) {
    throw Error(fmt::format("tensordot: the axes {} of the shape {} do not match the axes {} of {}",
                            to_string(Shape(x_axes)), to_string(x.shape()), to_string(Shape(y_axes)),
                            to_string(y.shape())));
  }
  return contracted(left, right,
                    distinct_letters(left.labels + right.labels,
                                     [&](char label) { return left.has(label) != right.has(label); }))
      .array;
}

Array tensordot(const Array& x, const Array& y, int64_t axes) {
  if (axes < 0 || axes > std::min(x.ndim(), y.ndim())) {
    throw Error(fmt::format("tensordot: the shapes {} and {} do not share {} axes", to_string(x.shape()),
                            to_string(y.shape()), axes));
  }
  std::vector<int64_t> last(static_cast<size_t>(axes));
  std::vector<int64_t> first = last;
  std::iota(last.begin(), last.end(), -axes);
  std::iota(first.begin(), first.end(), 0);
  return tensordot(x, y, last, first);
}

Array vecdot(const Array& x, const Array& y, int64_t axis) {
  const auto along = [&](const Array& each) {
    return AxesLast(each, {axis_index("vecdot", axis, each.shape())}).array;
  };
  const DType dtype = result_type(x.dtype(), y.dtype());
  const Array left = astype(along(x), working_type_of(dtype));
  const Array right = along(y);
  if (left.shape().back() != right.shape().back()) {
    throw Error(fmt::format("vecdot: the shapes {} and {} differ along axis {}", to_string(x.shape()),
                            to_string(y.shape()), axis));
  }
  return astype(sum(conj(left) * right, -1), dtype);
}

}  // namespace shunt
