// Times BLAS and LAPACK routines at the call, on square matrices in ordinary memory. It knows nothing of
// shunt.
//
//     bench_routines LIBRARY
//
// Each line of input is "ROUTINE SIZE SECONDS WAY", such as "dgesv 4096 0.5 usual". It calls the routine at
// least once and for about that long, and answers with the median time of a call and a checksum of the
// results. The way "direct" goes past any preload. "both" alternates the two, and answers with both times of
// the pair whose ratio is the median.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <deque>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <numeric>
#include <sstream>
#include <thread>
#include <vector>

#include "timing.hpp"

namespace {

// The arguments of each routine. Capitals are modes, and arrays are followed by their leading dimension or
// length.
//   n      the size             8  that number             x  a scalar
//   g      a general matrix     p  one with clear pivots   s  symmetric    d  positive definite
//   f      triangular factors   h  reflectors              ?  room for a result
//   i      pivots               v  room for a vector       t  the reflectors' factors
//   w, r   workspace            j  integer workspace       k  integers with no length
//   m      half the size        q  real workspace with no length
//   b      symmetric with clear pivots. In single precision, rounding decides some of those of an `s`.
// A matrix is put back before each call if it has a '*', and is part of the checksum if it has a '!'. With a
// '~' it is too, but as eigenvectors in any order.
// gesv and posv have 8 right-hand sides, because with one, some versions of OpenBLAS factor on a single
// thread. gelsd and qrls have one, and the other solvers as many as the size. R's routines get tall
// matrices, since square ones always stay with them.
// clang-format off
const std::map<std::string, std::string> argument_lists{
    {"gemm", "N N n n n 1x g s 0x ?!"}, {"symm", "L L n n 1x s g 0x ?!"}, {"hemm", "L L n n 1x s g 0x ?!"},
    {"syrk", "L N n n 1x g 0x ?!"},     {"herk", "L N n n 1x g 0x ?!"},
    {"syr2k", "L N n n 1x g s 0x ?!"},  {"her2k", "L N n n 1x g s 0x ?!"},
    {"trmm", "L L N N n n 1x f g*!"},   {"trsm", "L L N N n n 1x f g*!"},
    {"getrf", "n n p*! i"},             {"getrs", "N n n f i g*!"},       {"gesv", "n 8 p*! i g*!"},
    {"getri", "n f*! i w"},             {"potrf", "L n d*!"},             {"potrs", "L n n f g*!"},
    {"posv", "L n 8 d*! g*!"},          {"syev", "V L n s*! v w"},        {"syevd", "V L n s*! v w j"},
    {"heevd", "V L n s*! v w r j"},     {"syevr", "V A L n s* 0x 0x 1 n 0x k v ?! k w j"},
    {"geqrf", "n n g*! v w"},           {"orgqr", "n n n h*! t w"},       {"gesdd", "S n n g* v ?! ?! w k"},
    {"gesvd", "S S n n g* v ?! ?! w"},  {"gelsd", "n n 1 p* g*! v 0x k w k"},
    {"trtrs", "L N N n n f g*!"},       {"trtri", "L N n f*!"},           {"potri", "L n f*!"},
    {"ormqr", "L N n n n h t g*! w"},   {"sygvd", "1 V L n s*! d* v w j"},
    {"sytrf", "L n s*! i w"},           {"geev", "N V n g* v v ? ?~ w"},
    {"cgeev", "N V n g* v ? ?~ w q"},   {"zgeev", "N V n g* v ? ?~ w q"},
    {"hegvd", "1 V L n s*! d* v w r j"},                                  {"sytrs", "L n n f i g*!"},
    {"sytrs2", "L n n f i g*! v"},      {"ssytrf", "L n b*! i w"},        {"csytrf", "L n b*! i w"},
    {"sygv", "1 V L n s*! d* v w"},     {"hegv", "1 V L n s*! d* v w q"}, {"heev", "V L n s*! v w q"},
    {"ungqr", "n n n h*! t w"},         {"unmqr", "L N n n n h t g*! w"},
    {"syevx", "V I L n s* 0x 0x 1 8 0x k v ?! w k k"},   {"heevx", "V I L n s* 0x 0x 1 8 0x k v ?! w q k k"},
    {"sygvx", "1 V I L n s* d* 0x 0x 1 8 0x k v ?! w k k"},
    {"hegvx", "1 V I L n s* d* 0x 0x 1 8 0x k v ?! w q k k"},
    {"cgesvd", "S S n n g* v ?! ?! w q"},                                 {"zgesvd", "S S n n g* v ?! ?! w q"},
    {"cgelsd", "n n 1 p* g*! v 0x k w q k"},                              {"zgelsd", "n n 1 p* g*! v 0x k w q k"},
    {"heevr", "V A L n s* 0x 0x 1 n 0x k v ?! k w r j"},
    {"qrls", "g*! m t 1 0x v v v k k v q"},                               {"qrdc2", "g*! n m 0x k v k q"},
    {"cgesdd", "S n n g* v ?! ?! w q k"},                                 {"zgesdd", "S n n g* v ?! ?! w q k"}};
// clang-format on

void for_each_column(size_t n, const std::function<void(size_t)>& body) {
  const size_t count = n < 1024 ? 1 : std::thread::hardware_concurrency();
  const auto share = [&](size_t thread) {
    for (size_t column = thread * n / count; column < (thread + 1) * n / count; ++column) body(column);
  };
  std::vector<std::jthread> threads;
  for (size_t thread = 1; thread < count; ++thread) threads.emplace_back(share, thread);
  share(0);
}

/// Between -1 and 1.
double noise(uint64_t row, uint64_t column) {
  uint64_t bits = (row * 0x9E3779B97F4A7C15U) + (column * 0xD1B54A32D192ED03U) + 1;
  for (int round = 0; round < 2; ++round) bits = (bits ^ (bits >> 31)) * 0xBF58476D1CE4E5B9U;
  return (static_cast<double>(bits >> 11) * 0x1p-52) - 1;
}

double element(char kind, size_t row, size_t column, size_t n, bool is_imaginary) {
  const bool is_symmetric = kind == 's' || kind == 'd' || kind == 'b';
  const double value = is_symmetric
                           ? noise(std::min(row, column) + (is_imaginary ? n : 0), std::max(row, column))
                           : noise(row + (is_imaginary ? n : 0), column);
  const double root = std::sqrt(static_cast<double>(n));
  if (kind == '?') return 0;
  if (kind == 'f' || kind == 'h') return row == column ? (is_imaginary ? 0 : 1) : value / (4 * root);
  if (is_imaginary) return is_symmetric && row == column ? 0 : value;
  const bool is_large = (kind == 'd' && row == column) || (kind == 'b' && row + column + 1 == n) ||
                        (kind == 'p' && row == ((column * 7919) + 3) % n);
  return is_large ? value + (4 * root) : value;
}

/// The arguments of one call.
template <class Real>
class Call {
 public:
  Call(const std::string& name, int size, void* function)
      : size_(size), parts_(name[0] == 'c' || name[0] == 'z' ? 2 : 1) {
    std::istringstream words(argument_lists.at(argument_lists.contains(name) ? name : name.substr(1)));
    for (std::string word; words >> word;) add(word);
    const bool is_lapack = !name.ends_with("mm") && !name.ends_with("k") && !name.ends_with("sm");
    if (is_lapack) arguments_.push_back(&info_);
    arguments_.resize(most_arguments, reinterpret_cast<void*>(1));  // the hidden lengths of the modes
    if (workspaces_.empty()) return;
    run(function);
    for (const auto& [index, is_integer] : workspaces_) {
      int& length = *static_cast<int*>(arguments_[index + 1]);
      length = is_integer ? *static_cast<int*>(arguments_[index])
                          : static_cast<int>(*static_cast<Real*>(arguments_[index]) * (1 + 1e-6));
      arguments_[index] = reals(static_cast<size_t>(length) * parts_);
    }
  }

  void restore() const {
    for (const Matrix& matrix : matrices_) {
      if (matrix.copy == nullptr) continue;
      for_each_column(n(), [&](size_t column) {
        std::copy_n(matrix.copy + (column * n() * parts_), n() * parts_,
                    matrix.data + (column * n() * parts_));
      });
    }
  }

  void run(void* function) const {
    [&]<size_t... I>(std::index_sequence<I...>) {
      reinterpret_cast<Function*>(function)(arguments_[I]...);
    }(std::make_index_sequence<most_arguments>{});
  }

  /// Of magnitudes, since a vector's sign is free.
  [[nodiscard]] double checksum() const {
    if (info_ != 0) return NAN;
    std::vector<double> sums(n());
    for (const Matrix& matrix : matrices_) {
      if (!matrix.is_result) continue;
      for_each_column(n(), [&](size_t column) {
        double sum = 0;
        for (size_t row = 0; row < n(); ++row) {
          const Real* x = matrix.data + (((column * n()) + row) * parts_);
          const double square = (x[0] * x[0]) + (parts_ == 2 ? x[1] * x[1] : 0);
          sum += static_cast<double>(1 + (row % 3)) * (matrix.is_ordered ? std::sqrt(square) : square);
        }
        sums[column] += sum * static_cast<double>(matrix.is_ordered ? 1 + (column % 5) : 1);
      });
    }
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

 private:
  static constexpr size_t most_arguments = 27;
  using P = void*;
  using Function = void(P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P);

  struct Matrix {
    Real* data;
    Real* copy;
    bool is_result;
    bool is_ordered;
  };

  [[nodiscard]] size_t n() const { return static_cast<size_t>(size_); }
  Real* reals(size_t count) {
    return reals_.emplace_back(std::make_unique_for_overwrite<Real[]>(count)).get();
  }
  int* integers(size_t count, int value) { return integers_.emplace_back(count, value).data(); }

  void add_matrix(const std::string& word) {
    const bool is_restored = word.find('*') != std::string::npos;
    // In some versions of OpenBLAS, the complex gemv reads a column too many.
    const Matrix matrix{reals(n() * (n() + 1) * parts_), is_restored ? reals(n() * n() * parts_) : nullptr,
                        word.back() == '!' || word.back() == '~', word.back() != '~'};
    Real* first = is_restored ? matrix.copy : matrix.data;
    for_each_column(n(), [&](size_t column) {
      for (size_t i = 0; i < n() * parts_; ++i) {
        first[(column * n() * parts_) + i] =
            static_cast<Real>(element(word[0], i / parts_, column, n(), i % parts_ == 1));
      }
    });
    matrices_.push_back(matrix);
    arguments_.insert(arguments_.end(), {matrix.data, &size_});
  }

  Real* reflector_factors() {
    Real* factors = reals(n() * parts_);
    for_each_column(n(), [&](size_t column) {
      double square = 1;
      for (size_t i = (column + 1) * parts_; i < n() * parts_; ++i)
        square += std::pow(element('h', i / parts_, column, n(), i % parts_ == 1), 2);
      std::fill_n(factors + (column * parts_), parts_, 0);
      factors[column * parts_] = static_cast<Real>(2 / square);
    });
    return factors;
  }

  void add(const std::string& word) {
    const char kind = word[0];
    if (word.ends_with('x')) {
      Real* scalar = reals(2);
      scalar[0] = kind == '1' ? 1 : 0;
      scalar[1] = 0;
      arguments_.push_back(scalar);
    } else if (std::isupper(kind) != 0 || kind == 'n' || std::isdigit(kind) != 0) {
      arguments_.push_back(
          integers(1, std::isupper(kind) != 0 ? kind : (kind == 'n' ? size_ : std::min(size_, kind - '0'))));
    } else if (kind == 'm') {
      arguments_.push_back(integers(1, size_ / 2));
    } else if (kind == 'i') {
      int* pivots = integers(n(), 0);
      for (int i = 0; i < size_; ++i) pivots[i] = 1 + i + ((i * 7) % (size_ - i));
      arguments_.push_back(pivots);
    } else if (kind == 'v' || kind == 't') {
      arguments_.push_back(kind == 'v' ? reals(n() * parts_) : reflector_factors());
    } else if (kind == 'q') {
      arguments_.push_back(reals(n() * ((5 * n()) + 7)));
    } else if (kind == 'k') {
      arguments_.push_back(integers(64 * n(), 0));
    } else if (kind == 'w' || kind == 'r' || kind == 'j') {
      workspaces_.emplace_back(arguments_.size(), kind == 'j');
      arguments_.insert(arguments_.end(), {reals(2), integers(1, -1)});
    } else {
      add_matrix(word);
    }
  }

  int size_;
  size_t parts_;
  int info_ = 0;

  std::vector<void*> arguments_;
  std::vector<Matrix> matrices_;
  std::vector<std::pair<size_t, bool>> workspaces_;
  std::vector<std::unique_ptr<Real[]>> reals_;
  std::deque<std::vector<int>> integers_;
};

using Timer = std::function<void(const std::vector<void*>& functions, double seconds)>;

/// A call too short for the clock is timed in a batch, each with matrices of its own.
template <class Real>
Timer timer_for(const std::string& name, int size, void* first_function) {
  auto batch = std::make_shared<std::deque<Call<Real>>>();
  for (int i = 0; i < std::max(1, 4096 / size / size); ++i) batch->emplace_back(name, size, first_function);
  const auto time_of = [batch](void* function) {
    for (const Call<Real>& call : *batch) call.restore();
    const double before = now();
    for (const Call<Real>& call : *batch) call.run(function);
    return (now() - before) / static_cast<double>(batch->size());
  };
  return [batch, time_of](const std::vector<void*>& functions, double seconds) {
    std::vector<std::vector<double>> rounds;
    for (const double began = now(); rounds.empty() || now() - began < seconds;) {
      std::vector<double>& times = rounds.emplace_back(functions.size());
      for (size_t turn = 0; turn < times.size(); ++turn) {
        const size_t which = (turn + rounds.size()) % times.size();  // each goes first in every other round
        times[which] = time_of(functions[which]);
      }
    }
    std::ranges::sort(rounds, {},
                      [](const auto& times) { return times.size() > 1 ? times[0] / times[1] : times[0]; });
    for (const double time : rounds[(rounds.size() - (functions.size() > 1 ? 0 : 1)) / 2])
      std::cout << time << ' ';
    std::cout << batch->front().checksum() << '\n' << std::flush;
  };
}

void serve(void* library) {
  std::cout.precision(12);
  std::pair<std::string, int> prepared;
  Timer timer;
  std::string name;
  std::string way;
  int size = 0;
  for (double seconds = 0; std::cin >> name >> size >> seconds >> way;) {
    std::vector<void*> functions;
    if (way != "direct") functions.push_back(dlsym(RTLD_DEFAULT, (name + "_").c_str()));
    if (way != "usual") functions.push_back(dlsym(library, (name + "_").c_str()));
    if (functions.back() == nullptr) throw std::runtime_error("the library has no " + name);
    if (prepared != std::pair(name, size)) {
      prepared = {name, size};
      timer = nullptr;
      timer =
          (name[0] == 's' || name[0] == 'c' ? timer_for<float> : timer_for<double>)(name, size, functions[0]);
    }
    timer(functions, seconds);
  }
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count != 2) throw std::runtime_error("usage: bench_routines LIBRARY");
    // A direct call must not be sped up from within, through the calls that the library makes to itself.
    void* library = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL | RTLD_DEEPBIND);
    if (library == nullptr) throw std::runtime_error(dlerror());
    serve(library);
    return 0;
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
