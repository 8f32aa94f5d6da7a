#include "frontends/cli/sampler/sampled_process.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

namespace shunt::cli {

void SampledProcess::read_mappings() {
  std::vector<Mapping> mappings = code_of(id_);
  if (mappings.empty()) return;  // it is ending, and its last samples need the old ones
  mappings_ = std::move(mappings);
  const std::string executable = executable_of(id_);
  if (executable.empty()) return;
  const Languages::Identity identity = languages_.identify(executable, mappings_);
  language_ = identity.language;
  totals_.programs.insert({executable, identity.interpreter});
  if (!python_ && identity.python_runtime != 0)
    python_ = PythonStacks::of(id_, identity.python_runtime, identity.python_version);
}

const Mapping* SampledProcess::mapping_of(uint64_t address) const {
  const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
  return found != mappings_.end() && found->begin <= address ? &*found : nullptr;
}

void SampledProcess::collect(Thread& thread, bool may_read_mappings) {
  const std::vector<uint64_t> addresses = thread.samples.take(now_);
  if (may_read_mappings && !std::ranges::all_of(addresses, [&](uint64_t each) { return mapping_of(each); }))
    read_mappings();
  for (const uint64_t address : addresses) {
    if (const Mapping* mapping = mapping_of(address))
      ++thread.counts[mapping->path][mapping->path.empty() ? 0 : address - mapping->begin + mapping->offset];
  }
}

void SampledProcess::share_out(Thread& thread) {
  const uint64_t in_the_kernel = thread.samples.take_count_in_the_kernel();
  uint64_t all = in_the_kernel;
  for (const auto& [path, places] : thread.counts) {
    for (const auto& [offset, count] : places) all += count;
  }
  if (all == 0) return;
  const Seconds each = std::exchange(thread.seconds, 0) / static_cast<double>(all);
  totals_.in_the_kernel += each * static_cast<double>(in_the_kernel);
  for (const auto& [path, places] : thread.counts) {
    for (const auto& [offset, count] : places)
      totals_.code[path][offset] += each * static_cast<double>(count);
  }
  thread.counts.clear();
}

void SampledProcess::settle(Thread& thread) {
  collect(thread, false);
  share_out(thread);
  totals_.unsampled += thread.seconds;
}

void SampledProcess::settle() {
  for (auto& [id, thread] : threads_) settle(thread);
  threads_.clear();
}

std::vector<pid_t> SampledProcess::running_workers() {
  std::vector<pid_t> ids = threads_of(id_);
  for (auto each = threads_.begin(); each != threads_.end();) {
    const bool has_ended = std::ranges::find(ids, each->first) == ids.end();
    if (has_ended) settle(each->second);
    each = has_ended ? threads_.erase(each) : std::next(each);
  }
  std::erase_if(ids, [&](pid_t id) {
    const std::optional<TaskStatus> status = id != id_ ? status_of(id_, id) : std::nullopt;
    return !status || !status->is_running;
  });
  return ids;
}

std::optional<std::vector<pid_t>> SampledProcess::look(Seconds now) {
  now_ = now;
  const std::optional<TaskStatus> status = status_of(id_, id_);
  if (!status) return std::nullopt;
  if (status->stack != stack_ && status->stack != 0) {
    settle();
    python_.reset();
    stack_ = status->stack;
    began_ = mappings_due_ = now;
  }
  // Most libraries are loaded early. A sample in one that is not known has the list read in any case.
  if (now >= mappings_due_) {
    constexpr Seconds longest_pause = 5;
    read_mappings();
    mappings_due_ = now + std::min(now - began_, longest_pause);
  }
  for (auto& [id, thread] : threads_) {
    // A pause is charged to the samples just before it, and not to those of the whole run.
    constexpr Seconds longest_span = 0.5;
    const bool was_paused = thread.samples.is_paused();
    collect(thread, true);
    if (!thread.samples.is_paused() && (was_paused || thread.seconds > longest_span)) share_out(thread);
  }
  // While the main thread runs, the others help it or, like those of a BLAS, spin.
  if (status->is_running) return std::vector{id_};
  return status->threads > 1 ? running_workers() : std::vector<pid_t>();
}

void SampledProcess::charge(pid_t thread, Seconds seconds) {
  const auto [place, is_new] = threads_.try_emplace(thread, thread);
  place->second.seconds += seconds;
  if (const int failure = place->second.samples.failure(); is_new && failure != 0 && failure != ESRCH)
    totals_.refusal = failure;
  totals_.languages[language_] += seconds;
  charge_line(thread, seconds);
}

bool SampledProcess::charge_line(pid_t thread, Seconds seconds) {
  const std::optional<PythonStacks::Place> place = python_ ? python_->place_of(thread) : std::nullopt;
  if (!place) return false;
  totals_.lines[{place->file + ":" + std::to_string(place->line), place->function}] += seconds;
  totals_.importing += place->is_importing ? seconds : 0;
  return true;
}

}  // namespace shunt::cli
