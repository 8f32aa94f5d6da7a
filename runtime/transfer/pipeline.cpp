#include "runtime/transfer/pipeline.hpp"
#include "core/operations/operations.hpp"

#include <algorithm>
#include <array>
#include <shunt/routines.hpp>
#include <thread>
#include <utility>

#include "core/base/crowding.hpp"
#include "core/base/stopwatch.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/trace/queue_spans.hpp"

namespace shunt {
namespace {

using timeline::Lane;

constexpr size_t most_upload_slots = 16;
static_assert(most_upload_slots >= Staging::most_slots);

// Small uploads get more slots of the same memory. In a shorter ring a device would read what still lies in
// the cores' own caches, which is slower.
size_t upload_slot_bytes(std::span<const Stage> stages, size_t whole_slots) {
  constexpr size_t page_bytes = 4096;
  // A spare pipeline may have no ring.
  size_t bytes = std::max(page_bytes, whole_slots * slot_bytes / most_upload_slots);
  for (const Stage& stage : stages) {
    for (const Transfer& upload : stage.uploads) bytes = std::max(bytes, upload.bytes());
  }
  return (bytes + page_bytes - 1) / page_bytes * page_bytes;
}

shunt_peer_copy peer_copy(const PeerCopy& fetch) {
  const auto [offset, width, rows, pitch] = fetch.place;
  return {.size = sizeof(shunt_peer_copy),
          .source = fetch.source,
          .target = fetch.target,
          .target_offset = static_cast<uint64_t>(offset),
          .row_bytes = static_cast<uint64_t>(width),
          .rows = static_cast<uint64_t>(rows),
          .source_pitch = static_cast<uint64_t>(width),
          .target_pitch = static_cast<uint64_t>(rows > 1 ? pitch : width)};
}

/// A wait for the device. It spins while that is short enough for a sleep to show, and then leaves the core
/// to others.
class Idling {
 public:
  /// Throws a DeviceError once the device has been silent for too long.
  void pause(bool waits_for_the_host = false) {
    const Seconds waited = idle_.elapsed();
    if (waited < 100e-6) return;  // even yielding takes microseconds in some virtual machines
    if (!timeout_ || waits_for_the_host) timeout_.emplace();
    timeout_->check();
    if (waited > 20e-3 || !yield_unless_crowded([] { return true; }))
      std::this_thread::sleep_for(std::chrono::microseconds(50));
  }

 private:
  Stopwatch idle_;
  std::optional<watchdog::Timeout> timeout_;
};

}  // namespace

/// One pass over the stages. An upload goes staging, sent, freed; a download goes requested, unstaging,
/// committed. Each counter below says how many transfers have got that far.
class Pipeline::Run {
 public:
  Run(Pipeline& pipeline, std::span<const Stage> stages, bool uploads_bypass_cache)
      : owner_(pipeline),
        device_(pipeline.device_),
        stages_(stages),
        uploads_bypass_cache_(uploads_bypass_cache) {
    if (timeline::is_on() && pipeline.role_ == Role::main) queues_.emplace(pipeline.device_id_);
    is_serial_ = stages.size() == 1 && !queues_;
    for (size_t stage = 0; stage < stages.size(); ++stage) {
      for (const Transfer& upload : stages[stage].uploads) uploads_.push_back({&upload, stage});
      follows_each_stage_ = follows_each_stage_ || stages[stage].after > 0;
      uploads_until_.push_back(uploads_.size());
      for (const Transfer& download : stages[stage].downloads) downloads_.push_back({&download, stage});
    }
    while (owner_.computed_.size() < stages.size()) owner_.computed_.push_back(device_.create_event());
    while (owner_.up_.events.size() < std::min(upload_slots_, uploads_.size()))
      owner_.up_.events.push_back(device_.create_event());
  }

  void to_the_end() {
    for (Idling idle; !finished();) {
      bool progress = false;
      for (const auto step : {&Run::send, &Run::launch, &Run::request, &Run::unstage, &Run::stage,
                              &Run::end_stage, &Run::retire}) {
        progress = (this->*step)() || progress;
        // The next step may block, and its time would count for what has already ended.
        while (queues_ && (retire() || see_computed())) progress = true;
      }
      // Helping with the copies of other threads is no sign of this device's life.
      if (progress || (is_copying() && copy_threads_.help())) {
        idle = {};
      } else {
        idle.pause(is_copying());
      }
    }
  }

  /// After a failure: the stage that was being launched or asked about, if any.
  [[nodiscard]] std::optional<size_t> suspect() const { return suspect_; }

  /// Waits for the copies in host memory that have begun, and says how many downloads are now committed.
  size_t settle() {
    for (const CopyThreads::JobPtr& job : jobs_) copy_threads_.finish(job);
    return unstaging_;
  }

 private:
  struct Move {
    const Transfer* transfer;
    size_t stage;
  };

  [[nodiscard]] std::byte* slot(Direction direction, size_t transfer) const {
    return static_cast<std::byte*>(owner_.slots_.get()) +
           (direction == Direction::up ? transfer % upload_slots_ * upload_slot_bytes_
                                       : (ring_slots_ + (transfer % ring_slots_)) * slot_bytes);
  }

  [[nodiscard]] const OpenDevice::Event& event_after(size_t upload) const {
    return owner_.up_.events[upload % upload_slots_];
  }

  [[nodiscard]] bool finished() const {
    return launched_ == stages_.size() && freed_ == uploads_.size() && committed_ == downloads_.size() &&
           (!follows_each_stage_ || ended_ == launched_) &&
           (queues_ ? seen_computed_ == launched_ : has_computed(launched_ - 1));
  }

  [[nodiscard]] bool has_computed(size_t stage) const {
    return only_downloads() || device_.done(owner_.computed_[stage]);
  }

  [[nodiscard]] const OpenDevice::Queue& queue_of(const Ring& ring) const {
    return is_serial_ ? owner_.compute_ : ring.queue;
  }

  // In these two cases an event would tell nothing that a later one does not.
  [[nodiscard]] bool only_downloads() const {
    return is_serial_ && !stages_[0].kernel && !downloads_.empty();
  }
  [[nodiscard]] bool uploads_little() const {
    // A driver may hold a copy back until an event, so a large one would not overlap the staging of the next.
    const auto is_small = [](const Move& move) { return move.transfer->bytes() <= slot_bytes / 16; };
    return is_serial_ && uploads_.size() <= upload_slots_ && std::ranges::all_of(uploads_, is_small);
  }

  [[nodiscard]] bool is_copying() const {
    return std::ranges::any_of(jobs_, [](const CopyThreads::JobPtr& job) { return !job->done(); });
  }

  CopyThreads::JobPtr track(CopyThreads::JobPtr job) {
    std::erase_if(jobs_, [](const CopyThreads::JobPtr& earlier) { return earlier->done(); });
    jobs_.push_back(job);
    return job;
  }

  bool stage() {
    if (staging_ == uploads_.size() || staging_ - freed_ == upload_slots_) return false;
    staging_jobs_[staging_ % upload_slots_] = track(copy_threads_.start_copy(host_copy(
        *uploads_[staging_].transfer, slot(Direction::up, staging_), Direction::up, uploads_bypass_cache_)));
    ++staging_;
    return true;
  }

  bool send() {
    if (sent_ == staging_ || !staging_jobs_[sent_ % upload_slots_]->done()) return false;
    if (stages_[uploads_[sent_].stage].after > ended_) return false;
    if (queues_) queues_->enqueue(Lane::upload);
    device_.upload(queue_of(owner_.up_), device_copy(*uploads_[sent_].transfer, slot(Direction::up, sent_)));
    if (uploads_little()) {
      ++freed_;
    } else {
      device_.record(queue_of(owner_.up_), event_after(sent_));
    }
    ++sent_;
    return true;
  }

  bool launch() {
    if (launched_ == stages_.size() || sent_ < uploads_until_[launched_]) return false;
    const Stage& next = stages_[launched_];
    if (next.after > ended_) return false;
    if (!next.uploads.empty() && !is_serial_) device_.wait(owner_.compute_, event_after(sent_ - 1));
    // First, because a launch may block.
    for (const std::span<std::byte> memory : next.untouched)
      track(copy_threads_.start_touching(memory.data(), memory.size()));
    if (queues_) queues_->enqueue(Lane::compute);
    for (const PeerCopy& fetch : next.fetches)
      device_.copy_from(*fetch.source_device, owner_.compute_, peer_copy(fetch));
    suspect_ = launched_;
    if (next.kernel) device_.launch(owner_.compute_, next.kernel->get());
    suspect_.reset();
    const bool is_awaited =
        !next.downloads.empty() || follows_each_stage_ || queues_ || launched_ + 1 == stages_.size();
    if (is_awaited && !only_downloads()) device_.record(owner_.compute_, owner_.computed_[launched_]);
    ++launched_;
    return true;
  }

  bool request() {
    if (requested_ == downloads_.size() || requested_ - committed_ == ring_slots_) return false;
    const auto& [transfer, its_stage] = downloads_[requested_];
    if (its_stage >= launched_) return false;
    if (!is_serial_ && (requested_ == 0 || downloads_[requested_ - 1].stage != its_stage)) {
      device_.wait(owner_.down_.queue, owner_.computed_[its_stage]);
    }
    if (queues_) queues_->enqueue(Lane::download);
    device_.download(queue_of(owner_.down_), device_copy(*transfer, slot(Direction::down, requested_)));
    device_.record(queue_of(owner_.down_), owner_.down_.events[requested_ % ring_slots_]);
    ++requested_;
    return true;
  }

  bool unstage() {
    if (unstaging_ == requested_ || !device_.done(owner_.down_.events[unstaging_ % ring_slots_]))
      return false;
    const Transfer& transfer = *downloads_[unstaging_].transfer;
    // Some drivers complete a copy even though the kernel before it failed.
    if (!has_computed(downloads_[unstaging_].stage)) return false;
    if (queues_ && seen_computed_ <= downloads_[unstaging_].stage) return false;

    const bool too_large_for_caches = transfer.bytes() >= slot_bytes / 8;
    const MemoryCopy copy =
        host_copy(transfer, slot(Direction::down, unstaging_), Direction::down, too_large_for_caches);
    const auto [number_bytes, comes_first] = transfer.route.screening;
    if (comes_first) {
      if (!screening_job_) screening_job_ = track(copy_threads_.start_screening(copy, number_bytes, false));
      if (!screening_job_->done()) return false;
      if (std::exchange(screening_job_, nullptr)->has_found_non_finite()) throw NonFiniteResult();
    }
    if (queues_) queues_->end(Lane::download, "download", transfer.bytes(), downloads_[unstaging_].stage);
    unstaging_jobs_[unstaging_ % ring_slots_] =
        track(number_bytes == 0 || comes_first ? copy_threads_.start_copy(copy)
                                               : copy_threads_.start_screening(copy, number_bytes, true));
    ++unstaging_;
    return true;
  }

  /// A stage has ended once the device has no more use for its buffers.
  bool end_stage() {
    if (!follows_each_stage_ || ended_ == launched_) return false;
    if (unstaging_ < downloads_.size() && downloads_[unstaging_].stage <= ended_) return false;
    suspect_ = ended_;
    const bool has_ended = has_computed(ended_);
    suspect_.reset();
    ended_ += has_ended ? 1 : 0;
    return has_ended;
  }

  bool see_computed() {
    if (!queues_ || seen_computed_ == launched_ || freed_ < uploads_until_[seen_computed_]) return false;
    if (!device_.done(owner_.computed_[seen_computed_])) return false;
    const std::unique_ptr<KernelCall>& kernel = stages_[seen_computed_].kernel;
    queues_->end(Lane::compute, kernel ? kernel->get().operation : nullptr, 0, seen_computed_++);
    return true;
  }

  bool retire() {
    const size_t before = freed_ + committed_;
    if (freed_ < sent_ && device_.done(event_after(freed_))) {
      if (queues_)
        queues_->end(Lane::upload, "upload", uploads_[freed_].transfer->bytes(), uploads_[freed_].stage);
      ++freed_;
    }
    if (committed_ < unstaging_ && unstaging_jobs_[committed_ % ring_slots_]->done()) {
      if (unstaging_jobs_[committed_ % ring_slots_]->has_found_non_finite()) throw NonFiniteResult();
      ++committed_;
    }
    return freed_ + committed_ > before;
  }

  Pipeline& owner_;
  const OpenDevice& device_;
  CopyThreads& copy_threads_ = CopyThreads::instance();
  std::span<const Stage> stages_;
  bool uploads_bypass_cache_;
  size_t ring_slots_ = owner_.ring_slots_;
  size_t upload_slot_bytes_ = upload_slot_bytes(stages_, ring_slots_);
  size_t upload_slots_ = ring_slots_ * slot_bytes / upload_slot_bytes_;
  std::optional<QueueSpans> queues_;
  // One stage has nothing to overlap, and each hand-over between queues costs microseconds.
  bool is_serial_ = false;
  std::vector<Move> uploads_;
  std::vector<size_t> uploads_until_;
  std::vector<Move> downloads_;
  std::vector<CopyThreads::JobPtr> jobs_;
  std::array<CopyThreads::JobPtr, most_upload_slots> staging_jobs_;
  std::array<CopyThreads::JobPtr, Staging::most_slots> unstaging_jobs_;
  CopyThreads::JobPtr screening_job_;  ///< of the next download to be unstaged
  size_t staging_ = 0;
  size_t sent_ = 0;
  size_t freed_ = 0;
  size_t launched_ = 0;
  size_t requested_ = 0;
  size_t unstaging_ = 0;
  size_t committed_ = 0;
  // Each stage that ends is then a sign of life. That costs an event, and keeps a driver from launching
  // several kernels as one, so a device for which microseconds count is spared it if the timeout is far off.
  bool follows_each_stage_ = !owner_.never_waits_ || watchdog::timeout() < 60;
  std::optional<size_t> suspect_;
  size_t ended_ = 0;
  size_t seen_computed_ = 0;
};

Pipeline::Pipeline(const Plugin& plugin, const OpenDevice& device, std::string device_id, bool never_waits,
                   Role role)
    : plugin_(plugin),
      device_(device),
      device_id_(std::move(device_id)),
      never_waits_(never_waits),
      role_(role),
      up_{device.create_queue()},
      down_{device.create_queue()},
      compute_(device.create_queue()) {
  up_.events.push_back(device.create_event());  // for `drain`
  if (role == Role::main) resize_rings(Staging{}.slots);
}

void Pipeline::resize_rings(size_t slots) {
  while (down_.events.size() < slots) down_.events.push_back(device_.create_event());
  slots_ = device_.allocate_pinned(2 * slots * slot_bytes);
  ring_slots_ = slots;
}

void Pipeline::supervise(std::span<const Stage> stages, const std::function<void()>& calls) const {
  const auto is_lapack = [](const Stage& stage) {
    const Operation* operation = stage.kernel ? find_operation(stage.kernel->get().operation) : nullptr;
    return operation != nullptr && operation->is_lapack();
  };
  if (!never_waits_ || std::ranges::any_of(stages, is_lapack)) return device_.supervise(calls);
  watchdog::run_unwatched([&] { device_.supervise(calls); });
}

void Pipeline::run(std::span<const Stage> stages, const Staging& staging, size_t& committed,
                   const char* name) {
  committed = 0;
  const bool moves_data = std::ranges::any_of(
      stages, [](const Stage& stage) { return !stage.uploads.empty() || !stage.downloads.empty(); });
  const auto slots = static_cast<size_t>(staging.slots);
  if (slots != ring_slots_ && (moves_data || role_ == Role::main)) resize_rings(slots);
  const CopyThreads::Limit limit(moves_data ? staging.threads : 0);
  const CopyThreads::Standby standby;
  Run pass(*this, stages, staging.bypasses_cache);
  // If its thread is left behind, that is in a call of the plugin, and never touches the pass again.
  const auto drive = [&] {
    std::optional<NamedRange> range;
    if (name != nullptr) range.emplace(plugin_, name);
    pass.to_the_end();
  };
  try {
    supervise(stages, std::cref(drive));
  } catch (const std::exception& failure) {
    committed = pass.settle();
    drain(stages);
    const auto* its_own = dynamic_cast<const DeviceError*>(&failure);
    if (its_own != nullptr && pass.suspect()) throw StageError(*its_own, pass.suspect().value_or(0));
    throw;
  }
  committed = pass.settle();
}

// What is still queued uses buffers and slots that the next run will get.
void Pipeline::drain(std::span<const Stage> stages) noexcept {
  const OpenDevice::Event& event = up_.events.front();
  for (const OpenDevice::Queue* queue : {&up_.queue, &compute_, &down_.queue}) {
    for (bool is_last_try = false;; is_last_try = true) {
      try {
        supervise(stages, [&] {
          device_.record(*queue, event);
          for (Idling idle; !device_.done(event);) idle.pause();
        });
        break;
      } catch (const std::exception& failure) {
        if (!is_last_try) continue;
        // Nothing shows that it has stopped, so its memory must not be used again.
        return device_.retire(failure.what());
      }
    }
  }
}

}  // namespace shunt
