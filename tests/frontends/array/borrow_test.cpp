// What has been read or evaluated no longer depends on borrowed memory, and `copy_to` changes no array.
#include <sys/mman.h>

#include <fstream>
#include <numeric>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

class Borrowing : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(Borrowing);

// From 1 MiB up, a kernel may write straight into the program's memory.
constexpr std::array<size_t, 2> small_and_large{6, 150'000};

testing::AssertionResult is_filled_with(const Array& x, double value) {
  return has_elements<double>(x, [&](size_t) { return value; });
}

TEST_P(Borrowing, EndsForWhatHasBeenReadOrEvaluated) {
  const std::vector<std::function<Array(const Array&)>> forms{
      [](const Array& x) { return x * 1; },
      [](const Array& x) { return x; },
      [](const Array& x) { return reshape(x, {2, -1}); },
      [](const Array& x) { return flip(x); },
      [](const Array& x) { return x[Slice{1}]; },
      [](const Array& x) { return broadcast_to(x, {2, x.size()}); },
      [](const Array& x) { return update(x, 0, 5); }};
  const std::vector<std::function<void(const Array&)>> uses{
      [](const Array& y) { eval(y); }, [](const Array& y) { std::ignore = y.to_vector<double>(); },
      [](const Array& y) { y.copy_to(std::vector<double>(static_cast<size_t>(y.size()))); },
      [](const Array& y) { std::ignore = shard(y); },
      // The temporary is not the only one with this value.
      [](const Array& y) { std::ignore = reshape(y, {-1}).to_vector<double>(); }};
  for (const size_t count : small_and_large) {
    for (size_t each = 0; each < forms.size() * uses.size(); ++each) {
      std::vector<double> batch(count, 5);
      const Array y = forms[each / uses.size()](borrow(batch));
      uses[each % uses.size()](y);
      std::ranges::fill(batch, 0);
      EXPECT_TRUE(is_filled_with(y, 5)) << count << " elements, case " << each;
    }
  }
}

TEST_P(Borrowing, EndsForWhatHasBeenPrintedOrSaved) {
  std::vector<float> batch{1, 2};
  const Array printed = borrow(batch) + 1;
  const Array saved = borrow(batch) + 2;
  EXPECT_EQ(to_string(printed), "[2. 3.]");
  save(scratch_folder() + "/x.npy", saved);
  batch[0] = 100;
  EXPECT_EQ(to_string(printed), "[2. 3.]");
  EXPECT_EQ(to_string(saved), "[3. 4.]");
}

TEST_P(Borrowing, OfAFileEndsInTheSameWay) {
  constexpr int64_t count = 150'000;
  const std::string path = scratch_folder() + "/x.npy";
  save(path, full({count}, 5.0));
  const Array read = load_mapped(path) * 1;
  const Array evaluated = load_mapped(path);
  const Array updated = update(load_mapped(path), 0, 5);
  std::ignore = read.to_vector<double>();
  eval(evaluated, updated);
  std::ofstream(path, std::ios::in).seekp(-8, std::ios::end).write("anything", 8);
  for (const Array& y : {read, evaluated, updated}) EXPECT_TRUE(is_filled_with(y, 5));
}

TEST_P(Borrowing, CopyToChangesNoArray) {
  for (const size_t count : small_and_large) {
    std::vector<double> u(count, 1);
    std::vector<double> v(count, 10);
    const Array old_u = borrow(u);
    const Array old_v = borrow(v);
    const Array difference = old_u - old_v;
    (old_u + old_v).copy_to(u);
    difference.copy_to(v);
    EXPECT_THAT(u, testing::Each(11));
    EXPECT_THAT(v, testing::Each(-9));
    EXPECT_TRUE(is_filled_with(old_v, 10));

    // This one does not read its destination.
    const Array pending = borrow(u) * 2;
    (full({count}, 3.0) + 1).copy_to(u);
    EXPECT_TRUE(is_filled_with(pending, 22));
    EXPECT_TRUE(is_filled_with(borrow(u), 4));
  }
}

TEST_P(Borrowing, CopyToMayOverwriteAnyPartsInTurn) {
  std::vector<int64_t> memory(100);
  std::iota(memory.begin(), memory.end(), 0);
  const std::span all(memory);
  const Array middle = borrow(all.subspan(10, 80));
  const Array indices = borrow(all.subspan(20, 2));
  const Array saved = borrow(all.subspan(95));
  for (const auto& [first, count] :
       {std::pair<size_t, size_t>{0, 12}, {20, 5}, {40, 10}, {22, 20}, {45, 2}, {11, 30}, {85, 15}})
    full({count}, -1000, int64).copy_to(all.subspan(first, count));
  EXPECT_THAT(take(arange(30), indices).to_vector<int64_t>(), testing::ElementsAre(20, 21));
  EXPECT_TRUE(has_elements<int64_t>(middle + 0, [](size_t i) { return 10 + i; }));
  const std::string path = scratch_folder() + "/x.npy";
  save(path, saved);
  EXPECT_THAT(load(path).to_vector<int64_t>(), testing::ElementsAre(95, 96, 97, 98, 99));
}

TEST_P(Borrowing, CopyToReadsNoFreedMemoryOfAnArrayThatIsNotUsedAgain) {
  constexpr size_t count = 1 << 16;
  constexpr size_t bytes = count * sizeof(double);
  void* pages = mmap(nullptr, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  const std::span memory(static_cast<double*>(pages), 2 * count);
  const Array abandoned = borrow(memory);
  ASSERT_EQ(mprotect(&memory[count], bytes, PROT_NONE), 0);
  full({count}, 2.0).copy_to(memory.first(count));
  EXPECT_EQ(memory[count - 1], 2);
  munmap(pages, 2 * bytes);
}

TEST_P(Borrowing, ATemporaryIsReadWithNoCopyOnTheHost) {
  const std::vector<double> batch(150'000, 5);
  std::vector<double> results(batch.size());
  const auto host_requests = [] {
    const auto host = stats().front();
    return std::pair(host.hit_rate, host.current_bytes);
  };
  (borrow(batch) + 1).copy_to(results);  // the device starts
  // After a miss and a hit, each request moves the rate of hits.
  for (int time = 0; time < 2; ++time) std::ignore = asarray(batch);
  const auto before = host_requests();
  (borrow(batch) + 2).copy_to(results);
  EXPECT_EQ(host_requests(), before);
  EXPECT_THAT(results, testing::Each(7));
}

}  // namespace
}  // namespace shunt::test
