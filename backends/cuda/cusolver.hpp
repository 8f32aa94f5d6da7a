#pragma once

#include <shunt/routines.hpp>
#include <vector>

#include "backends/cuda/driver.hpp"

struct cusolverDnContext;
struct cusolverDnParams;

namespace shunt::cuda {

/// cuSOLVER's routines on one card, with the memory that they need. It is loaded on first use. One thread
/// uses it at a time, between `begin` and `end`, with the card's context current.
class Cusolver {
 public:
  using Matrix = plugin::Matrix;
  /// Thrown for a matrix past one of cuSOLVER's own limits. The card is none the worse.
  struct Refusal {};

  explicit Cusolver(const Context& context) : context_(context) {}
  Cusolver(const Cusolver&) = delete;
  Cusolver& operator=(const Cusolver&) = delete;
  ~Cusolver();

  void begin(CUstream stream);
  /// Waits for the stream, and gives large scratch memory back.
  void end() noexcept;

  /// It lasts until `end`.
  Matrix scratch(shunt_dtype dtype, int64_t rows, int64_t columns);

  void getrf(const Matrix& a, const Matrix& pivots, const Matrix& info);
  void getrs(char trans, const Matrix& a, const Matrix& pivots, const Matrix& b, const Matrix& info);
  void potrf(char uplo, const Matrix& a, const Matrix& info);
  void potrs(char uplo, const Matrix& a, const Matrix& b, const Matrix& info);
  void syevd(char jobz, char uplo, const Matrix& a, const Matrix& w, const Matrix& info);
  /// Its pivots are int32.
  void sytrf(char uplo, const Matrix& a, const Matrix& pivots, const Matrix& info);
  /// `w` has no gaps.
  void geev(const Matrix& a, const Matrix& w, const Matrix& vr, const Matrix& info);
  void geqrf(const Matrix& a, const Matrix& tau, const Matrix& info);
  void orgqr(const Matrix& a, const Matrix& tau, const Matrix& info);
  void ormqr(char side, char trans, const Matrix& a, const Matrix& tau, const Matrix& c, const Matrix& info);
  /// For a matrix that is not wide.
  void gesvd(char jobz, const Matrix& a, const Matrix& s, const Matrix& u, const Matrix& vt,
             const Matrix& info);
  /// The same by the polar decomposition. Gives v, not its transpose, and needs room for u and v even if
  /// `jobz` is N. Returns how far it had to perturb the matrix, which is infinite if it gave up.
  double gesvdp(char jobz, const Matrix& a, const Matrix& s, const Matrix& u, const Matrix& v,
                const Matrix& info);

 private:
  struct Block {
    CUdeviceptr address = 0;
    size_t bytes = 0;
  };

  void* take(size_t bytes);
  template <class Measure, class Run, class... Arguments>
  void call(Measure measure, const Run& run, const Matrix& info, Arguments... arguments);
  template <class T, class Measure, class Run, class... Arguments>
  void call_in_type(Measure measure, Run run, const plugin::Matrix& info, const Arguments&... arguments);

  const Context& context_;
  cusolverDnContext* handle_ = nullptr;
  cusolverDnParams* parameters_ = nullptr;
  CUstream stream_ = nullptr;
  std::vector<Block> blocks_;
  size_t blocks_taken_ = 0;
  std::vector<std::vector<std::byte>> host_workspaces_;
};

}  // namespace shunt::cuda
