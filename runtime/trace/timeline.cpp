#include "runtime/trace/timeline.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <fstream>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "core/base/log.hpp"
#include "runtime/os/files.hpp"
#include "runtime/os/process.hpp"

namespace shunt::timeline {
namespace {

struct State {
  std::mutex mutex;
  std::string file;
  std::vector<Span> spans;
  size_t count = 0;
  bool has_failed = false;
  std::atomic<bool> has_started = false;
  pid_t process = getpid();
};

constexpr std::string_view limit_name = "the timeline is full, and ends here";

State& state() { return process::own<State>(); }

std::vector<Span> in_order(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, [](const Span& span) { return std::pair(span.begin, -span.seconds); });
  return spans;
}

Span span_ending_now(Lane lane, std::string_view device, std::string_view name, Seconds begin) {
  thread_local std::pair<pid_t, pid_t> process_and_thread;
  if (process_and_thread.first != state().process) process_and_thread = {state().process, gettid()};
  Span span{lane, process_and_thread.first, process_and_thread.second, begin, now() - begin};
  device.copy(span.device, sizeof span.device - 1);
  name.copy(span.name, sizeof span.name - 1);
  return span;
}

// A full disk may have cut one short, and shifted the rest.
bool is_intact(const Span& span) {
  return span.lane >= Lane::calls && span.lane <= Lane::peers && std::isnormal(span.begin) &&
         span.seconds >= 0 && span.device[sizeof span.device - 1] == '\0' &&
         span.name[sizeof span.name - 1] == '\0';
}

}  // namespace

bool marks_the_limit(const Span& span) { return span.name == limit_name; }

void start(const std::string& file) {
  const std::lock_guard lock(state().mutex);
  if (!state().has_started.exchange(true)) state().file = file;
}

// A forked child may have inherited the lock.
bool is_on() { return state().has_started && !process::in_forked_child(); }

Seconds now() {
  return std::chrono::duration<Seconds>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void add(Lane lane, std::string_view device, std::string_view name, Seconds begin, uint64_t bytes,
         Seconds predicted_seconds) {
  if (!is_on()) return;
  Span span = span_ending_now(lane, device, name, begin);
  span.predicted_seconds = predicted_seconds;
  span.bytes = bytes;
  const std::lock_guard lock(state().mutex);
  if (state().count < most_spans) state().spans.push_back(span);
  if (state().count++ != most_spans) return;
  state().spans.push_back(span_ending_now(Lane::program, "the program", limit_name, now()));
  log_line(LogLevel::warning, fmt::format("the timeline is full, and ends after {} spans", most_spans));
}

void flush() {
  if (!is_on()) return;
  const std::lock_guard lock(state().mutex);
  std::vector<Span>& spans = state().spans;
  if (state().file.empty() || spans.empty()) return;
  const std::string_view bytes(reinterpret_cast<const char*>(spans.data()), spans.size() * sizeof(Span));
  if (!state().has_failed && !append_to_file(state().file, bytes)) {
    state().has_failed = true;
    log_line(
        LogLevel::warning,
        fmt::format("the timeline of this process ends early, since {} cannot be written", state().file));
  }
  spans.clear();
}

std::vector<Span> spans() {
  if (!is_on()) return {};
  const std::lock_guard lock(state().mutex);
  return in_order(state().spans);
}

std::vector<Span> spans_in(const std::string& file) {
  std::vector<Span> spans;
  size_t damaged = 0;
  std::ifstream stream(file, std::ios::binary);
  for (Span span{}; stream.read(reinterpret_cast<char*>(&span), sizeof span);) {
    if (is_intact(span)) {
      spans.push_back(span);
    } else {
      ++damaged;
    }
  }
  if (damaged > 0) {
    log_line(LogLevel::warning,
             fmt::format("the timeline lacks {} spans that were damaged in {}", damaged, file));
  }
  return in_order(std::move(spans));
}

Seconds overlap_of(const std::vector<Span>& spans) {
  Seconds overlap = 0;
  Seconds busy_until = 0;
  for (const Span& span : spans) {
    if (span.lane != Lane::program) continue;
    overlap += std::clamp(busy_until - span.begin, 0.0, span.seconds);
    busy_until = std::max(busy_until, span.begin + span.seconds);
  }
  return overlap;
}

std::string lane_name(const Span& span) {
  constexpr std::array names{"calls", "compute", "upload", "download", "waits", "peers"};
  return fmt::format("{} {}", span.device, names.at(static_cast<size_t>(span.lane)));
}

// Spans in one lane must not overlap. Threads may call a device at once, so its calls get more lanes if need
// be.
std::string to_trace(const std::vector<Span>& spans) {
  using Json = nlohmann::ordered_json;
  struct Track {
    int id;
    Seconds free_at;
  };
  std::map<std::pair<int32_t, std::string>, std::vector<Track>> tracks;
  int track_count = 0;
  std::string text = R"({"displayTimeUnit": "ms", "traceEvents": [)";
  const auto write = [&](const Json& event) {
    text += (text.back() == '[' ? "\n" : ",\n") + event.dump(-1, ' ', false, Json::error_handler_t::replace);
  };
  const auto microseconds = [](Seconds seconds) { return std::floor(seconds * 1e9) / 1e3; };
  for (const Span& span : spans) {
    std::vector<Track>& its = tracks[{span.process, lane_name(span)}];
    auto track = std::ranges::find_if(its, [&](const Track& each) { return each.free_at <= span.begin; });
    if (track == its.end()) {
      track = its.insert(its.end(), {++track_count, 0});
      write({{"ph", "M"},
             {"name", "thread_name"},
             {"pid", span.process},
             {"tid", track->id},
             {"args", {{"name", lane_name(span)}}}});
    }
    track->free_at = span.begin + span.seconds;
    Json details = Json::object();
    if (span.bytes > 0) details["bytes"] = span.bytes;
    if (span.predicted_seconds > 0) details["predicted_seconds"] = span.predicted_seconds;
    if (span.lane == Lane::calls) details["thread"] = span.thread;
    write({{"ph", "X"},
           {"name", span.name},
           {"cat", span.device},
           {"pid", span.process},
           {"tid", track->id},
           {"ts", microseconds(span.begin - spans.front().begin)},
           {"dur", std::max(0.0, microseconds(span.seconds - 1e-9))},
           {"args", details}});
  }
  return text + "\n]}\n";
}

}  // namespace shunt::timeline
