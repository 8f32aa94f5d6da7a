#pragma once

#include <mpi.h>

#include <memory>
#include <string>
#include <vector>

#include "core/base/seconds.hpp"

namespace shunt::mpi {

enum Tag { label_tag, chunk_tag, notice_tag };

/// MPI may yet read or write this memory, since a message cannot be called back. It is never freed.
void abandon(std::shared_ptr<const void> memory);

/// The last message of one rank to another. It is short enough for MPI to send at once.
struct Notice {
  uint64_t first_missed_call = UINT64_MAX;  ///< so that a slower rank may still finish an earlier one
  bool is_a_failure = false;
  char text[1000]{};
};

/// A duplicate of the user's communicator, and the notices that have come on it.
class Communicator {
 public:
  /// Throws an Error if the other ranks do not make theirs in time.
  Communicator(MPI_Comm parent, Seconds timeout);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  [[nodiscard]] MPI_Comm handle() const { return handle_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(received_.size()); }

  void receive_notices();
  /// Null if there is none.
  [[nodiscard]] const Notice* notice_from(int rank) const {
    return received_[static_cast<size_t>(rank)].get();
  }
  /// Once, with one for each rank. Gives them `grace` to leave. A rank that gets none has its timeout.
  void send_notices(std::vector<Notice> notices, Seconds grace) noexcept;

  /// MPI hands a message for a freed communicator to the next one that it makes. So this one is kept until a
  /// later call finds that all ranks have closed it, and for ever if one has failed.
  static void retire(std::unique_ptr<Communicator> communicator) noexcept;

 private:
  bool free_if_all_is_quiet();

  MPI_Comm handle_;
  int rank_ = 0;
  std::vector<std::unique_ptr<Notice>> received_;
  std::vector<Notice> sent_;
  std::vector<MPI_Request> sending_;
  bool has_a_failure_ = false;
};

}  // namespace shunt::mpi
