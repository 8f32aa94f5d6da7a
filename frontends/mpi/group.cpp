#include <fmt/core.h>

#include <cmath>

#include "core/types/shard_spec.hpp"
#include "frontends/array/bridge.hpp"
#include "frontends/mpi/channel.hpp"
#include "frontends/mpi/lifetime.hpp"

namespace shunt::mpi {
namespace {

std::unique_ptr<Channel> open_channel(MPI_Comm communicator) {
  const Seconds timeout = detail::timeout_setting();
  try {
    start_mpi();
    return std::make_unique<Channel>(communicator, timeout);
  } catch (const Error& failure) {
    throw Error(fmt::format("Group: {}", failure.what()));
  }
}

}  // namespace

Group::Group(MPI_Comm communicator)
    : channel_(open_channel(communicator)), rank_(channel_->rank()), size_(channel_->size()) {}
Group::Group(Group&& other) noexcept = default;
Group& Group::operator=(Group&& other) noexcept = default;
Group::~Group() = default;

Slice Group::block(int64_t extent) const {
  if (extent < 0) throw Error(fmt::format("block: the extent is {}, which is negative", extent));
  const Interval own = block_of(extent, size_, rank_);
  return {own.begin, own.end};
}

void Group::set_timeout(double seconds) {
  if (!(seconds >= 0))
    throw Error(fmt::format("set_timeout: expected seconds, or 0 for no limit, but got {}", seconds));
  usable("set_timeout").set_timeout(seconds > 0 ? seconds : INFINITY);
}

void Group::close() { channel_.reset(); }

Channel& Group::usable(const char* function) {
  if (!channel_) throw Error(fmt::format("{}: this group is closed, or was moved from", function));
  if (!channel_->failure().empty()) {
    throw Error(fmt::format("{}: this group has failed, so close it and make a new one. The cause: {}",
                            function, channel_->failure()));
  }
  if (const char* why = why_mpi_is_unusable()) throw Error(fmt::format("{}: {}", function, why));
  return *channel_;
}

}  // namespace shunt::mpi
