// Draws from one stream on several threads, with the bits and the final state of a draw on one.
//
// Most distributions take more of the stream for some numbers than for others, so nobody knows where the
// millionth begins. Each thread enters the stream at a word of its own and draws from there. Sooner or later
// it falls into step with the true sequence, and the thread before it shows where.
#pragma once

#include <algorithm>
#include <vector>

#include "frontends/numpy/hooks/handlers.hpp"
#include "frontends/numpy/hooks/random/stream.hpp"

namespace shunt::numpy {

/// A Source's `fill` draws up to so many numbers while the stream is before a position, and gives how many.
/// It has nearly always fallen into step after its `draws_to_join`.
template <class Source>
class Drawing {
 public:
  using Number = Source::Number;

  Drawing(Stream& stream, const Source& distribution, const Split& split)
      : stream_(stream), distribution_(distribution), split_(split) {}

  /// For the uniform distribution, which takes the same of the stream for each number.
  void fill_evenly(std::span<Number> numbers) {
    const npy_intp lead = stream_.has_half ? distribution_.fill(stream_, numbers.data(), 1, INT64_MAX) : 0;
    const npy_intp rest = std::ssize(numbers) - lead;
    const Stream start = stream_;
    split_.run_over((rest + for_each_word - 1) / for_each_word, 8, [&](npy_intp begin, npy_intp end) {
      Stream own = start.ahead_by(begin);
      const npy_intp last = std::min(end * for_each_word, rest);
      npy_intp done = begin * for_each_word;
      if (for_each_word == 1)
        done += distribution_.fill_with_uniform(own, numbers.data() + done, last - done);
      distribution_.fill(own, numbers.data() + lead + done, last - done, INT64_MAX);
      if (last == rest) stream_ = own;
    });
  }

  /// False if there is no memory.
  bool fill_unevenly(std::span<Number> numbers) {
    // A part stays in its thread's cache until it is known where it goes.
    constexpr npy_intp most_words = 1 << 15;
    // Where each number takes the same few words, only a part that begins at a multiple of them is in step.
    constexpr npy_intp multiple = 12;
    const npy_intp count = preload.is_forced ? split_.tasks : split_.threads;
    const npy_intp fewest_numbers = count * (preload.is_forced ? 1 : 1 << 10);
    const npy_intp room = (most_words * for_each_word) + 1 + longest_join();
    const auto bytes = static_cast<size_t>(count * room) * sizeof(Number);
    auto* scratch = static_cast<Number*>(allocate_scratch(bytes));
    if (scratch == nullptr) return false;
    std::vector<Part> parts(static_cast<size_t>(count));
    for (npy_intp index = 0; index < count; ++index) parts[index].numbers = scratch + (index * room);
    for (double words_for_each = 1.0 / for_each_word; std::ssize(numbers) >= fewest_numbers;) {
      // The last part is drawn in vain if the round gives more numbers than are wanted.
      const npy_intp in_a_share = std::ssize(numbers) / count;
      const double wanted = 0.98 * words_for_each * static_cast<double>(in_a_share);
      const npy_intp words =
          static_cast<npy_intp>(std::min<double>(most_words, wanted)) / multiple * multiple;
      const int64_t words_before = stream_.words;
      const size_t done = words > 0 ? fill_round(parts, words, numbers) : 0;
      if (done == 0) break;
      words_for_each = static_cast<double>(stream_.words - words_before) / static_cast<double>(done);
      numbers = numbers.subspan(done);
    }
    distribution_.fill(stream_, numbers.data(), std::ssize(numbers), INT64_MAX);
    free_scratch(scratch, bytes);
    return true;
  }

 private:
  static constexpr npy_intp for_each_word = Source::most_for_each_word;

  struct alignas(64) Part {
    /// How many of its numbers come before the one that begins there, if that is known.
    [[nodiscard]] std::optional<npy_intp> count_before(const Stream& stream) const {
      const auto found = std::ranges::lower_bound(beginnings, stream.position());
      if (found == beginnings.end() || *found != stream.position()) return std::nullopt;
      return found - beginnings.begin();
    }

    Number* numbers;
    npy_intp count;
    std::vector<int64_t> beginnings;  ///< of its first draws
    Stream after;
    std::span<const Number> kept;
    Number* target;
  };

  [[nodiscard]] npy_intp longest_join() const { return 2 * distribution_.draws_to_join; }

  void draw_part(Part& part, Stream stream, npy_intp words) const {
    const int64_t end = 2 * (stream.words + words);
    // Some parameters give numbers without taking anything from the stream.
    const npy_intp most = (words * for_each_word) + 1;
    part.beginnings.clear();
    for (part.count = 0;
         part.count < std::min(most, distribution_.draws_to_join) && stream.position() < end;) {
      part.beginnings.push_back(stream.position());
      part.count += distribution_.fill(stream, part.numbers + part.count, 1, end);
    }
    part.count += distribution_.fill(stream, part.numbers + part.count, most - part.count, end);
    part.after = stream;
  }

  void draw_on_to(const Part& next, Part& part) const {
    for (npy_intp draws = 0; draws < longest_join() && !next.count_before(part.after); ++draws)
      part.count += distribution_.fill(part.after, part.numbers + part.count, 1, next.beginnings.back());
  }

  /// Gives how many numbers it has filled. It ends before a part that is not in step, or does not fit.
  size_t fill_round(std::vector<Part>& parts, npy_intp words, std::span<Number> numbers) {
    split_.run(std::ssize(parts), [&](int64_t index) {
      draw_part(parts[index], index == 0 ? stream_ : stream_.ahead_by(index * words), words);
    });
    const auto have_a_gap = [](const Part& part, const Part& next) { return !next.count_before(part.after); };
    if (std::ranges::adjacent_find(parts, have_a_gap) != parts.end())
      split_.run(std::ssize(parts) - 1, [&](int64_t index) { draw_on_to(parts[index + 1], parts[index]); });
    size_t done = 0;
    int64_t joined = 0;
    for (Part& part : parts) {
      const std::optional<npy_intp> skipped = part.count_before(stream_);
      if (!skipped) break;
      part.kept = {part.numbers + *skipped, part.numbers + part.count};
      if (part.kept.size() > numbers.size() - done) break;
      part.target = numbers.data() + done;
      done += part.kept.size();
      stream_ = part.after;
      ++joined;
    }
    if (joined > 0)
      split_.run(joined, [&](int64_t index) { std::ranges::copy(parts[index].kept, parts[index].target); });
    return done;
  }

  Stream& stream_;
  const Source& distribution_;
  const Split& split_;
};

}  // namespace shunt::numpy
