#include "frontends/mpi/communicator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <shunt/error.hpp>
#include <span>
#include <utility>

#include "core/base/text.hpp"
#include "frontends/mpi/lifetime.hpp"
#include "frontends/mpi/waiting.hpp"

namespace shunt::mpi {
namespace {

bool ends_within(Seconds limit, std::span<MPI_Request> requests) {
  const Waiting waiting;
  for (int has_ended = 0;;) {
    check(MPI_Testall(static_cast<int>(requests.size()), requests.data(), &has_ended, MPI_STATUSES_IGNORE));
    if (has_ended != 0) return true;
    if (limit == 0 || waiting.pause() > limit) return false;
  }
}

struct Duplication {
  MPI_Comm duplicate = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
};

/// Under which a communicator keeps a Duplication that has not ended.
int duplication_key() {
  static const int key = [] {
    int made = MPI_KEYVAL_INVALID;
    check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &made, nullptr));
    return made;
  }();
  return key;
}

// A second try goes on with the first, which cannot be cancelled and is the one that a late rank will join.
MPI_Comm duplicate_of(MPI_Comm parent, Seconds timeout) {
  if (parent == MPI_COMM_NULL) throw Error("the communicator is MPI_COMM_NULL");
  int joins_two_groups = 0;
  check(MPI_Comm_test_inter(parent, &joins_two_groups));
  if (joins_two_groups != 0)
    throw Error("it is an intercommunicator. MPI_Intercomm_merge makes one that will do");
  Duplication* pending = nullptr;
  int was_begun = 0;
  check(MPI_Comm_get_attr(parent, duplication_key(), static_cast<void*>(&pending), &was_begun));
  if (was_begun == 0) {
    auto fresh = std::make_unique<Duplication>();
    check(MPI_Comm_idup(parent, &fresh->duplicate, &fresh->request));
    pending = fresh.release();
    check(MPI_Comm_set_attr(parent, duplication_key(), pending));
  }
  if (!ends_within(timeout, {&pending->request, 1})) {
    note_a_silent_rank(timeout);
    throw Error(
        fmt::format("not every rank of the communicator has made one after {}. SHUNT_TIMEOUT sets that limit",
                    format_seconds(timeout)));
  }
  check(MPI_Comm_delete_attr(parent, duplication_key()));
  const std::unique_ptr<Duplication> ended(pending);
  check(MPI_Comm_set_errhandler(ended->duplicate, MPI_ERRORS_RETURN));
  return ended->duplicate;
}

}  // namespace

void abandon(std::shared_ptr<const void> memory) {
  static std::mutex mutex;
  static auto* const abandoned = new std::vector<std::shared_ptr<const void>>;
  const std::lock_guard lock(mutex);
  if (memory) abandoned->push_back(std::move(memory));
}

Communicator::Communicator(MPI_Comm parent, Seconds timeout) : handle_(duplicate_of(parent, timeout)) {
  int count = 0;
  check(MPI_Comm_rank(handle_, &rank_));
  check(MPI_Comm_size(handle_, &count));
  received_.resize(static_cast<size_t>(count));
  note_ranks_that_answer(count);
}

void Communicator::receive_notices() {
  for (int is_there = 0;;) {
    MPI_Status status;
    check(MPI_Iprobe(MPI_ANY_SOURCE, notice_tag, handle_, &is_there, &status));
    if (is_there == 0) return;
    auto notice = std::make_unique<Notice>();
    check(MPI_Recv(notice.get(), sizeof(Notice), MPI_BYTE, status.MPI_SOURCE, notice_tag, handle_, &status));
    has_a_failure_ = has_a_failure_ || notice->is_a_failure;
    received_[static_cast<size_t>(status.MPI_SOURCE)] = std::move(notice);
  }
}

void Communicator::send_notices(std::vector<Notice> notices, Seconds grace) noexcept {
  sent_ = std::move(notices);
  has_a_failure_ = has_a_failure_ || sent_.front().is_a_failure;
  try {
    for (int other = 0; other < size(); ++other) {
      if (other == rank_) continue;
      check(MPI_Isend(&sent_[static_cast<size_t>(other)], sizeof(Notice), MPI_BYTE, other, notice_tag,
                      handle_, &sending_.emplace_back(MPI_REQUEST_NULL)));
    }
    ends_within(grace, sending_);
  } catch (const std::exception&) {
    has_a_failure_ = true;
  }
}

bool Communicator::free_if_all_is_quiet() {
  if (!has_a_failure_) receive_notices();
  const bool all_have_closed =
      std::ranges::count(received_, false, [](const auto& notice) { return notice != nullptr; }) == 1;
  return !has_a_failure_ && all_have_closed && ends_within(0, sending_) &&
         MPI_Comm_free(&handle_) == MPI_SUCCESS;
}

void Communicator::retire(std::unique_ptr<Communicator> communicator) noexcept {
  static std::mutex mutex;
  static std::vector<Communicator*>* retired = nullptr;  // groups may be closed while the program exits
  Communicator* const newest = communicator.release();
  try {
    const std::lock_guard lock(mutex);
    if (retired == nullptr) retired = new std::vector<Communicator*>;
    retired->push_back(newest);
    for (Communicator*& each : *retired) {
      if (each != nullptr && each->free_if_all_is_quiet()) delete std::exchange(each, nullptr);
    }
    std::erase(*retired, nullptr);
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace shunt::mpi
