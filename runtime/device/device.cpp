#include "runtime/device/device.hpp"

#include <fmt/core.h>

#include "core/base/log.hpp"
#include "core/base/stopwatch.hpp"
#include "core/base/text.hpp"
#include "core/operations/operations.hpp"
#include "core/partition/blocks.hpp"
#include "core/partition/factor_tiles.hpp"
#include "planner/policy.hpp"
#include "plugins/signals.hpp"
#include "runtime/os/process.hpp"
#include "runtime/trace/timeline.hpp"
#include "runtime/transfer/pipelines.hpp"

namespace shunt {

struct Device::Session {
  Session(const Device& device, size_t memory_bytes, Lease its_lease)
      : lease(std::move(its_lease)),
        backend(device.plugin_, device.index_, device.on_host()),
        // The program, or another one, may want the card too.
        pool({[this](size_t bytes) -> void* { return backend.allocate(bytes); },
              [this](void* block) {
                if (const process::DeviceWork work; work) backend.release(static_cast<shunt_buffer*>(block));
              }},
             memory_bytes / 4 / (1 + (2 * lease.number)),
             device.plugin_.isolation() ? longest_idle_with_buffers : Pool::usual_idle_seconds) {}

  Lease lease;
  OpenDevice backend;
  Pool pool;
  std::unique_ptr<Pipelines> pipelines;
};

Device::Device(const Plugin& plugin, int index, std::string id, Memory memory)
    : plugin_(plugin), index_(index), id_(std::move(id)), memory_(memory) {}

Device::~Device() = default;

DeviceFacts Device::facts() const {
  const std::lock_guard lock(mutex_);
  return facts_;
}

size_t Device::memory_bytes() const {
  const std::lock_guard lock(mutex_);
  return facts_.memory_bytes;
}

bool Device::is_the_host_again() const {
  const std::lock_guard lock(mutex_);
  return facts_.has(SHUNT_DEVICE_IS_HOST_CPU);
}

void Device::set_facts(DeviceFacts facts) {
  const std::lock_guard lock(mutex_);
  facts_ = std::move(facts);
}

std::shared_ptr<const DeviceProfile> Device::profile() const {
  const std::lock_guard lock(mutex_);
  return profile_;
}

void Device::set_profile(std::shared_ptr<const DeviceProfile> profile) {
  history_.start_from(profile ? profile->timings : Corrections{});
  const std::lock_guard lock(mutex_);
  profile_ = std::move(profile);
}

void Device::start(Seconds driver_seconds, Lease lease) {
  if (running_) return;
  const std::lock_guard starting(start_mutex_);
  if (running_) return;
  if (lost()) throw DeviceError(SHUNT_FAILED, "it failed earlier");
  const Stopwatch stopwatch;
  const DeviceFacts known = facts();
  limits_ = known.limits;
  never_waits_ = known.has(SHUNT_DEVICE_NEVER_WAITS);
  // A session whose pipeline fails is kept, so that a lost device is not called to close it.
  const auto open = [&] {
    if (!session_) session_ = std::make_unique<Session>(*this, known.memory_bytes, std::move(lease));
    if (!on_host())
      session_->pipelines = std::make_unique<Pipelines>(plugin_, session_->backend, id_, never_waits_);
  };
  if (on_host()) {
    open();
  } else {
    process::start_driver(plugin_, open);
    log_line(LogLevel::info,
             fmt::format("{} started in {:.3f} s", id_, driver_seconds + stopwatch.elapsed()));
  }
  one_off_costs_.note_start(driver_seconds + stopwatch.elapsed());
  last_used_ = timeline::now();
  running_ = true;
}

void Device::stop(bool is_asked_for) {
  const std::lock_guard starting(start_mutex_);
  running_ = false;
  // A thread that is destroying an array may still be giving its block back.
  constexpr Seconds longest_wait = 5;
  for (const Stopwatch waited; session_ && session_->pool.counts().live_blocks > 0;
       std::this_thread::yield()) {
    if (waited.elapsed() > longest_wait) throw Error(id_ + " still has arrays in use");
  }
  session_.reset();
  failures_.forget(is_asked_for);
  one_off_costs_.forget();
}

bool Device::is_due_to_stop() const {
  if (!plugin_.isolation()) return false;
  return lost() ? failures_.may_be_tried_again()
                : running_ && timeline::now() - last_used_ > longest_idle_with_a_driver;
}

Seconds Device::price_at_exit() const {
  const std::shared_ptr<const DeviceProfile> measured = profile();
  return measured && !on_host() && !plugin_.isolation() ? measured->end() : 0;
}

void Device::note_failure(const DeviceError& failure, const Kernel* kernel) {
  const bool is_about_a_kernel = failure.status() == SHUNT_BAD_KERNEL && kernel != nullptr && running_;
  if (is_about_a_kernel) {
    failures_.refuse(*kernel);
  } else if (failure.status() == SHUNT_OUT_OF_MEMORY && running_) {
    pool().drop_cache();  // a library takes its workspace past the pool
  } else if (failure.status() == SHUNT_OUT_OF_MEMORY) {
    failures_.note_start_without_memory();
  }
  const bool is_fatal = (!is_about_a_kernel && failure.status() != SHUNT_OUT_OF_MEMORY) ||
                        (running_ && session_->backend.is_retired());
  if (is_fatal && running_) session_->backend.retire(failure.what());
  if (is_fatal) failures_.lose();
  const std::string cause = fmt::format("{}: {}.", id_, without_full_stop(failure.what()));
  if (on_host() || dynamic_cast<const NoRoom*>(&failure) != nullptr) {
    log_line(LogLevel::info, cause);  // the work has a fallback without it, or the caller gets the error
    return;
  }
  // A driver may end in an exit handler of its own, before a static array is read. That is no fault.
  log_line(failures_.is_due_a_warning() && !process::is_exiting() ? LogLevel::warning : LogLevel::info,
           fmt::format("{} {} on the CPU instead.", cause, lost() ? "All its work runs" : "That work runs"));
}

bool Device::supports(const KernelGraph& graph, const Kernel& kernel) const {
  return !failures_.refuses(kernel) && session_->backend.supports(KernelCall(graph, kernel).get()) &&
         (suits_whole(graph, kernel, limits_) ||
          blocking_for(graph, kernel, static_cast<double>(memory_bytes()), limits_));
}

const Kernel& Device::form_of(const KernelGraph& graph, const Kernel& kernel) const {
  const bool is_lowered = kernel.lowered && !supports(graph, kernel) && supports(graph, *kernel.lowered);
  return *(is_lowered ? kernel.lowered.get() : &kernel);
}

shunt_readiness Device::prepare(const KernelGraph& graph, const Kernel& kernel, bool may_be_slow) {
  const KernelCall call(graph, kernel);
  if (on_host() && session_->backend.prepare(call.get(), false) != SHUNT_NOT_READY) return SHUNT_READY;
  std::optional<process::Loading> loading;
  if (!plugin_.isolation()) loading.emplace();
  const Stopwatch stopwatch;
  shunt_readiness readiness = SHUNT_READY;
  const auto ask = [&] { readiness = session_->backend.prepare(call.get(), false); };
  never_waits_ ? watchdog::run_unwatched(std::cref(ask)) : ask();
  if (readiness != SHUNT_NOT_READY || !may_be_slow) return readiness;

  const SignalsBlocked blocked;  // a library may start threads as it loads
  readiness = session_->backend.prepare(call.get(), true);
  log_line(LogLevel::debug,
           fmt::format("{} prepared {} in {:.3f} s", id_, kernel.operation->name, stopwatch.elapsed()));
  loading.reset();
  if (one_off_costs_.note_preparation(*kernel.operation, stopwatch.elapsed())) process::renew_handlers();
  return readiness;
}

shunt_readiness Device::prepare_its_form(const KernelGraph& graph, const Kernel& kernel, bool may_be_slow) {
  const Kernel& form = form_of(graph, kernel);
  if (supports(graph, form)) return prepare(graph, form, may_be_slow);
  if (!tiles::can_tile(kernel)) return SHUNT_READY;
  const KernelGraph update = tiles::sample_update(kernel);
  return prepare_its_form(update, update.kernels.front(), may_be_slow);
}

void Device::run_on_host(const KernelCall& call) const {
  const auto launch = [&] { session_->backend.launch(session_->backend.create_queue(), call.get()); };
  const auto launch_on_own_thread = [&] {
    const process::HoldOnExit hold(process::HoldOnExit::For::a_routine);
    if (process::is_exiting()) throw DeviceError(SHUNT_OUT_OF_MEMORY, "the program was exiting");
    launch();
  };
  if (call.get().program != nullptr) return launch();
  if (process::is_own_thread()) return launch_on_own_thread();
  runs_routines_aside_&& call.get().cores != 1 ? watchdog::run_aside(launch_on_own_thread) : launch();
}

Pool& Device::pool() const { return session_->pool; }

void Device::begin_use() {
  if (lost()) throw DeviceError(SHUNT_FAILED, "it failed earlier");
  last_used_ = timeline::now();
}

Staging Device::staging() const {
  const std::shared_ptr<const DeviceProfile> measured = profile();
  return measured ? measured->link.value_or(LinkProfile{}).staging : Staging{};
}

void Device::run_stages(std::span<const Stage> stages, size_t& committed, const char* name) {
  run_stages(stages, committed, staging(), name);
}

void Device::run_stages(std::span<const Stage> stages, size_t& committed, const Staging& staging,
                        const char* name) {
  committed = 0;
  begin_use();
  session_->pipelines->run(stages, staging, committed, name, false);
}

void Device::run_stage(const Stage& stage) {
  if (on_host()) return run_on_host(*stage.kernel);
  size_t committed = 0;
  run_stages({&stage, 1}, committed);
}

void Device::run_aside(const Stage& stage) {
  begin_use();
  size_t committed = 0;
  session_->pipelines->run({&stage, 1}, staging(), committed, nullptr, true);
}

size_t Device::pinned_bytes() const { return session_->pipelines->pinned_bytes(); }

LinkFacts Device::link_from(const Device& other) const {
  if (on_host() || &other == this || other.plugin_name() != plugin_name()) return {};
  std::unique_lock lock(mutex_);
  if (const auto known = links_.find(other.index_); known != links_.end()) return known->second;
  lock.unlock();
  LinkFacts link = plugin_.describe_link(other.index_, index_);
  lock.lock();
  return links_[other.index_] = std::move(link);
}

const OpenDevice& Device::backend() const { return session_->backend; }

}  // namespace shunt
