// The statements that have been put off, and what has to happen before other code may touch their arrays.
// One thread at a time may use this, although it lets go of the GIL.
#pragma once

#include "frontends/numpy/statements/allocations.hpp"

namespace shunt::numpy {

inline constexpr Seconds time_of_an_addition = 0.25e-9;

/// Its operands are tracked, or are temporaries. The caller fills in what it does, and then `end_statement`.
Statement& begin_statement(Statement::Kind kind, const char* name, const Operand& output);
/// `work` is its time on one core, in additions of doubles.
void end_statement(Statement& statement, double work);
/// Memory that only the tape knows, for a value of this shape in C order.
Operand temporary(int type, const Extents& shape);
/// The elements from the view's first on, with this shape in C order.
Operand dense_view(Operand view, const Extents& shape);

/// Other than those that a device is already at work on.
bool has_pending();
/// They include the calls that have run at once on a device.
uint64_t statements_so_far();
void count_a_resident_call();
/// Whether the tape has grown so that it should run at the end of a loop's round, or at once.
bool is_long();
bool is_too_long();
/// Of the arrays that a device has.
size_t bytes_away();
/// The time that recording has saved since the last call, as far as that is known.
Seconds take_gain();
bool uses_a_device();

/// A device may still be at work on them afterwards.
void run_pending();
/// For an instruction that cannot go on until all have run.
void interrupt();
void before_reading(PyArrayObject* array);
void before_writing(PyArrayObject* array);
/// Leaves all memory as if NumPy had run each statement, and keeps no copy.
void barrier();

bool has_warnings();
/// Shows the warnings of the tapes that have run, which may run any code and let other threads in. False if
/// it has set an exception, from a warning or for lack of memory.
bool deliver_outcome();

}  // namespace shunt::numpy
