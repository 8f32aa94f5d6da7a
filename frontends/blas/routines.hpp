#pragma once

#include <shunt/kernel.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

/// The intercepted routines. Their symbols are made from this table, and their arguments are read by it.
///
/// The columns: name; types; interfaces; the number of parameters; the parameters; the letters that each mode
/// may be, with C counting as T in a real type; which sizes multiply to give the work; a weight for that
/// product.
///
/// The parameters, in Fortran's order:
///   c  a mode        n  a size             M  a matrix   l  its leading dimension
///   a  alpha         A  alpha, if real     P  pivots     V  any other array or number
///   b  beta          B  beta, if real      i  info       m  a matrix with no gaps
///   W  workspace     R  real workspace     I  integer workspace     w  its length
///   -  is only handed on, for other libraries' routines of that name, which have more parameters
// clang-format off
#define SHUNT_NAMED_ROUTINES(X) \
  X(gemm,  ANY,     CBLAS,   13, "ccnnnaMlMlbMl",            "NTC NTC",       all_three,   1)  \
  X(symm,  ANY,     CBLAS,   12, "ccnnaMlMlbMl",             "LR UL",         by_side,     1)  \
  X(hemm,  COMPLEX, CBLAS,   12, "ccnnaMlMlbMl",             "LR UL",         by_side,     1)  \
  X(syrk,  ANY,     CBLAS,   10, "ccnnaMlbMl",               "UL NT",         first_twice, 1)  \
  X(herk,  COMPLEX, CBLAS,   10, "ccnnAMlBMl",               "UL NC",         first_twice, 1)  \
  X(syr2k, ANY,     CBLAS,   12, "ccnnaMlMlbMl",             "UL NT",         first_twice, 2)  \
  X(her2k, COMPLEX, CBLAS,   12, "ccnnaMlMlBMl",             "UL NC",         first_twice, 2)  \
  X(trmm,  ANY,     CBLAS,   11, "ccccnnaMlMl",              "LR UL NTC NU",  by_side,     1)  \
  X(trsm,  ANY,     CBLAS,   11, "ccccnnaMlMl",              "LR UL NTC NU",  by_side,     1)  \
  X(getrf, ANY,     FORTRAN,  6, "nnMlPi",                   "",              by_lesser,   1)  \
  X(getrs, ANY,     FORTRAN,  9, "cnnMlPMli",                "NTC",           first_twice, 1)  \
  X(gesv,  ANY,     FORTRAN,  8, "nnMlPMli",                 "",              by_greater,  1)  \
  X(getri, ANY,     FORTRAN,  7, "nMlPWwi",                  "",              cubed,       1)  \
  X(potrf, ANY,     FORTRAN,  5, "cnMli",                    "UL",            cubed,       1)  \
  X(potrs, ANY,     FORTRAN,  8, "cnnMlMli",                 "UL",            first_twice, 1)  \
  X(posv,  ANY,     FORTRAN,  8, "cnnMlMli",                 "UL",            by_greater,  1)  \
  X(potri, ANY,     FORTRAN,  5, "cnMli",                    "UL",            cubed,       1)  \
  X(sytrf, ANY,     FORTRAN,  8, "cnMlPWwi",                 "UL",            cubed,       1)  \
  X(sytrs, ANY,     FORTRAN,  9, "cnnMlPMli",                "UL",            first_twice, 1)  \
  X(sytrs2, ANY,    FORTRAN, 10, "cnnMlPMlVi",               "UL",            first_twice, 1)  \
  X(trtrs, ANY,     FORTRAN, 10, "cccnnMlMli",               "UL NTC NU",     first_twice, 1)  \
  X(trtri, ANY,     FORTRAN,  6, "ccnMli",                   "UL NU",         cubed,       1)  \
  X(syev,  REAL,    FORTRAN,  9, "ccnMlVWwi",                "NV UL",         cubed,       8)  \
  X(heev,  COMPLEX, FORTRAN, 10, "ccnMlVWwVi",               "NV UL",         cubed,       8)  \
  X(syevd, REAL,    FORTRAN, 11, "ccnMlVWwIwi",              "NV UL",         cubed,       8)  \
  X(heevd, COMPLEX, FORTRAN, 13, "ccnMlVWwRwIwi",            "NV UL",         cubed,       8)  \
  X(syevr, REAL,    FORTRAN, 21, "cccnMlVVVVVVVMlVWwIwi",    "NV AVI UL",     cubed,       8)  \
  X(heevr, COMPLEX, FORTRAN, 23, "cccnMlVVVVVVVMlVWwRwIwi",  "NV AVI UL",     cubed,       8)  \
  X(syevx, REAL,    FORTRAN, 20, "cccnMlVVVVVVVMlWwVVi",     "NV AVI UL",     cubed,       8)  \
  X(heevx, COMPLEX, FORTRAN, 21, "cccnMlVVVVVVVMlWwVVVi",    "NV AVI UL",     cubed,       8)  \
  X(sygv,  REAL,    FORTRAN, 12, "VccnMlMlVWwi",             "NV UL",         cubed,       8)  \
  X(hegv,  COMPLEX, FORTRAN, 13, "VccnMlMlVWwVi",            "NV UL",         cubed,       8)  \
  X(sygvd, REAL,    FORTRAN, 14, "VccnMlMlVWwIwi",           "NV UL",         cubed,       8)  \
  X(hegvd, COMPLEX, FORTRAN, 16, "VccnMlMlVWwRwIwi",         "NV UL",         cubed,       8)  \
  X(sygvx, REAL,    FORTRAN, 23, "VcccnMlMlVVVVVVVMlWwVVi",  "NV AVI UL",     cubed,       8)  \
  X(hegvx, COMPLEX, FORTRAN, 24, "VcccnMlMlVVVVVVVMlWwVVVi", "NV AVI UL",     cubed,       8)  \
  X(geev,  REAL,    FORTRAN, 14, "ccnMlVVMlMlWwi",           "NV NV",         cubed,      16)  \
  X(geqrf, ANY,     FORTRAN,  8, "nnMlVWwi",                 "",              by_lesser,   2)  \
  X(orgqr, REAL,    FORTRAN,  9, "nnnMlVWwi",                "",              all_three,   2)  \
  X(ungqr, COMPLEX, FORTRAN,  9, "nnnMlVWwi",                "",              all_three,   2)  \
  X(ormqr, REAL,    FORTRAN, 13, "ccnnnMlVMlWwi",            "LR NT",         all_three,   2)  \
  X(unmqr, COMPLEX, FORTRAN, 13, "ccnnnMlVMlWwi",            "LR NC",         all_three,   2)  \
  X(gesdd, REAL,    FORTRAN, 14, "cnnMlVMlMlWwVi",           "ASON",          by_vectors,  8)  \
  X(gesvd, REAL,    FORTRAN, 14, "ccnnMlVMlMlWwi",           "ASON ASON",     by_vectors,  8)  \
  X(gelsd, REAL,    FORTRAN, 14, "nnnMlMlVVVWwVi",           "",              by_fits,     4)  \
  X(qrdc2, DOUBLE,  FORTRAN,  9, "MlnnVVVPV",                "",              by_lesser,   2)  \
  X(qrls,  DOUBLE,  FORTRAN, 20, "mnnVVVVVVVPVV-------",     "",              by_lesser,   2)
/// These have the name of a real routine, and other parameters.
#define SHUNT_COMPLEX_FORMS(X) \
  X(geev,  COMPLEX, FORTRAN, 14, "ccnMlVMlMlWwVi",           "NV NV",         cubed,      16)  \
  X(gesdd, COMPLEX, FORTRAN, 15, "cnnMlVMlMlWwVVi",          "ASON",          by_vectors,  8)  \
  X(gesvd, COMPLEX, FORTRAN, 15, "ccnnMlVMlMlWwVi",          "ASON ASON",     by_vectors,  8)  \
  X(gelsd, COMPLEX, FORTRAN, 15, "nnnMlMlVVVWwVVi",          "",              by_fits,     4)
#define SHUNT_ROUTINES(X) SHUNT_NAMED_ROUTINES(X) SHUNT_COMPLEX_FORMS(X)
// clang-format on

namespace shunt::blas {

enum class Id : uint8_t {
#define SHUNT_ID(name, ...) name,
  SHUNT_NAMED_ROUTINES(SHUNT_ID)
#undef SHUNT_ID
};

/// The product of the sizes x, y and z that gives about the work.
enum class Work : uint8_t {
  all_three,    ///< x y z
  by_side,      ///< x y x or x y y, as the first mode says
  first_twice,  ///< x x y
  by_lesser,    ///< x y min(x, y)
  by_vectors,   ///< the same, but with max(x, y) if a mode asks for all the vectors
  by_fits,      ///< x y max(min(x, y), z)
  by_greater,   ///< x x max(x, y)
  cubed,        ///< x x x
};

struct Routine {
  constexpr Routine(Id its_id, const char* its_name, std::string_view its_parameters, const char* its_modes,
                    Work its_work, int its_weight)
      : name(its_name),
        parameters(its_parameters),
        modes(its_modes),
        id(its_id),
        work(its_work),
        weight(its_weight),
        first_size(static_cast<int>(parameters.find('n'))) {
    for (const char letter : parameters) {
      mode_count += letter == 'c' ? 1 : 0;
      size_count += letter == 'n' ? 1 : 0;
      matrix_count += letter == 'M' || letter == 'm' ? 1 : 0;
      workspace_count += letter == 'w' ? 1 : 0;
    }
  }

  /// Of a symmetric or Hermitian problem.
  [[nodiscard]] constexpr bool finds_eigenvalues() const { return id >= Id::syev && id <= Id::hegvx; }
  /// For the eigenvalues of a x = w b x, a b x = w x or b a x = w x, which are the types 1 to 3.
  [[nodiscard]] constexpr bool is_generalised() const { return id >= Id::sygv && id <= Id::hegvx; }
  /// Its second mode says which eigenvalues are wanted, and its vectors have a matrix of their own.
  [[nodiscard]] constexpr bool has_a_range() const { return finds_eigenvalues() && mode_count == 3; }
  /// Such a routine reports NaN through the error handler, which in R and Octave does not return.
  [[nodiscard]] constexpr bool rescales() const {
    return finds_eigenvalues() || id == Id::geev || id == Id::gesdd || id == Id::gesvd || id == Id::gelsd;
  }
  [[nodiscard]] constexpr bool is_blas() const { return id <= Id::trsm; }
  [[nodiscard]] constexpr bool is_linpack() const { return id >= Id::qrdc2; }
  /// Its operation is one of BLAS, which can be cut into parts.
  [[nodiscard]] constexpr bool runs_as_blas() const { return is_blas() || id == Id::trtrs; }

  const char* name;
  std::string_view parameters;
  const char* modes;
  Id id;
  Work work;
  int weight;
  int first_size;  ///< among the parameters; the others follow it
  int mode_count = 0;
  int size_count = 0;
  int matrix_count = 0;
  int workspace_count = 0;
};

inline constexpr Routine routines[]{
#define SHUNT_ROW(name, types, interfaces, count, parameters, modes, work, weight) \
  {Id::name, #name, parameters, modes, Work::work, weight},
    SHUNT_ROUTINES(SHUNT_ROW)
#undef SHUNT_ROW
};

constexpr const Routine& routine_of(Id id, shunt_dtype dtype = SHUNT_FLOAT64) {
  const bool is_complex = dtype == SHUNT_COMPLEX64 || dtype == SHUNT_COMPLEX128;
  const Routine* found = &routines[static_cast<size_t>(id)];
  for (const Routine* later = found; is_complex && later != std::end(routines); ++later)
    found = later->id == id ? later : found;
  return *found;
}

}  // namespace shunt::blas
