#pragma once

#include "frontends/cli/sampler/languages.hpp"
#include "frontends/cli/sampler/python_stacks.hpp"
#include "frontends/cli/sampler/thread_samples.hpp"
#include "frontends/cli/sampler/totals.hpp"

namespace shunt::cli {

/// One of the program's processes. Each of its threads is charged time on the clock, which is then
/// shared out among the places where that thread was sampled.
class SampledProcess {
 public:
  SampledProcess(pid_t id, Languages& languages, Totals& totals)
      : id_(id), languages_(languages), totals_(totals) {}

  /// The threads that the process is working on now, or nothing if it has ended.
  std::optional<std::vector<pid_t>> look(Seconds now);
  void charge(pid_t thread, Seconds seconds);
  /// False if it has no line of Python to charge.
  bool charge_line(pid_t thread, Seconds seconds);
  /// Adds what its threads have been charged to the totals.
  void settle();

 private:
  struct Thread {
    explicit Thread(pid_t id) : samples(id) {}

    ThreadSamples samples;
    std::map<std::string, std::map<uint64_t, uint64_t>> counts;  ///< as in Totals
    Seconds seconds = 0;                                         ///< not yet shared out
  };

  void read_mappings();
  [[nodiscard]] const Mapping* mapping_of(uint64_t address) const;
  void collect(Thread& thread, bool may_read_mappings);
  /// It keeps the time if there are no samples for it yet.
  void share_out(Thread& thread);
  void settle(Thread& thread);
  std::vector<pid_t> running_workers();

  pid_t id_;
  Languages& languages_;
  Totals& totals_;
  uint64_t stack_ = 0;
  std::vector<Mapping> mappings_;
  Seconds now_ = 0;
  Seconds began_ = 0;
  Seconds mappings_due_ = 0;
  Breakdown::Language language_ = Breakdown::Language::unknown;
  std::optional<PythonStacks> python_;
  std::map<pid_t, Thread> threads_;
};

}  // namespace shunt::cli
