#include "plugins/process/connection.hpp"

#include "plugins/thread_state.hpp"

namespace shunt {
namespace {

struct Range {
  Range(std::shared_ptr<Connection> its_connection, Range* its_outer)
      : connection(std::move(its_connection)), outer(its_outer) {}

  std::shared_ptr<Connection> connection;  ///< null if it had none
  std::optional<DeviceProcess::Line> line;
  Range* outer;
};

// It has no destructor, so it can still be read while the program exits.
thread_local Range* innermost_range = nullptr;

template <class Send>
void send_quietly(Range& range, Send send, const MessageWriter& request) {
  try {
    if (range.line) std::invoke(send, *range.line, request.bytes(), watchdog::timeout());
  } catch (const DeviceError&) {
    range.line.reset();  // the next call that can fail tells of it
  }
}

}  // namespace

protocol::Header Connection::header_for(protocol::Call call) {
  return {call, log_level(), thread_state.hides_kernel_cache};
}

DeviceProcess::Line* Connection::line_of_the_range() const {
  Range* range = innermost_range;
  return range != nullptr && range->connection.get() == this && range->line ? &*range->line : nullptr;
}

void Connection::post(const MessageWriter& request) {
  if (DeviceProcess::Line* line = line_of_the_range())
    return line->post(request.bytes(), watchdog::timeout());
  call(request);
}

MessageReader Connection::call(const MessageWriter& request) {
  std::optional<DeviceProcess::Line> own;
  DeviceProcess::Line* line = line_of_the_range();
  if (line == nullptr) line = &own.emplace(process_);
  MessageReader reply(line->call(request.bytes(), watchdog::timeout()));
  if (const auto status = reply.take<shunt_status>(); status != SHUNT_OK)
    throw DeviceError(status, reply.take_text());
  return reply;
}

void Connection::begin_range(std::shared_ptr<Connection> connection, const char* name) noexcept {
  Range& range =
      *(innermost_range = std::make_unique<Range>(std::move(connection), innermost_range).release());
  if (range.connection) range.line.emplace(range.connection->process_);
  send_quietly(range, &DeviceProcess::Line::post,
               request(protocol::Call::begin_range, std::string_view(name)));
}

void Connection::end_range() noexcept {
  const std::unique_ptr<Range> range(std::exchange(innermost_range, innermost_range->outer));
  send_quietly(*range, &DeviceProcess::Line::call, request(protocol::Call::end_range));
}

void Connection::add_device() { ++devices_; }

void Connection::remove_device(const std::string& cause) {
  if (--devices_ == 0) process_.end({false, cause});
}

}  // namespace shunt
