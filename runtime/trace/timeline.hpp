#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/seconds.hpp"

/// What each device and link was doing when, for the whole process. It costs nothing until it is started.
namespace shunt::timeline {

enum class Lane : int32_t {
  calls,  ///< a kernel, or a part of one, from its first transfer to its last
  compute,
  upload,
  download,
  program,  ///< a whole call or evaluation, on however many devices
  peers,    ///< data on its way from other devices
};

/// Plain bytes, since processes hand them to `shunt run` in a file.
struct Span {
  Lane lane;
  int32_t process;
  int32_t thread;
  Seconds begin;  ///< on a clock that the machine's processes share
  Seconds seconds;
  Seconds predicted_seconds;
  uint64_t bytes;
  char device[40];
  char name[48];
};

/// For each process. Later ones are dropped, and one more span marks where.
inline constexpr size_t most_spans = 250'000;
bool marks_the_limit(const Span& span);

/// With a file, spans go there and are not kept.
void start(const std::string& file = "");
bool is_on();
Seconds now();

/// It ends now. The device's and the name's text is cut to fit.
void add(Lane lane, std::string_view device, std::string_view name, Seconds begin, uint64_t bytes = 0,
         Seconds predicted_seconds = 0);
/// Hands what has been added to the file, if there is one.
void flush();

/// Both are in the order in which the spans begin.
std::vector<Span> spans();
std::vector<Span> spans_in(const std::string& file);

/// By how much the calls of different threads and processes add up to more than the time that they fill.
Seconds overlap_of(const std::vector<Span>& spans);

/// "cuda:0 upload"
std::string lane_name(const Span& span);

/// The trace event format, which Perfetto reads.
std::string to_trace(const std::vector<Span>& spans);

}  // namespace shunt::timeline
