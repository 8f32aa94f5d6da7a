// Copies move the bytes that they name, and no others.
#include <fmt/core.h>

#include <algorithm>

#include "plugins/conformance/cases.hpp"
#include "plugins/conformance/rig.hpp"

namespace shunt::conformance {
namespace {

constexpr size_t usual_bytes = 1 << 16;

struct Runs {
  size_t row_bytes;
  size_t rows;
  size_t host_offset;
  size_t host_pitch;
  size_t buffer_offset;
  size_t buffer_pitch;

  [[nodiscard]] size_t reach() const {
    return std::max(host_offset + (rows * host_pitch), buffer_offset + (rows * buffer_pitch));
  }
};

using NewMemory = decltype(&Rig::new_pinned);

void check_copy(Rig& rig, const Runs& runs, bool is_upload, size_t bytes, NewMemory new_host) {
  Dice dice;
  const std::span host = (rig.*new_host)(bytes);
  const std::span initial = rig.new_pinned(bytes);
  const std::span read_back = rig.new_pinned(bytes);
  for (const std::span memory : {host, initial, read_back})
    std::ranges::generate(memory, [&] { return static_cast<std::byte>(dice.bits()); });
  std::vector<std::byte> right_host(host.begin(), host.end());
  std::vector<std::byte> right_buffer(initial.begin(), initial.end());
  for (size_t row = 0; row < runs.rows; ++row) {
    std::byte* here = &right_host[runs.host_offset + (row * runs.host_pitch)];
    std::byte* there = &right_buffer[runs.buffer_offset + (row * runs.buffer_pitch)];
    std::copy_n(is_upload ? here : there, runs.row_bytes, is_upload ? there : here);
  }

  shunt_buffer* buffer = rig.new_buffer(bytes);
  const OpenDevice::Queue& queue = rig.new_queue();
  const shunt_copy copy{sizeof copy,        &host[runs.host_offset], buffer,
                        runs.buffer_offset, runs.row_bytes,          runs.rows,
                        runs.host_pitch,    runs.buffer_pitch};
  rig.device().upload(queue, whole_copy(initial, buffer));
  is_upload ? rig.device().upload(queue, copy) : rig.device().download(queue, copy);
  rig.device().download(queue, whole_copy(read_back, buffer));
  rig.finish(queue);

  const auto compare = [&](const char* side, std::span<std::byte> found,
                           const std::vector<std::byte>& right) {
    const auto wrong = std::ranges::mismatch(found, right).in1;
    if (wrong == found.end()) return;
    throw Fault(fmt::format(
        "byte {} of {} is wrong after {} of {} rows of {} bytes, which lie at {} with a pitch of {} on the "
        "host, "
        "and at {} with a pitch of {} in the buffer",
        wrong - found.begin(), side, is_upload ? "an upload" : "a download", runs.rows, runs.row_bytes,
        runs.host_offset, runs.host_pitch, runs.buffer_offset, runs.buffer_pitch));
  };
  compare("the buffer", read_back, right_buffer);
  compare("the host's memory", host, right_host);
  rig.tidy();
}

void check_both_ways(Rig& rig, std::initializer_list<Runs> shapes, NewMemory new_host = &Rig::new_pinned) {
  constexpr size_t margin_bytes = 64;
  const size_t most_bytes = rig.buffer_bytes(usual_bytes);
  for (const Runs& runs : shapes) {
    if (runs.reach() > most_bytes) continue;
    for (const bool is_upload : {true, false})
      check_copy(rig, runs, is_upload, std::min(runs.reach() + margin_bytes, most_bytes), new_host);
  }
}

void copy_single_runs(Rig& rig, Samples& /*samples*/) {
  const size_t whole = rig.buffer_bytes(usual_bytes);
  check_both_ways(rig, {{whole, 1, 0, whole, 0, whole},
                        {1, 1, 64, 1, 64, 1},
                        {7, 1, 65, 7, 67, 7},
                        {4099, 1, 128, 4099, 61, 4099}});
}

void copy_rectangles(Rig& rig, Samples& /*samples*/) {
  check_both_ways(rig, {{64, 8, 64, 64, 128, 64},
                        {40, 13, 64, 40, 136, 64},
                        {40, 13, 72, 104, 80, 40},
                        {7, 33, 65, 9, 69, 11},
                        {1, 300, 64, 3, 66, 5},
                        {1000, 17, 64, 1024, 2064, 2048}});
}

void copy_registered_memory(Rig& rig, Samples& /*samples*/) {
  check_both_ways(rig, {{4099, 1, 128, 4099, 61, 4099}, {40, 13, 72, 104, 80, 40}}, &Rig::new_registered);
}

/// The runs' host side is in a buffer of `source`, which may be the rig itself.
void check_peer_copy(Rig& rig, Rig& source, const Runs& runs) {
  Dice dice;
  const size_t bytes = runs.reach() + 64;
  const std::span there = source.new_pinned(bytes);
  const std::span here = rig.new_pinned(bytes);
  for (const std::span memory : {there, here})
    std::ranges::generate(memory, [&] { return static_cast<std::byte>(dice.bits()); });
  std::vector<std::byte> right(here.begin(), here.end());
  for (size_t row = 0; row < runs.rows; ++row) {
    std::copy_n(&there[runs.host_offset + (row * runs.host_pitch)], runs.row_bytes,
                &right[runs.buffer_offset + (row * runs.buffer_pitch)]);
  }
  const auto filled = [](Rig& its, std::span<std::byte> memory) {
    shunt_buffer* buffer = its.new_buffer(memory.size());
    const OpenDevice::Queue& queue = its.new_queue();
    its.device().upload(queue, whole_copy(memory, buffer));
    its.finish(queue);
    return buffer;
  };
  const shunt_peer_copy copy{sizeof copy,       nullptr,          filled(source, there),
                             filled(rig, here), runs.host_offset, runs.buffer_offset,
                             runs.row_bytes,    runs.rows,        runs.host_pitch,
                             runs.buffer_pitch};
  const OpenDevice::Queue& queue = rig.new_queue();
  rig.device().copy_from(source.device(), queue, copy);
  rig.device().download(queue, whole_copy(here, copy.target));
  rig.finish(queue);
  const auto wrong = std::ranges::mismatch(here, right).in1;
  if (wrong == here.end()) return;
  throw Fault(fmt::format("byte {} is wrong after a copy of {} rows of {} bytes from device {}",
                          wrong - here.begin(), runs.rows, runs.row_bytes, source.index()));
}

void copy_from_peers(Rig& rig, Samples& /*samples*/) {
  const auto check_from = [&](Rig& source) {
    for (const Runs& runs :
         {Runs{4099, 1, 128, 4099, 61, 4099}, {40, 13, 72, 104, 80, 40}, {7, 33, 65, 9, 69, 11}}) {
      if (runs.reach() + 64 <= rig.buffer_bytes(usual_bytes)) check_peer_copy(rig, source, runs);
    }
  };
  if (rig.plugin().table().describe_link == nullptr) throw Unclaimed{};
  const auto count = static_cast<int>(rig.plugin().enumerate().size());
  for (int step = 1; step < count; ++step) {
    const int other = (rig.index() + step) % count;
    if (!rig.plugin().describe_link(other, rig.index()).has_peer_access) continue;
    check_from(*rig.for_peer(other));
    return check_from(rig);
  }
  throw Unclaimed{};
}

}  // namespace

void add_copy_probes(Probes& probes) {
  probes.push_back({"copies", "one run of bytes", copy_single_runs});
  probes.push_back({"copies", "rows with gaps between them", copy_rectangles});
  probes.push_back({"copies", "registered memory", copy_registered_memory});
  probes.push_back({"copies", "from a peer", copy_from_peers, Depth::full, true});
}

}  // namespace shunt::conformance
