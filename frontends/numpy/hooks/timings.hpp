// Whether threads are faster than the original, as far as the calls so far show. Both are timed, for each
// kind and size of call. So a crowded machine, or a layout that gains nothing, costs little. It reads no
// clock.
#pragma once

#include <array>
#include <cstdint>

#include "core/base/seconds.hpp"

namespace shunt::numpy {

class Timings {
 public:
  struct Call {
    uint64_t key;  ///< of its kind and size class
    double size;
    Seconds guess;  ///< of the original's time for each unit of the size
    Seconds grain;  ///< the least of that time that repays one more thread
    Seconds began;
  };

  enum class Way { threads, original, original_after_threads_declined };

  /// The original's time. It is 0 if that has run no such call.
  [[nodiscard]] Seconds original_time(const Call& call) const;
  /// What the report may claim that the original would have taken, for a call that took so many threads so
  /// long.
  [[nodiscard]] Seconds time_to_claim(const Call& call, int threads, Seconds taken) const;
  /// The original's time, or else the guess.
  [[nodiscard]] Seconds expected_time(const Call& call) const;
  /// What a device has to beat. Until they are timed, so many threads are taken to share the work perfectly.
  [[nodiscard]] Seconds host_time(const Call& call, int threads) const;

  /// Null if the call is to run on so many threads. It may be a probe, which is counted.
  const char* reason_to_stay(const Call& call, int threads);
  /// `original_began` is later than the call if the threads declined it.
  void learn(const Call& call, Way way, Seconds original_began, Seconds now);
  /// For a function that is not raced, because the calls inside it are.
  void learn_unraced(const Call& call, Seconds now);

  /// OpenBLAS's threads spin for a while after they have started, and shunt's would wait for their cores.
  void wait_for_new_blas_threads(Seconds now);

  /// The arrays of a shorter call stay in the caches of the threads that last had them.
  static constexpr Seconds longest_short_call = 400e-6;

 private:
  /// Times are for each unit of the size, and 0 until they are known.
  struct Kind {
    [[nodiscard]] bool favours_threads(double size) const;
    void learn_own(Seconds sample, bool was_favoured);

    uint64_t key;
    Seconds original;
    Seconds own;
    int original_calls;
    int own_calls;
    Seconds since_probe;
    int probes;
    int calls_left_in_probe;
  };

  /// How long the whole program takes, for each second of the originals of its short calls.
  struct Pace {
    void add(Seconds original, Seconds now);
    [[nodiscard]] bool is_slower_than(const Pace& other) const;

    Seconds began = 0;
    Seconds elapsed = 0;
    Seconds work = 0;
  };

  /// An original that has to fetch its arrays from other threads' caches takes several times as long as it
  /// would without shunt, and slows the next call in turn. So short calls gain or lose together, and pause
  /// together. Code that shunt does not time is slowed too, which only the pace shows.
  struct ShortCalls {
    void add(Seconds original, Seconds taken, Seconds now, bool is_near_threads);

    Seconds end_of_pause = 0;
    const char* reason_for_pause = nullptr;
    Seconds gain = 0;
    Seconds spent = 0;
    Pace pace;
    Pace pace_in_pause;
    int losses_in_a_row = 0;
    Seconds since_probe = 0;
    int probes = 0;
    bool has_a_new_kind = false;  ///< so the program is in another loop, which the last probe has not seen
  };

  Kind& kind_of(const Call& call);

  std::array<Kind, 4096> kinds_{};
  ShortCalls short_calls_;
  Seconds end_of_last_on_threads_ = 0;
};

}  // namespace shunt::numpy
