// Eigenvalues, singular values, and fits by them. runtime/check/spectral_check.cpp tests what a device gives.
#pragma once

#include "core/operations/factorisations.hpp"
#include "core/types/dtype.hpp"

namespace shunt::routines {

inline Arguments syevd_arguments(const RoutineCall& c) {
  return {{c.modes[0] == 'V' ? updated : overwritten, c.n, c.n, side_of(c.modes[1]), Triangle::Side::whole},
          vector(written, c.n, real_type_of(c.dtype)),
          info()};
}

inline Arguments gesdd_arguments(const RoutineCall& c) {
  Arguments arguments{{overwritten, c.m, c.n}, vector(written, c.k, real_type_of(c.dtype))};
  if (c.modes[0] != 'N') {
    arguments.push_back({written, c.m, c.modes[0] == 'A' ? c.m : c.k});
    arguments.push_back({written, c.modes[0] == 'A' ? c.n : c.k, c.n});
  }
  arguments.push_back(info());
  return arguments;
}

inline Arguments geev_arguments(const RoutineCall& c) {
  Arguments arguments{
      {overwritten, c.n, c.n}, {written, c.n, int64_t{is_complex(c.dtype) ? 1 : 2}}, {written, c.n, c.n}};
  if (c.modes[0] == 'B') arguments.push_back({written, c.n, c.n});
  arguments.push_back(info());
  return arguments;
}

inline double singular_values_flops(double m, double n) {
  return qr_flops(m, n) + (3 * std::pow(std::min(m, n), 3));
}

inline double gesdd_flops(double m, double n, double k, Modes modes) {
  const double longer = std::max(m, n);
  const double vectors = (8 * longer * (modes[0] == 'A' ? longer : k) * k) + (4 * k * k * k);
  return singular_values_flops(m, n) + (modes[0] == 'N' ? 0 : vectors);
}

inline constexpr Operation syevd = routine_of(
    "syevd",
    {.usual_modes = "VL",
     .arguments = syevd_arguments,
     .flops = [](double, double n, double, Modes modes) { return (modes[0] == 'V' ? 8 : 3) * n * n * n; },
     .launches_per_column = 1.1,
     .serial_seconds = 50e-9,
     .passes_per_column = 1.0 / 6,
     .workspace = 4,
     .has_job_mode = true,

     .finds_spectrum = true},
    /*has_many_answers=*/true);

inline constexpr Operation sygvd =
    routine_of("sygvd",
               {.usual_modes = "VL1",
                .arguments =
                    [](const RoutineCall& c) {
                      Arguments arguments = syevd_arguments(c);
                      arguments.insert(arguments.begin() + 1, {updated, c.n, c.n, side_of(c.modes[1])});
                      return arguments;
                    },
                .flops = [](double, double n, double, Modes) { return 12 * n * n * n; },
                .launches_per_column = 1.3,
                .serial_seconds = 55e-9,
                .passes_per_column = 1.0 / 6,
                .workspace = 6,
                .has_job_mode = true,
                .finds_spectrum = true},
               /*has_many_answers=*/true);

inline constexpr Operation geev = routine_of(
    "geev",
    {.usual_modes = "R",
     .arguments = geev_arguments,
     .flops = [](double, double n, double, Modes modes) { return (modes[0] == 'B' ? 60 : 40) * n * n * n; },
     .launches_per_column = 40,
     .serial_seconds = 700e-9,
     .passes_per_column = 1.0 / 3,
     .workspace = 3,
     .finds_spectrum = true},
    /*has_many_answers=*/true);

inline constexpr Operation gesdd = routine_of("gesdd",
                                              {.usual_modes = "S",
                                               .arguments = gesdd_arguments,
                                               .flops = gesdd_flops,
                                               .launches_per_column = 2.5,
                                               .serial_seconds = 100e-9,
                                               .passes_per_column = 2.0 / 3,
                                               .workspace = 8,
                                               .has_job_mode = true,

                                               .finds_spectrum = true},
                                              /*has_many_answers=*/true);

inline constexpr Operation gelsd =
    routine_of("gelsd", {.arguments =
                             [](const RoutineCall& c) {
                               return Arguments{{overwritten, c.m, c.n},
                                                {updated, std::max(c.m, c.n), c.k},
                                                vector(written, std::min(c.m, c.n), real_type_of(c.dtype)),
                                                info()};
                             },
                         .flops = [](double m, double n, double k,
                                     Modes) { return singular_values_flops(m, n) + (8 * m * n * k); },
                         .launches_per_column = 2.5,
                         .serial_seconds = 80e-9,
                         .passes_per_column = 2.0 / 3,
                         .workspace = 8,
                         .finds_spectrum = true});

}  // namespace shunt::routines
