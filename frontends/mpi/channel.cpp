#include "frontends/mpi/channel.hpp"

#include <fmt/core.h>

#include "frontends/array/bridge.hpp"
#include "frontends/mpi/lifetime.hpp"

namespace shunt::mpi {
namespace {

/// Another rank's failure, which goes on to the rest in the same words.
struct RemoteError : Error {
  using Error::Error;
};

}  // namespace

Channel::Channel(MPI_Comm communicator, Seconds timeout)
    : communicator_(std::make_unique<Communicator>(communicator, timeout)),
      peers_(static_cast<size_t>(communicator_->size())),
      timeout_(timeout) {
  // Each begins with its neighbour, so that they do not all send to one rank at first.
  for (int step = 1; step < size(); ++step) others_.push_back((rank() + step) % size());
}

Channel::~Channel() {
  if (why_mpi_is_unusable() != nullptr) return;
  if (failure_.empty()) leave("rank " + std::to_string(rank()) + " has closed the group");
  Communicator::retire(std::move(communicator_));
}

void Channel::perform(const Call& call, std::span<const int> partners, const std::function<void()>& rounds) {
  if (is_in_a_call_.exchange(true))
    throw Error(fmt::format("{}: another thread is using this group", call.name()));
  partners_ = partners;
  try {
    heed_notices();
    rounds();
    heed_notices();
    for (const int partner : partners) ++peer(partner).calls_completed;
  } catch (const std::exception& failure) {
    failure_ = failure.what();
    const bool is_remote = dynamic_cast<const RemoteError*>(&failure) != nullptr;
    leave(is_remote ? failure_ : fmt::format("rank {} reports: {}", rank(), failure_));
  }
  is_in_a_call_ = false;
  if (!failure_.empty()) throw Error(fmt::format("{}: {}", call.name(), failure_));
}

void Channel::overlap(const std::function<void()>& work, const std::function<void()>& rounds) {
  works_beside_ = true;
  std::exception_ptr failure;
  const auto work_and_say_so = [&] {
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    works_beside_ = false;
  };
  detail::run_beside(work_and_say_so, rounds);
  if (failure) std::rethrow_exception(failure);
}

void Channel::heed_notices() {
  communicator_->receive_notices();
  for (const int partner : partners_) {
    const Notice* notice = communicator_->notice_from(partner);
    if (notice != nullptr && notice->first_missed_call <= peer(partner).calls_completed + 1)
      throw RemoteError(notice->text);
  }
}

void Channel::leave(const std::string& reason) {
  std::vector<Notice> notices;
  notices.reserve(peers_.size());
  for (const Peer& each : peers_) {
    Notice& notice = notices.emplace_back(Notice{each.calls_completed + 1, !failure_.empty()});
    reason.copy(notice.text, sizeof notice.text - 1);
  }
  constexpr Seconds time_to_connect = 0.25;
  communicator_->send_notices(std::move(notices), failure_.empty() ? 0 : time_to_connect);
}

}  // namespace shunt::mpi
