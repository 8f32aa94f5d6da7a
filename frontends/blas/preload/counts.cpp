#include "frontends/blas/preload/counts.hpp"

namespace shunt::blas {
namespace {

constexpr uint32_t shard_count = 8;
constexpr auto reason_count = static_cast<size_t>(Kept::count);

// In the order of Kept.
constexpr const char* reasons[reason_count] = {"too small to gain elsewhere",
                                               "nothing to multiply",
                                               "too little work so far to be worth planning",
                                               "invalid arguments",
                                               "in a child forked after shunt was loaded",
                                               "shunt could not be set up"};

std::atomic<Ledger::Row*> rows[shard_count][2][reason_count];
std::atomic<uint32_t> threads_seen;
thread_local uint32_t thread_number = 0;

}  // namespace

Ledger* ledger = nullptr;

void count_in_ledger(shunt_dtype dtype, Kept reason, uint64_t nanoseconds) {
  if (thread_number == 0) thread_number = ++threads_seen;
  const uint32_t shard = thread_number % shard_count;
  const bool is_double = dtype == SHUNT_FLOAT64;
  std::atomic<Ledger::Row*>& known = rows[shard][is_double ? 1 : 0][static_cast<size_t>(reason)];
  Ledger::Row* row = known.load(std::memory_order_acquire);
  if (row == nullptr) {
    Ledger::Key key =
        Ledger::make_key(Ledger::Kind::operation, SHUNT_OPERATION_GEMM, is_double ? "float64" : "float32",
                         "original", reasons[static_cast<size_t>(reason)]);
    key.shard = shard;
    known = row = ledger->row_for(key);
    if (row == nullptr) return;
  }
  row->calls.fetch_add(1, std::memory_order_relaxed);
  if (nanoseconds > 0) row->nanoseconds.fetch_add(nanoseconds, std::memory_order_relaxed);
}

}  // namespace shunt::blas
