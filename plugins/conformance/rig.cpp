#include "plugins/conformance/rig.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <shunt/programs.hpp>
#include <thread>

#include "core/base/text.hpp"

namespace shunt::conformance {

struct Rig::Holdings {
  explicit Holdings(std::shared_ptr<OpenDevice> owner) : device(std::move(owner)) {}
  Holdings(const Holdings&) = delete;
  Holdings& operator=(const Holdings&) = delete;
  // The queues go first: if an event came early, their commands may still use the rest.
  ~Holdings() {
    queues.clear();
    for (shunt_buffer* buffer : buffers) device->release(buffer);
  }

  std::shared_ptr<OpenDevice> device;
  std::vector<shunt_buffer*> buffers;
  std::vector<OpenDevice::PinnedMemory> pinned;
  std::deque<OpenDevice::Event> events;
  std::deque<OpenDevice::Queue> queues;
  std::deque<Description> launched;
  Holdings* abandoned_before = nullptr;
};

Seconds now() {
  return std::chrono::duration<Seconds>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

shunt_copy whole_copy(std::span<std::byte> host, shunt_buffer* buffer) {
  return {sizeof(shunt_copy), host.data(), buffer, 0, host.size(), 1, host.size(), host.size()};
}

Rig::Rig(const Plugin& plugin, int index, const Request& request, Listener& listener)
    : plugin_(plugin), index_(index), request_(request), listener_(listener) {}

Rig::~Rig() = default;

void Rig::open() {
  allow_timeout();
  facts_ = plugin_.describe(index_);
  device_ = std::make_shared<OpenDevice>(plugin_, index_);
  holdings_ = std::make_unique<Holdings>(device_);
}

std::unique_ptr<Rig> Rig::for_peer(int index) const {
  auto peer = std::make_unique<Rig>(plugin_, index, request_, listener_);
  peer->open();
  return peer;
}

void Rig::close() {
  allow_timeout();
  holdings_.reset();
  device_.reset();
}

// The list tells a leak checker that they are kept on purpose.
void Rig::abandon() {
  static std::atomic<Holdings*> last_abandoned;
  if (Holdings* kept = holdings_.release()) kept->abandoned_before = last_abandoned.exchange(kept);
  device_.reset();
}

size_t Rig::buffer_bytes(size_t wish) const {
  for (const uint64_t most : {facts_.limits.largest_buffer_bytes, facts_.memory_bytes / 8}) {
    if (most != 0) wish = std::min<size_t>(wish, most);
  }
  return wish;
}

void Rig::allow(Seconds seconds) {
  deadline_ = now() + seconds;
  listener_.allow(seconds);
}

shunt_buffer* Rig::new_buffer(size_t bytes) {
  return holdings_->buffers.emplace_back(device_->allocate(bytes));
}

std::span<std::byte> Rig::new_pinned(size_t bytes) {
  return {static_cast<std::byte*>(holdings_->pinned.emplace_back(device_->allocate_pinned(bytes)).get()),
          bytes};
}

std::span<std::byte> Rig::new_registered(size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  OpenDevice::PinnedMemory pages = device_->register_shared_pages((bytes + page - 1) / page * page);
  if (!pages) throw Unclaimed{};
  return {static_cast<std::byte*>(holdings_->pinned.emplace_back(std::move(pages)).get()), bytes};
}

const OpenDevice::Queue& Rig::new_queue() { return holdings_->queues.emplace_back(device_->create_queue()); }
const OpenDevice::Event& Rig::new_event() { return holdings_->events.emplace_back(device_->create_event()); }

void Rig::tidy() {
  allow_timeout();
  for (const OpenDevice::Queue& queue : holdings_->queues) finish(queue);
  holdings_ = std::make_unique<Holdings>(device_);
}

void Rig::await(const OpenDevice::Event& event) {
  constexpr Seconds time_to_spin = 0.005;
  allow_timeout();
  for (const Seconds began = now(); !device_->done(event);) {
    if (is_overdue()) throw Silence("an event was not done after " + format_seconds(request_.timeout));
    if (now() - began < time_to_spin) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
}

void Rig::finish(const OpenDevice::Queue& queue) {
  const OpenDevice::Event& event = new_event();
  device_->record(queue, event);
  await(event);
}

bool Rig::fits(Call& call) const {
  size_t total_bytes = 0;
  for (const Operand* operand : call.operands()) {
    if (!facts_.limits.admit_buffer(static_cast<double>(operand->before.bytes()))) return false;
    total_bytes += operand->before.bytes();
  }
  return (facts_.memory_bytes == 0 || total_bytes <= facts_.memory_bytes / 2) &&
         facts_.limits.admit(Description(call).kernel());
}

bool Rig::knows(const Call& call) const {
  return call.steps.empty() ||
         plugin::program_version_of(Description(call).kernel()) <= plugin_.table().program_version;
}

bool Rig::claims(const Call& call) const { return device_->supports(Description(call).kernel()); }

bool Rig::is_ready_for(const Call& call) const {
  return device_->prepare(Description(call).kernel(), false) != SHUNT_NOT_READY;
}

void Rig::prepare(const Call& call) {
  allow(request_.preparation_timeout);
  if (device_->prepare(Description(call).kernel(), true) == SHUNT_NOT_READY)
    throw Fault("`prepare` says that it is not ready, though it was allowed to be slow");
  allow_timeout();
}

Rig::Staged Rig::stage(Call& call) {
  Staged staged{call};
  for (const Operand* operand : call.operands()) {
    const size_t bytes = operand->before.bytes();
    staged.buffers.push_back(new_buffer(bytes));
    // The second half takes the download, and must not pass for one that never came.
    std::byte* pinned = staged.pinned.emplace_back(new_pinned(2 * bytes).data());
    std::memcpy(pinned, operand->before.address(0), bytes);
    std::memset(pinned + bytes, 0xEE, bytes);
  }
  return staged;
}

void Rig::upload(const OpenDevice::Queue& queue, const Staged& staged) const {
  for (size_t i = 0; const Operand* operand : staged.call.operands()) {
    device_->upload(queue, whole_copy({staged.pinned[i], operand->before.bytes()}, staged.buffers[i]));
    ++i;
  }
}

void Rig::launch(const OpenDevice::Queue& queue, const Staged& staged) {
  Description& description = holdings_->launched.emplace_back(staged.call, staged.buffers);
  device_->launch(queue, description.kernel());
  description.overwrite();
}

void Rig::download(const OpenDevice::Queue& queue, const Staged& staged) const {
  for (size_t i = 0; const Operand* operand : staged.call.operands()) {
    const size_t bytes = operand->before.bytes();
    device_->download(queue, whole_copy({staged.pinned[i] + bytes, bytes}, staged.buffers[i]));
    ++i;
  }
}

void Rig::collect(const Staged& staged) {
  for (size_t i = 0; Operand * operand : staged.call.operands()) {
    const size_t bytes = operand->before.bytes();
    const std::span downloaded(staged.pinned[i++] + bytes, bytes);
    if (std::ranges::all_of(downloaded, [](std::byte each) { return each == std::byte{0xEE}; }))
      throw Fault("an event was done before the download that came before it");
    operand->after = operand->before;
    std::ranges::copy(downloaded, operand->after.address(0));
  }
  staged.call.check_guards();
}

void Rig::run(Call& call) {
  const Staged staged = stage(call);
  const OpenDevice::Queue& queue = new_queue();
  upload(queue, staged);
  launch(queue, staged);
  download(queue, staged);
  finish(queue);
  collect(staged);
  tidy();
}

Seconds Rig::time(Call& call) {
  constexpr int most_launches = 5;
  constexpr Seconds long_enough = 0.3;
  const Staged staged = stage(call);
  const OpenDevice::Queue& queue = new_queue();
  const OpenDevice::Event& event = new_event();
  Seconds shortest = INFINITY;
  const Seconds began = now();
  for (int launches = 0; launches < most_launches && (launches < 2 || now() - began < long_enough);
       ++launches) {
    upload(queue, staged);  // a routine overwrites its input
    finish(queue);
    const Seconds launched = now();
    launch(queue, staged);
    device_->record(queue, event);
    while (!device_->done(event) && now() - launched < long_enough) std::this_thread::yield();
    if (!device_->done(event)) await(event);
    shortest = std::min(shortest, now() - launched);
  }
  tidy();
  return shortest;
}

}  // namespace shunt::conformance
