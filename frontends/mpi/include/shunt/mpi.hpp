// Arrays across the ranks of an MPI job. See docs/several-machines.md.
#pragma once

#include <mpi.h>

#include <optional>
#include <shunt/shunt.hpp>

#if __cplusplus >= 202002L

namespace shunt::mpi {

class Channel;

enum class Reduction { sum, product, minimum, maximum };

/// Arrays to compute while a call's messages are in flight. An error in one is thrown when that one is read.
struct Meanwhile {
  std::vector<Array> arrays;
};

/// A product becomes `alpha * product + beta * c`. With a `beta` of 0, `c` is not read and may be left out.
struct Scaling {
  double alpha = 1;
  double beta = 0;
  std::optional<Array> c = std::nullopt;  ///< this rank's block, in the result's shape and type
};

/// The ranks of a communicator. All make the same calls in the same order, with arrays that lie anywhere, and
/// from one thread at a time.
///
/// A bad argument throws an Error before anything is sent, and leaves the group as it was. The rows of a
/// product's `c` can be checked only after the exchange. If ranks disagree
/// about a call, or one is silent for too long, that call throws and so does each later one. Close the group
/// then, and make another.
class SHUNT_API Group {
 public:
  /// Every rank of the communicator makes one, and shunt talks on a duplicate. This starts MPI if the program
  /// has not, and then also ends it at exit.
  explicit Group(MPI_Comm communicator = MPI_COMM_WORLD);
  Group(Group&& other) noexcept;
  Group& operator=(Group&& other) noexcept;
  ~Group();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  /// This rank's part of so many things. The lengths of the parts differ by at most 1, the longer ones first.
  [[nodiscard]] Slice block(int64_t extent) const;

  /// For how long a call waits while nothing moves. At first it is SHUNT_TIMEOUT. 0 is no limit.
  void set_timeout(double seconds);
  /// Waits for no other rank. One that calls on this rank afterwards gets an error. Arrays outlive it.
  void close();

  /// The terms are taken in the order of the ranks, so all get the same bits. 16-bit ones are added in
  /// float32.
  Array all_reduce(const Array& x, Reduction reduction = Reduction::sum, const Meanwhile& meanwhile = {});
  Array all_reduce(const Array& x, const Meanwhile& meanwhile) {
    return all_reduce(x, Reduction::sum, meanwhile);
  }
  /// The ranks' arrays joined along an axis, in which alone they may differ.
  Array all_gather(const Array& x, int64_t axis = 0, const Meanwhile& meanwhile = {});
  /// This rank's `block` of what `all_reduce` would give.
  Array reduce_scatter(const Array& x, int64_t axis = 0, Reduction reduction = Reduction::sum,
                       const Meanwhile& meanwhile = {});
  /// The root's array. The others pass one of its shape and type, which is not computed, or `Array()`.
  Array broadcast(const Array& x, int root = 0, const Meanwhile& meanwhile = {});
  /// The array that `peer` passes when it names this rank. The other ranks take no part.
  Array exchange(const Array& x, int peer, const Meanwhile& meanwhile = {});
  /// Returns once every rank has called it.
  void barrier();

  /// From this rank's rows of A and columns of B, its columns of A B.
  Array all_gather_matmul(const Array& a, const Array& b, const Scaling& scaling = {});
  /// From this rank's columns of A and the same rows of B, its `block` of the rows of A B.
  Array matmul_reduce_scatter(const Array& a, const Array& b, const Scaling& scaling = {});

 private:
  /// Throws, in the name of `function`, if the group is closed or has failed.
  Channel& usable(const char* function);

  std::unique_ptr<Channel> channel_;
  int rank_;
  int size_;
};

}  // namespace shunt::mpi

#endif
