// Which tapes and calls are offered to the planner, and what it is told of the host's time and of the work to
// come.
#pragma once

#include "frontends/numpy/services.hpp"

namespace shunt::numpy {

/// Why a tape runs now.
enum class Occasion : uint8_t {
  length,   ///< the program could go on without it
  request,  ///< the program waits for something that it does
  barrier,  ///< and for all its arrays
};

void describe_numpy(bool fuses_complex_products);

/// A tape on its way through the runtime.
class Offer {
 public:
  /// It is empty if the host is to run the tape. `estimate` is that of all its statements.
  Offer(const Tape& tape, Seconds estimate, Occasion occasion);

  [[nodiscard]] bool is_empty() const { return run_ == nullptr; }
  /// Whether the program may record more statements before `finish`.
  [[nodiscard]] bool is_in_the_background() const { return is_in_the_background_; }
  void wait() const { run_->wait(); }

  struct Outcome {
    const char* device;  ///< null if nothing has changed, and the host is to run it
    Seconds seconds;
    Seconds gain;
  };
  Outcome finish();

 private:
  std::unique_ptr<TapeRun> run_;
  bool is_in_the_background_ = false;
  bool was_away_;
  Seconds on_the_host_;
  Seconds ahead_ = 0;
  Seconds time_to_plan_ = 0;
  Seconds spent_ = 0;  ///< by the program's thread
};

/// `estimate` is its time on one core. Nothing if the host is to do it.
std::optional<Resident> offer_call(const ResidentCall& call, Seconds estimate, size_t bytes_away);

/// For `--what-if`. The host is to run the tape while the result lasts.
std::shared_ptr<void> predict(const Tape& tape, Seconds estimate, Occasion occasion);

void note_host_run(const Tape& tape, Seconds estimate, Seconds taken);
void note_download(Seconds taken);
/// No array is on a device any more.
void note_barrier();
/// The host's time for all tapes so far, wherever they have run.
Seconds work_so_far();

}  // namespace shunt::numpy
