// How much of a program shunt could reach, and what to do about the rest.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/report/report.hpp"

namespace shunt {
namespace {

using Language = Breakdown::Language;
using Role = Breakdown::Role;

/// Calls with one of these in their reason would stay where they are on any machine.
constexpr std::array lasting_reasons{"too small to gain",
                                     "a size or alpha is 0",
                                     "invalid arguments",
                                     "for its mode or shape",
                                     "is not finite",
                                     "another rounding mode",
                                     "matrix",
                                     "earlier matrices had to come back",
                                     "its pivots",
                                     "cannot match it exactly"};

bool could_move(const Report::Operation& row) {
  return std::ranges::none_of(lasting_reasons,
                              [&](const char* words) { return row.reason.find(words) != std::string::npos; });
}

constexpr const char* for_eigen =
    "Compile with -DEIGEN_USE_BLAS -DEIGEN_USE_LAPACKE, and link -lblas -llapacke.";
constexpr const char* for_matmul = "Compile with gfortran -fexternal-blas, and link -lblas.";
constexpr const char* for_static_blas = "Link a shared one, with -lopenblas or -lblas -llapack.";
constexpr const char* for_small_arrays =
    "shunt reaches NumPy only on large arrays, of tens of thousands of elements or more.";

const char* remedy_for_loops(Language language) {
  switch (language) {
    case Language::python: return "Write loops over elements as NumPy operations on whole arrays.";
    case Language::r: return "Write loops as matrix operations, such as %*%, crossprod and solve.";
    case Language::octave:
    case Language::julia: return "Write loops as matrix operations, such as * and \\.";
    case Language::fortran:
    case Language::c: return "Write loops over matrices as calls of BLAS or LAPACK, such as dgemm.";
    case Language::cpp:
    case Language::unknown: break;
  }
  return "Write loops as matrix products, or with shunt's arrays.";
}

std::string nothing_seen(Language language) {
  const char* others = "";
  if (language == Language::python) others = ", and no large NumPy call";
  if (language == Language::cpp) others = ", and no array expression";
  return fmt::format("shunt saw no level-3 BLAS or LAPACK call that it knows{}.", others);
}

/// For when the samples do not say which one holds.
std::string usual_causes(Language language) {
  std::string text = fmt::format("  {}\n", remedy_for_loops(language));
  if (language == Language::python) text += fmt::format("  {}\n", for_small_arrays);
  if (language == Language::cpp) text += fmt::format("  Does it use Eigen? {}\n", for_eigen);
  if (language == Language::fortran) text += fmt::format("  Does it use MATMUL? {}\n", for_matmul);
  if (language == Language::unknown || language >= Language::fortran)
    text += fmt::format("  Is its BLAS linked statically? {}\n", for_static_blas);
  return text;
}

bool is_of_eigen(std::string_view function) { return function.starts_with("Eigen::"); }
/// As the reference BLAS, OpenBLAS, BLIS and MKL name their products.
bool is_of_a_blas(std::string_view function) {
  if (function.starts_with("bli_") || function.starts_with("mkl_blas_")) return true;
  return function.find_first_of("sdcz") == 0 && function.substr(1).starts_with("gemm_");
}

/// A part of the time that is out of reach.
struct Cause {
  Seconds seconds;
  std::string where;
  std::string remedy;
};

class Causes {
 public:
  Causes(const Breakdown& breakdown, Seconds in_calls) : breakdown_(breakdown) {
    // The samples include the calls that shunt saw, which ran in these three.
    Seconds seen = std::max(0.0, in_calls - breakdown.seconds_in(Role::shunt));
    const auto unseen = [&](Role role) {
      const Seconds sampled = breakdown.seconds_in(role);
      return sampled - std::min(sampled, std::exchange(seen, std::max(0.0, seen - sampled)));
    };
    all_.push_back({unseen(Role::blas), "BLAS and LAPACK routines that shunt does not take",
                    "Where you can, gather work on vectors into products of matrices."});
    all_.push_back({unseen(Role::numpy), "NumPy's own code", for_small_arrays});
    all_.push_back({breakdown.seconds_in(Role::waiting) - seen, "waiting",
                    "No device shortens a sleep, or a wait for input, a file or a lock."});
    all_.push_back({breakdown.seconds_in(Role::kernel) - seen, "the kernel",
                    "That is system calls and the first use of new memory, which no device shortens."});
    all_.push_back({breakdown.seconds_in(Role::openmp) - seen, "OpenMP's threads waiting for each other",
                    "If the cores are shared, try a lower OMP_NUM_THREADS."});
    all_.push_back({breakdown.import_seconds, "importing modules", "That counts for less in a longer run."});
    for (const Breakdown::Library& library : breakdown.libraries) add(library);
  }

  [[nodiscard]] const std::vector<Cause>& all() const { return all_; }

 private:
  void add(const Breakdown::Library& library) {
    if (library.role != Role::program && library.role != Role::other) return;
    const Language language = breakdown_.language;
    const bool is_compiled = language >= Language::fortran;
    Seconds rest = library.seconds;
    const auto set_apart = [&](bool (*matches)(std::string_view), const char* where, const char* remedy) {
      Seconds seconds = 0;
      for (const auto& [name, own] : library.functions) seconds += matches(name) ? own : 0;
      all_.push_back({seconds, where, remedy});
      rest -= seconds;
    };
    if (is_compiled) {
      set_apart(is_of_eigen, "Eigen's own kernels", for_eigen);
      set_apart(is_of_a_blas, "a statically linked BLAS", for_static_blas);
      // Distributions strip this library of the names of its kernels.
      if (library.name.starts_with("libgfortran")) {
        all_.push_back({rest, "Fortran's library", fmt::format("Does it use MATMUL? {}", for_matmul)});
        return;
      }
    }
    if (library.role == Role::other) {
      all_.push_back({rest, library.name, "shunt cannot reach a library's own loops."});
    } else if (is_compiled) {
      all_.push_back({rest, "the program's own code", remedy_for_loops(language)});
    } else {
      all_.push_back({rest - breakdown_.import_seconds, fmt::format("{} itself", name_of(language)),
                      remedy_for_loops(language)});
    }
  }

  const Breakdown& breakdown_;
  std::vector<Cause> all_;
};

std::string remedies_for(const Findings& findings, Seconds in_calls, Seconds in_lasting_calls) {
  constexpr double least_share = 0.15;
  const Breakdown& breakdown = findings.breakdown;
  if (!breakdown.has_enough_samples()) return usual_causes(breakdown.language);
  const Seconds all = breakdown.seconds();
  std::vector<Cause> causes = Causes(breakdown, in_calls + findings.report.overhead_seconds).all();
  causes.push_back({std::min(in_lasting_calls, all), "calls that cannot move",
                    "The table says why. Many small ones may be gathered into a large one."});
  std::ranges::sort(causes, std::greater<>{}, &Cause::seconds);
  std::string text;
  for (const auto& [seconds, where, remedy] : causes) {
    if (seconds > least_share * all)
      text += fmt::format("  {:.0f}% went to {}. {}\n", 100 * seconds / all, printable(where), remedy);
  }
  const bool is_blind = breakdown.seconds_in(Role::unsampled) >= all / 2;
  return is_blind || text.empty() ? text + usual_causes(breakdown.language) : text;
}

}  // namespace

const char* name_of(Language language) {
  constexpr std::array names{"", "Python", "R", "Octave", "Julia", "Fortran", "C++", "C"};
  return names.at(static_cast<size_t>(language));
}

Summary::Summary(const Findings& findings) {
  const Report& report = findings.report;
  Seconds saved = 0;
  Seconds movable = 0;
  for (const Report::Operation& row : report.operations) {
    in_calls += row.seconds;
    movable += could_move(row) ? row.seconds : 0;
    saved += row.saved_seconds;
  }
  // What shunt made short would otherwise look like little work.
  const Seconds without_shunt = report.wall_seconds + saved - report.overhead_seconds;
  if (without_shunt > 0) share = std::clamp((movable + saved) / without_shunt, 0.0, 1.0);
  constexpr double most = 0.5;
  if (share >= most) return;
  finding = report.operations.empty() ? nothing_seen(findings.breakdown.language)
                                      : "Most of the program's time went elsewhere.";
  remedies = remedies_for(findings, in_calls, in_calls - movable);
}

}  // namespace shunt
