// Names, broadcasting and type promotion follow the Python array API standard.
#pragma once

#include <shunt/creation.hpp>
#include <shunt/elementwise.hpp>
#include <shunt/linalg.hpp>
#include <shunt/manipulation.hpp>
#include <shunt/reductions.hpp>
#include <shunt/searching.hpp>
#include <shunt/sorting.hpp>
