// Queues keep their order, and events are not done before their time. Long copies give a race time to show.
#include <algorithm>
#include <cstring>

#include "plugins/conformance/cases.hpp"
#include "plugins/conformance/rig.hpp"

namespace shunt::conformance {
namespace {

constexpr int rounds = 3;

/// One buffer, which gets stale bytes several times over, and then the fresh ones.
class Relay {
 public:
  explicit Relay(Rig& rig)
      : device_(rig.device()),
        bytes_(rig.buffer_bytes(size_t{2} << 20)),
        buffer_(rig.new_buffer(bytes_)),
        stale_(rig.new_pinned(bytes_)),
        fresh_(rig.new_pinned(bytes_)),
        received_(rig.new_pinned(bytes_)) {}

  /// No copy may be under way.
  void renew() {
    ++mark_;
    std::memset(stale_.data(), 0, bytes_);
    std::memset(received_.data(), 0, bytes_);
    std::memset(fresh_.data(), mark_, bytes_);
  }

  void delay(const OpenDevice::Queue& queue) const {
    for (int i = 0; i < 3; ++i) device_.upload(queue, whole_copy(stale_, buffer_));
  }
  void send(const OpenDevice::Queue& queue) const {
    delay(queue);
    device_.upload(queue, whole_copy(fresh_, buffer_));
  }
  void reuse_source() const { std::memset(fresh_.data(), 0, bytes_); }
  void receive(const OpenDevice::Queue& queue) const {
    device_.download(queue, whole_copy(received_, buffer_));
  }

  // From the end, which a copy that is still under way reaches last.
  [[nodiscard]] bool has_arrived() const {
    return std::all_of(received_.rbegin(), received_.rend(),
                       [&](std::byte each) { return each == static_cast<std::byte>(mark_); });
  }

 private:
  const OpenDevice& device_;
  size_t bytes_;
  shunt_buffer* buffer_;
  std::span<std::byte> stale_;
  std::span<std::byte> fresh_;
  std::span<std::byte> received_;
  int mark_ = 0;
};

void record_on_an_empty_queue(Rig& rig, Samples& /*samples*/) {
  const OpenDevice::Event& event = rig.new_event();
  rig.device().record(rig.new_queue(), event);
  rig.await(event);
  if (!rig.device().done(event)) throw Fault("an event that was done is no longer");
  const OpenDevice::Queue& other = rig.new_queue();
  rig.device().wait(other, event);
  rig.finish(other);
}

void poll_after_downloads(Rig& rig, Samples& /*samples*/) {
  Relay relay(rig);
  const OpenDevice::Queue& queue = rig.new_queue();
  const OpenDevice::Event& event = rig.new_event();
  for (int round = 0; round < rounds; ++round) {
    relay.renew();
    relay.send(queue);
    relay.receive(queue);
    rig.device().record(queue, event);
    rig.await(event);
    if (!relay.has_arrived()) {
      throw Fault(
          "an event fired early, or a queue ran out of order: the download before it had not arrived");
    }
  }
}

void poll_after_uploads(Rig& rig, Samples& /*samples*/) {
  Relay relay(rig);
  const OpenDevice::Queue& queue = rig.new_queue();
  for (int round = 0; round < rounds; ++round) {
    relay.renew();
    relay.send(queue);
    rig.finish(queue);
    relay.reuse_source();
    relay.receive(queue);
    rig.finish(queue);
    if (!relay.has_arrived())
      throw Fault("an event fired early: the upload before it had not read its source");
  }
}

void wait_for_another_queue(Rig& rig, bool records_again) {
  Relay relay(rig);
  const OpenDevice::Queue& sender = rig.new_queue();
  const OpenDevice::Queue& receiver = rig.new_queue();
  const OpenDevice::Queue& idle = rig.new_queue();
  const OpenDevice::Event& sent = rig.new_event();
  for (int round = 0; round < rounds; ++round) {
    relay.renew();
    relay.send(sender);
    rig.device().record(sender, sent);
    rig.device().wait(receiver, sent);
    if (records_again) rig.device().record(idle, sent);
    relay.receive(receiver);
    rig.finish(receiver);
    if (!relay.has_arrived()) throw Fault("a queue did not wait for the event of another");
    rig.await(sent);
  }
}

// As the runtime does it: one queue each to upload, compute and download, and only the last is polled.
void run_a_pipeline(Rig& rig, Samples& samples) {
  Trial trial = samples.claimed();
  for (int round = 0; round < rounds; ++round) {
    Relay relay(rig);
    relay.renew();
    const Rig::Staged staged = rig.stage(trial.call);
    const OpenDevice::Queue& up = rig.new_queue();
    const OpenDevice::Queue& compute = rig.new_queue();
    const OpenDevice::Queue& down = rig.new_queue();
    const auto follow = [&](const OpenDevice::Queue& first, const OpenDevice::Queue& second) {
      const OpenDevice::Event& event = rig.new_event();
      rig.device().record(first, event);
      rig.device().wait(second, event);
    };
    relay.delay(up);
    rig.upload(up, staged);
    follow(up, compute);
    relay.delay(compute);
    rig.launch(compute, staged);
    follow(compute, down);
    rig.download(down, staged);
    rig.finish(down);
    Rig::collect(staged);
    samples.verify(trial);
    rig.tidy();
  }
}

}  // namespace

void add_queue_probes(Probes& probes) {
  probes.push_back({"queues", "an event on an empty queue", record_on_an_empty_queue});
  probes.push_back({"queues", "an event after a download", poll_after_downloads});
  probes.push_back({"queues", "an event after an upload", poll_after_uploads});
  probes.push_back(
      {"queues", "a wait for another queue", [](Rig& rig, Samples&) { wait_for_another_queue(rig, false); }});
  probes.push_back({"queues", "a wait for an event that is then recorded again",
                    [](Rig& rig, Samples&) { wait_for_another_queue(rig, true); }});
  probes.push_back({"queues", "a kernel between two other queues", run_a_pipeline});
}

}  // namespace shunt::conformance
