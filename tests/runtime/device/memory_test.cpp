#include <numeric>

#include "plugins/plugin.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/memory/pool.hpp"
#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

/// Memory that runs out at 10,000 bytes.
struct SmallMemory {
  Pool::Source source() {
    return {[this](size_t bytes) {
              if (taken + bytes > 10'000) throw DeviceError(SHUNT_OUT_OF_MEMORY, "full");
              ++allocations;
              taken += bytes;
              return new size_t(bytes);
            },
            [this](void* block) { taken -= *std::unique_ptr<size_t>(static_cast<size_t*>(block)); }};
  }
  size_t taken = 0;
  int allocations = 0;
};

TEST(Pool, ReusesAFreedBlockForANearlyEqualRequest) {
  SmallMemory memory;
  {
    Pool pool(memory.source(), 10'000);
    for (const size_t bytes : {4000, 4096, 3900}) EXPECT_NE(pool.take(bytes), nullptr);
    EXPECT_EQ(memory.allocations, 1);
    EXPECT_EQ(pool.bytes_in_use(), 0);
  }
  EXPECT_EQ(memory.taken, 0);
}

TEST(Pool, GivesTheSameBlockInWhicheverOrderTheyCameBack) {
  SmallMemory memory;
  Pool pool(memory.source(), 10'000);
  std::vector<void*> given;
  for (const int first_back : {0, 1, 1, 0}) {
    std::array both{pool.take(2048), pool.take(2048)};
    both.at(first_back) = nullptr;
    both = {};
    given.push_back(pool.take(2048).get());
  }
  EXPECT_THAT(given, testing::Each(given[0]));
}

TEST(Pool, LendsALargerBlockWhileThatWastesLittle) {
  SmallMemory memory;
  Pool pool(memory.source(), 10'000, Pool::usual_idle_seconds, 1024);
  std::vector both{pool.take(2048), pool.take(2048)};
  both.clear();
  Pool::Block first = pool.take(1024);
  EXPECT_EQ(memory.allocations, 2);
  const Pool::Block second = pool.take(1536);
  EXPECT_EQ(memory.allocations, 3);
  first = nullptr;
  EXPECT_NE(pool.take(1024), nullptr);
  EXPECT_EQ(memory.allocations, 3);
  EXPECT_EQ(pool.bytes_in_use(), 1536);
}

TEST(Pool, CountsItsBlocksAndGivesALargeCacheBackWhenIdle) {
  constexpr size_t large = size_t{64} << 20;
  Pool pool({[](size_t /*bytes*/) { return std::malloc(1); }, std::free}, 4 * large, 0.2);
  pool.take(large);
  const Pool::Block kept = pool.take(large);
  pool.take(2 * large);
  const Pool::Counts counts = pool.counts();
  EXPECT_EQ(std::tuple(counts.bytes_in_use, counts.peak_bytes, counts.live_blocks),
            std::tuple(large, 3 * large, 1));
  EXPECT_EQ(counts.requests, 3);
  for (int wait = 0; wait < 3000 && pool.counts().cached_bytes > 0; ++wait)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_EQ(pool.counts().cached_bytes, 0);
}

TEST(Pool, GivesUpItsCacheBeforeItFails) {
  SmallMemory memory;
  Pool pool(memory.source(), 10'000);
  pool.take(6144);
  const Pool::Block held = pool.take(8192);
  EXPECT_EQ(memory.taken, 8192);
  EXPECT_ERROR(pool.take(4096), "full");
}

TEST(Pool, KeepsWithinItsLimitAndItsCap) {
  SmallMemory memory;
  Pool pool(memory.source(), 2048);
  pool.take(4096);
  EXPECT_EQ(memory.taken, 0);
  pool.take(2048);
  const Pool::Block held = pool.take(3072, 4096);
  EXPECT_EQ(memory.taken, 3072);
  EXPECT_ERROR(pool.take(2048, 4096), "SHUNT_MEMORY_LIMIT of 4096");
}

TEST(CopyThreads, CopiesRowsOfAnyLengthAndAlignmentAndNothingBetweenThem) {
  std::vector<uint8_t> source(1'500'000);
  for (size_t i = 0; i < source.size(); ++i) source[i] = static_cast<uint8_t>(i % 251);
  for (const size_t row_bytes : {1, 63, 64, 4097, 300'001}) {
    for (const bool bypasses_cache : {false, true}) {
      const size_t rows = std::min<size_t>(20'000, 1'400'000 / (row_bytes + 5));
      std::vector<uint8_t> found(source.size(), 255);
      std::vector<uint8_t> expected = found;
      for (size_t row = 0; row < rows; ++row) {
        std::copy_n(&source[1 + (row * (row_bytes + 2))], row_bytes, &expected[3 + (row * (row_bytes + 5))]);
      }
      CopyThreads& copy_threads = CopyThreads::instance();
      copy_threads.finish(copy_threads.start_copy({reinterpret_cast<std::byte*>(&found[3]), row_bytes + 5,
                                                   reinterpret_cast<const std::byte*>(&source[1]),
                                                   row_bytes + 2, row_bytes, rows, bypasses_cache}));
      EXPECT_TRUE(found == expected) << row_bytes;
    }
  }
}

TEST(CopyThreads, TouchesPagesWithoutChangingThem) {
  std::vector<int> values(3'000'000);
  std::iota(values.begin(), values.end(), 0);
  const std::vector<int> before = values;
  CopyThreads& copy_threads = CopyThreads::instance();
  copy_threads.finish(copy_threads.start_touching(reinterpret_cast<std::byte*>(&values[1]),
                                                  (values.size() - 1) * sizeof(int)));
  EXPECT_TRUE(values == before);
}

}  // namespace
}  // namespace shunt::test
