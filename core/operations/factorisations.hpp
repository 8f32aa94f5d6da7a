// LU, Cholesky, L D L' and QR, and what is solved with them.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/kernel/routine_arguments.hpp"

namespace shunt::routines {

// Factorisations reach about half the rate of a product.
inline double lu_flops(double m, double n) {
  return 2 * (m * n - std::pow(std::min(m, n), 2) / 3) * std::min(m, n);
}
inline double cholesky_flops(double n) { return 2 * n * n * n / 3; }
inline double solve_flops(double n, double k) { return 3 * n * n * k; }
inline double qr_flops(double m, double n) { return 2 * lu_flops(m, n); }

inline constexpr Operation getrf =
    routine_of("getrf", {.arguments =
                             [](const RoutineCall& c) {
                               return Arguments{{updated, c.m, c.n}, vector(written, c.k, int64), info()};
                             },
                         .flops = [](double m, double n, double, Modes) { return lu_flops(m, n); },
                         .launches_per_column = 0.3,
                         .serial_seconds = 5e-9});

inline constexpr Operation getrs = routine_of(
    "getrs", {.usual_modes = "N",
              .arguments =
                  [](const RoutineCall& c) {
                    return Arguments{{read, c.n, c.n}, vector(read, c.n, int64), {updated, c.n, c.k}, info()};
                  },
              .flops = [](double, double n, double k, Modes) { return solve_flops(n, k); },
              .launches_per_column = 0.06});

inline constexpr Operation gesv = routine_of(
    "gesv", {.arguments =
                 [](const RoutineCall& c) {
                   return Arguments{
                       {updated, c.n, c.n}, vector(written, c.n, int64), {updated, c.n, c.k}, info()};
                 },
             .flops = [](double, double n, double k, Modes) { return lu_flops(n, n) + solve_flops(n, k); },
             .launches_per_column = 0.35,
             .serial_seconds = 5e-9});

inline constexpr Operation getri =
    routine_of("getri", {.arguments =
                             [](const RoutineCall& c) {
                               return Arguments{vector(read, c.n, int64), {updated, c.n, c.n}, info()};
                             },
                         .flops = [](double, double n, double, Modes) { return solve_flops(n, n); },
                         .launches_per_column = 0.06,
                         .serial_seconds = 10e-9,
                         .workspace = 1});

inline constexpr Operation potrf = routine_of(
    "potrf",
    {.usual_modes = "L",
     .arguments =
         [](const RoutineCall& c) { return Arguments{{updated, c.n, c.n, side_of(c.modes[0])}, info()}; },
     .flops = [](double, double n, double, Modes) { return cholesky_flops(n); },
     .launches_per_column = 0.06,
     .serial_seconds = 3e-9});

inline constexpr Operation potrs = routine_of(
    "potrs", {.usual_modes = "L",
              .arguments =
                  [](const RoutineCall& c) {
                    return Arguments{{read, c.n, c.n, side_of(c.modes[0])}, {updated, c.n, c.k}, info()};
                  },
              .flops = [](double, double n, double k, Modes) { return solve_flops(n, k); },
              .launches_per_column = 0.06});

inline constexpr Operation posv = routine_of(
    "posv", {.usual_modes = "L",
             .arguments =
                 [](const RoutineCall& c) {
                   return Arguments{{updated, c.n, c.n, side_of(c.modes[0])}, {updated, c.n, c.k}, info()};
                 },
             .flops = [](double, double n, double k, Modes) { return cholesky_flops(n) + solve_flops(n, k); },
             .launches_per_column = 0.1,
             .serial_seconds = 3e-9});

inline constexpr Operation potri = routine_of(
    "potri",
    {.usual_modes = "L",
     .arguments =
         [](const RoutineCall& c) { return Arguments{{updated, c.n, c.n, side_of(c.modes[0])}, info()}; },
     .flops = [](double, double n, double, Modes) { return 3 * cholesky_flops(n); },
     .launches_per_column = 0.06,
     .serial_seconds = 3e-9,
     .workspace = 1});

inline constexpr Operation sytrf = routine_of(
    "sytrf", {.usual_modes = "L",
              .arguments =
                  [](const RoutineCall& c) {
                    return Arguments{
                        {updated, c.n, c.n, side_of(c.modes[0])}, vector(written, c.n, int64), info()};
                  },
              .flops = [](double, double n, double, Modes) { return 2 * cholesky_flops(n); },
              .launches_per_column = 4,
              .serial_seconds = 30e-9,
              .workspace = 0.1});

inline constexpr Operation sytrs = routine_of(
    "sytrs",
    {.usual_modes = "L",
     .arguments =
         [](const RoutineCall& c) {
           return Arguments{
               {read, c.n, c.n, side_of(c.modes[0])}, vector(read, c.n, int64), {updated, c.n, c.k}, info()};
         },
     .flops = [](double, double n, double k, Modes) { return 2 * solve_flops(n, k); },
     .launches_per_column = 2,
     .serial_seconds = 3e-9,
     .workspace = 3});

inline constexpr Operation trtri = routine_of(
    "trtri",
    {.usual_modes = "LN",
     .arguments =
         [](const RoutineCall& c) { return Arguments{{updated, c.n, c.n, side_of(c.modes[0])}, info()}; },
     .flops = [](double, double n, double, Modes) { return 1.5 * cholesky_flops(n); },
     .launches_per_column = 0.06,
     .serial_seconds = 3e-9,
     .workspace = 1.5});

inline constexpr Operation geqrf =
    routine_of("geqrf", {.arguments =
                             [](const RoutineCall& c) {
                               return Arguments{{updated, c.m, c.n}, vector(written, c.k, c.dtype), info()};
                             },
                         .flops = [](double m, double n, double, Modes) { return qr_flops(m, n); },
                         .launches_per_column = 0.4,
                         .serial_seconds = 15e-9,
                         .workspace = 1});

inline constexpr Operation orgqr = routine_of(
    "orgqr", {.arguments =
                  [](const RoutineCall& c) {
                    return Arguments{vector(read, c.k, c.dtype), {updated, c.m, c.n}, info()};
                  },
              .flops = [](double m, double n, double k,
                          Modes) { return 2 * k * ((4 * m * n) - (2 * (m + n) * k) + (4 * k * k / 3)); },
              .launches_per_column = 0.1,
              .serial_seconds = 15e-9,
              .workspace = 1});

inline constexpr Operation ormqr = routine_of(
    "ormqr", {.usual_modes = "LN",
              .arguments =
                  [](const RoutineCall& c) {
                    return Arguments{{read, c.modes[0] == 'L' ? c.m : c.n, c.k},
                                     vector(read, c.k, c.dtype),
                                     {updated, c.m, c.n},
                                     info()};
                  },
              .flops = [](double m, double n, double k,
                          Modes modes) { return 3 * k * ((2 * m * n) - (k * (modes[0] == 'L' ? n : m))); },
              .launches_per_column = 0.1,
              .workspace = 1});

}  // namespace shunt::routines
