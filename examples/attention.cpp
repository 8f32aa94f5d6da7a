// One step of a decoder: the newest row enters a ring buffer, an index picks the compressed rows that matter
// most, and the query attends to both.
//
//     attention [COMPRESSED_ROWS]
#include <numeric>

#include "comparison.hpp"

using namespace shunt;

namespace {

constexpr int64_t heads = 8;
constexpr int64_t width = 512;
constexpr int64_t capacity = 128;
constexpr int64_t oldest = 37;  // the slot that the newest row takes over
constexpr int64_t picked = 512;

struct State {
  Array q, sinks, newest, window, compressed, relevance;
};

Array decode(const State& state) {
  const Array best = topk(state.relevance, std::min(picked, state.relevance.size())).indices;
  return decode_attention(state.q, state.sinks,
                          {.window = update(state.window, oldest, state.newest),
                           .start = (oldest + 1) % capacity,
                           .compressed = take(state.compressed, best, 0)});
}

struct PlainState {
  std::vector<double> q, sinks, newest, window, compressed, relevance;
};

std::vector<double> plain_loop(const PlainState& state) {
  std::vector<size_t> order(state.relevance.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t row) { return std::pair(-state.relevance[row], row); });
  order.resize(std::min<size_t>(picked, order.size()));
  std::vector<const double*> rows;
  rows.reserve(capacity + order.size());
  for (size_t slot = 0; slot < capacity; ++slot)
    rows.push_back(slot == oldest ? state.newest.data() : &state.window[slot * width]);
  for (const size_t row : order) rows.push_back(&state.compressed[row * width]);

  std::vector<double> out(heads * width);
  for (size_t head = 0; head < heads; ++head) {
    double total = std::exp(state.sinks[head]);
    for (const double* row : rows) {
      const double weight = std::exp(std::inner_product(row, row + width, &state.q[head * width], 0.0) /
                                     std::sqrt(double{width}));
      total += weight;
      for (size_t i = 0; i < width; ++i) out[(head * width) + i] += weight * row[i];
    }
    for (size_t i = 0; i < width; ++i) out[(head * width) + i] /= total;
  }
  return out;
}

Comparison prepare(int64_t rows) {
  random::Generator generator(1);
  const auto draw = [&](const Shape& shape, DType dtype) {
    Array drawn = random::normal(generator, shape, dtype);
    eval(drawn);
    return drawn;
  };
  const State s{draw({heads, width}, float32),     draw({heads}, float32),        draw({width}, bfloat16),
                draw({capacity, width}, bfloat16), draw({rows, width}, bfloat16), draw({rows}, float32)};
  const PlainState plain{doubles_of(s.q),      doubles_of(s.sinks),      doubles_of(s.newest),
                         doubles_of(s.window), doubles_of(s.compressed), doubles_of(s.relevance)};
  return {[=] { return decode(s); }, [=] { return plain_loop(plain); }, 1e-5};
}

}  // namespace

int main(int count, char** arguments) { return compare(count, arguments, 32'768, prepare); }
