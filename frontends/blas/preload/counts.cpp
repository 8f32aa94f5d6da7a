#include "frontends/blas/preload/counts.hpp"

#include <pthread.h>

namespace shunt::blas {
namespace {

// In the order of Kept.
constexpr const char* reasons[]{
    "",
    "too small to gain elsewhere",
    "a size or alpha is 0",
    "too little work so far to be worth planning",
    "invalid arguments",
    "no device has the routine for its mode or shape",
    not_finite_reason,
    "the program has set another rounding mode",
    "in a child forked after shunt was loaded",
    "the job's limits on memory, address space or processes leave no room for shunt",
    "shunt could not be set up",
    "SHUNT_DISABLE names blas"};
static_assert(std::size(reasons) == static_cast<size_t>(Kept::count));

// From SHUNT_FLOAT32 on.
constexpr const char* type_names[]{"float32", "float64", "complex64", "complex128"};

// A locked addition costs a third as much as a 4 x 4 product, and far more if threads share the row. So each
// thread has rows of its own, until half of all rows are taken.
constexpr uint32_t shared_by_all = 0;

/// The rows that this thread has used, by a hash of their keys. It is small because a preload's thread-local
/// memory comes out of every thread's stack.
struct KnownRow {
  uint16_t key;  ///< 0 for none
  uint16_t index;
};
constexpr size_t known_row_count = 128;
constinit thread_local KnownRow known_rows[known_row_count]{};

[[gnu::noinline]] ReportCounters::Row* find_row(const Signature& signature, size_t size_class, Kept reason,
                                                KnownRow wanted, size_t place) {
  constexpr size_t most_probes = 8;
  KnownRow* known = &known_rows[place];
  for (size_t probe = 1; probe < most_probes && known->key != 0 && known->key != wanted.key; ++probe)
    known = &known_rows[(place + probe) % known_row_count];
  if (known->key == wanted.key) return &report_counters->rows[known->index];

  ReportCounters::Key key = ReportCounters::make_key(ReportCounters::Kind::operation, signature.routine->name,
                                                     type_names[signature.dtype - SHUNT_FLOAT32],
                                                     size_classes[size_class], "original", text_of(reason));
  key.thread = report_counters->claimed < ReportCounters::capacity / 2 ? static_cast<uint32_t>(gettid())
                                                                       : shared_by_all;
  ReportCounters::Row* row = &report_counters->row_for(key);
  *known = {wanted.key, static_cast<uint16_t>(row - report_counters->rows)};
  return row;
}

}  // namespace

ReportCounters* report_counters = nullptr;

const char* text_of(Kept reason) { return reasons[static_cast<size_t>(reason)]; }

void start_counting() {
  if (report_counters != nullptr) return;
  pthread_atfork(nullptr, nullptr, [] { std::memset(known_rows, 0, sizeof known_rows); });
  report_counters = ReportCounters::create();
}

Count count_call(const Signature& signature, int64_t largest_size, Kept reason) {
  static_assert(std::size(routines) <= 64 && std::size(size_classes) <= 8 && std::size(reasons) <= 16);
  const size_t size_class = size_class_of(largest_size);
  const auto key = static_cast<uint16_t>(static_cast<size_t>(signature.routine->id) |
                                         (static_cast<size_t>(signature.dtype - SHUNT_FLOAT32) << 6) |
                                         (size_class << 8) | (static_cast<size_t>(reason) << 11));
  const size_t place = (key * 40503U >> 9) % known_row_count;
  ReportCounters::Row* row = known_rows[place].key == key
                                 ? &report_counters->rows[known_rows[place].index]
                                 : find_row(signature, size_class, reason, {key}, place);
  if (row->key.thread == shared_by_all) return {row, ++row->calls};
  const uint64_t calls = row->calls.load(std::memory_order_relaxed) + 1;
  row->calls.store(calls, std::memory_order_relaxed);
  return {row, calls};
}

void count_overhead(uint64_t nanoseconds) {
  Count{
      &report_counters->row_for(ReportCounters::make_key(ReportCounters::Kind::overhead, "", "", "", "", ""))}
      .add_time(nanoseconds);
}

}  // namespace shunt::blas
