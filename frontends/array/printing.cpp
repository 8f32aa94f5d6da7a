#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <ostream>
#include <shunt/io.hpp>

#include "core/types/dtype.hpp"
#include "frontends/array/access.hpp"
#include "runtime/evaluate/runtime.hpp"

namespace shunt {
namespace {

// NumPy's defaults.
constexpr int64_t most_to_show = 1000;
constexpr int64_t shown_at_each_end = 3;
constexpr size_t line_width = 75;
constexpr int most_decimals = 8;

bool is_shortened(const Array& x, size_t axis) {
  return x.size() > most_to_show && x.shape()[axis] > 2 * shown_at_each_end;
}

Array corners_of(const Array& whole, std::vector<Index> indices = {}) {
  const size_t axis = indices.size();
  if (axis == whole.shape().size()) return whole[indices];
  const auto with = [&](const Slice& slice) {
    std::vector<Index> longer = indices;
    longer.emplace_back(slice);
    return corners_of(whole, std::move(longer));
  };
  if (!is_shortened(whole, axis)) return with({});
  return concat({with({0, shown_at_each_end}), with({-shown_at_each_end})}, axis);
}

std::string text_of(double value, int decimals, bool is_scientific) {
  return is_scientific ? fmt::format("{:#.{}e}", value, decimals) : fmt::format("{:#.{}f}", value, decimals);
}

/// The fewest that tell the value from its neighbours, or that say as much as `limit` would.
int decimals_of(double value, DType dtype, bool is_scientific, int limit) {
  const auto read_back = [&](int decimals) {
    const std::string text = text_of(value, decimals, is_scientific);
    double parsed = 0;
    std::from_chars(text.data(), text.data() + text.size(), parsed);
    return parsed;
  };
  const double at_limit = read_back(limit);
  int decimals = 0;
  while (read_back(decimals) != at_limit && rounded_to(dtype, read_back(decimals)) != value) ++decimals;
  return decimals;
}

std::string lone_real(double value, DType dtype) {
  if (!std::isfinite(value)) return std::isnan(value) ? "nan" : fmt::format("{}", value);
  double shortest = 0;
  const std::string text = text_of(value, decimals_of(value, dtype, true, 16), true);
  std::from_chars(text.data(), text.data() + text.size(), shortest);
  const std::string plain = fmt::format("{}", shortest);
  return plain.find_first_of(".e") == std::string::npos ? plain + ".0" : plain;
}

/// With their points in line, once they are aligned to the right.
std::vector<std::string> real_cells(const std::vector<double>& values, DType dtype) {
  double least = INFINITY;
  double greatest = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value));
    greatest = std::max(greatest, std::abs(value));
  }
  const bool is_scientific = greatest >= 1e8 || least < 1e-4 || greatest / least > 1e3;
  std::vector<int> decimals;
  decimals.reserve(values.size());
  for (const double value : values)
    decimals.push_back(std::isfinite(value) ? decimals_of(value, dtype, is_scientific, most_decimals) : 0);
  const int most = std::ranges::max(decimals);
  std::vector<std::string> cells;
  cells.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    std::string cell = std::isfinite(values[i]) ? text_of(values[i], decimals[i], is_scientific)
                                                : lone_real(values[i], dtype);
    const auto missing = static_cast<size_t>(most - decimals[i]);
    if (std::isfinite(values[i]))
      cell.insert(std::min(cell.find('e'), cell.size()), missing, is_scientific ? '0' : ' ');
    cells.push_back(std::move(cell));
  }
  return cells;
}

std::vector<std::string> complex_cells(const Array& x) {
  const DType dtype = real_type_of(x.dtype());
  const std::vector<double> parts = astype(imag(x), float64).to_vector<double>();
  const auto sign_of = [&](size_t i) { return std::signbit(parts[i]) && !std::isnan(parts[i]) ? "-" : "+"; };
  const std::vector<double> reals = astype(real(x), float64).to_vector<double>();
  if (x.ndim() == 0) {
    const auto brief = [&](double value) {
      const std::string text = lone_real(value, dtype);
      return text.ends_with(".0") ? text.substr(0, text.size() - 2) : text;
    };
    if (reals[0] == 0 && !std::signbit(reals[0])) return {brief(parts[0]) + "j"};
    return {"(" + brief(reals[0]) + sign_of(0) + brief(std::abs(parts[0])) + "j)"};
  }
  std::vector<std::string> cells = real_cells(reals, dtype);
  std::vector<std::string> sizes = real_cells(astype(abs(imag(x)), float64).to_vector<double>(), dtype);
  const size_t width = std::ranges::max(sizes, {}, &std::string::size).size();
  for (size_t i = 0; i < cells.size(); ++i) {
    cells[i] += fmt::format("{:>{}}", sign_of(i) + sizes[i].insert(sizes[i].find_last_not_of(' ') + 1, "j"),
                            width + 2);
  }
  return cells;
}

std::vector<std::string> cells_of(const Array& x) {
  if (is_complex(x.dtype())) return complex_cells(x);
  if (is_floating(x.dtype())) {
    const std::vector<double> values = astype(x, float64).to_vector<double>();
    return x.ndim() == 0 ? std::vector{lone_real(values[0], x.dtype())} : real_cells(values, x.dtype());
  }
  std::vector<std::string> cells;
  const char* const truth = x.ndim() == 0 ? "True" : " True";
  for (const int64_t value : astype(x, int64).to_vector<int64_t>()) {
    const std::string number =
        x.dtype() == uint64 ? std::to_string(static_cast<uint64_t>(value)) : std::to_string(value);
    cells.push_back(x.dtype() == boolean ? (value != 0 ? truth : "False") : number);
  }
  return cells;
}

class Printer {
 public:
  explicit Printer(const Array& x) : x_(x), shown_(corners_of(x)), cells_(cells_of(shown_)) {
    for (const std::string& cell : cells_) width_ = std::max(width_, cell.size());
  }

  std::string text() && {
    add_block(0);
    return std::move(text_);
  }

 private:
  void add_block(size_t axis) {
    if (axis == x_.shape().size()) {
      text_ += fmt::format("{:>{}}", cells_[next_++], width_);
      return;
    }
    text_ += '[';
    for (int64_t i = 0; i < shown_.shape()[axis]; ++i) {
      if (i == shown_at_each_end && is_shortened(x_, axis)) {
        separate(axis, 3);
        text_ += "...";
      }
      if (i > 0) separate(axis, width_);
      add_block(axis + 1);
    }
    text_ += ']';
  }

  void separate(size_t axis, size_t next_width) {
    const size_t rank = x_.shape().size();
    const size_t column = text_.size() - (text_.rfind('\n') + 1);
    if (axis + 1 == rank && column + 1 + next_width + rank <= line_width) {
      text_ += ' ';
      return;
    }
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_ += std::string(std::max<size_t>(1, rank - 1 - axis), '\n') + std::string(axis + 1, ' ');
  }

  const Array& x_;
  Array shown_;
  std::vector<std::string> cells_;
  size_t width_ = 0;
  size_t next_ = 0;
  std::string text_;
};

}  // namespace

std::string to_string(const Array& x) {
  if (x.size() == 0) return "[]";
  // What is shown whole has been read, and must not change. The cells come from other arrays.
  if (x.size() <= most_to_show) {
    std::vector<std::byte> bytes(static_cast<size_t>(x.size()) * bytes_of(x.dtype()));
    Runtime::instance().arrays().read(unwrap(x).node, bytes.data());
  }
  return Printer(x).text();
}

std::ostream& operator<<(std::ostream& stream, const Array& x) { return stream << to_string(x); }

}  // namespace shunt
