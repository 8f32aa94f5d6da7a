#include "frontends/blas/preload/counts.hpp"

#include <pthread.h>

namespace shunt::blas {
namespace {

constexpr auto reason_count = static_cast<size_t>(Kept::count);

// In the order of Kept.
constexpr const char* reasons[reason_count] = {"too small to gain elsewhere",
                                               "nothing to multiply",
                                               "too little work so far to be worth planning",
                                               "invalid arguments",
                                               "in a child forked after shunt was loaded",
                                               "shunt could not be set up"};

// A locked addition costs a third as much as a 4 x 4 product, and far more if threads share the row. So each
// thread has rows of its own, until half the ledger is taken.
struct ThreadRows {
  Ledger::Row* rows[2][reason_count];
};
thread_local ThreadRows this_thread;

constexpr uint32_t shared_by_all = 0;

[[gnu::noinline]] Ledger::Row* find_row(bool is_double, Kept reason) {
  Ledger::Key key =
      Ledger::make_key(Ledger::Kind::operation, SHUNT_OPERATION_GEMM, is_double ? "float64" : "float32",
                       "original", reasons[static_cast<size_t>(reason)]);
  key.thread = ledger->claimed < Ledger::capacity / 2 ? static_cast<uint32_t>(gettid()) : shared_by_all;
  return ledger->row_for(key);
}

}  // namespace

Ledger* ledger = nullptr;

void start_counting() {
  pthread_atfork(nullptr, nullptr, [] { this_thread = {}; });
  ledger = Ledger::create();
}

void count_in_ledger(shunt_dtype dtype, Kept reason, uint64_t nanoseconds) {
  const bool is_double = dtype == SHUNT_FLOAT64;
  Ledger::Row*& row = this_thread.rows[is_double ? 1 : 0][static_cast<size_t>(reason)];
  if (row == nullptr) row = find_row(is_double, reason);
  if (row == nullptr) return;
  if (row->key.thread == shared_by_all) {
    ++row->calls;
  } else {
    row->calls.store(row->calls.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
  if (nanoseconds > 0) row->nanoseconds += nanoseconds;
}

}  // namespace shunt::blas
