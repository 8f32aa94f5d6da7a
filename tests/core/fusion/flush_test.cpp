#include "core/fusion/flush.hpp"

#include "tests/fixtures.hpp"
#include "tests/graphs.hpp"

namespace shunt::test {
namespace {

bool needs_flush(const NodePtr& node) { return may_need_flush(*node) && find_flush(node); }

constexpr int64_t large_side = 4096;

Expression large_product() { return expression::matmul(input({large_side, 2}), input({2, large_side})); }

/// The number of terms at which a sum is first due, or 0 if eight are not.
template <class Term>
int terms_until_due(const Term& next_term) {
  Expression total = next_term();
  for (int terms = 2; terms <= 8; ++terms) {
    const Expression term = next_term();
    const Expression sum = total + term;
    if (needs_flush(sum.node)) return terms;
    total = sum;
  }
  return 0;
}

TEST(PendingGraph, OfASumIsDueOnceTwoTermsLieUnderTheLatest) {
  EXPECT_EQ(terms_until_due(large_product), 3);
  EXPECT_EQ(terms_until_due([] { return large_product() * number(2); }), 3);
  EXPECT_EQ(terms_until_due([] { return input({large_side, large_side}); }), 3);
  EXPECT_EQ(terms_until_due([] { return sum_over(input({large_side, large_side}), {0}); }), 3);
}

TEST(EarlySnapshot, IsTheOneThatWaitingForTheBackgroundWouldGive) {
  char its_place = 0;
  const std::shared_ptr<Storage> stand_in(std::shared_ptr<void>(), reinterpret_cast<Storage*>(&its_place));
  const Expression view = expression::view(input({8}) * number(2), {4}, {{2}});
  const Expression root = sum_over(view, {0});
  mark_submitted(take_snapshot({&root.node, 1}));

  const Expression next = view + root;
  Snapshot early = take_snapshot({&next.node, 1}, {.stand_in = stand_in});
  Snapshot too_early = early;
  root.node->settle(input({}).node->state().storage);
  EXPECT_FALSE(replace_stand_in(too_early, stand_in));

  view.node->state().inputs[0]->settle(input({8}).node->state().storage);
  ASSERT_TRUE(replace_stand_in(early, stand_in));
  EXPECT_EQ(early.description, take_snapshot({&next.node, 1}).description);
  EXPECT_EQ(std::ranges::count(early.entries, stand_in, &Snapshot::Entry::storage), 0);
}

TEST(PendingGraph, IsNotDueForTermsWhoseMemoryWouldNotBeFreed) {
  std::vector<Expression> held;
  EXPECT_EQ(terms_until_due([&] { return held.emplace_back(input({large_side, large_side})); }), 0);

  const auto borrowed = [] {
    return expression::data(float64, {large_side, large_side}, input({1}).node->state().storage,
                            {.is_borrowed = true});
  };
  Expression total = borrowed() * borrowed();
  total = total + borrowed();
  EXPECT_FALSE(needs_flush(total.node));
}

TEST(PendingGraph, IsNotDueForTheArraysThatALoopCarries) {
  const Expression speed = input({large_side, large_side});
  Expression before = input({large_side, large_side});
  Expression now = input({large_side, large_side});
  for (int step = 0; step < 20; ++step) {
    Expression next = (now * speed) + before;
    ASSERT_FALSE(needs_flush(next.node)) << step;
    before = std::exchange(now, std::move(next));
  }
}

TEST(PendingGraph, LeavesASumOfOversizedValuesToTheReductionThatCutsIt) {
  const auto all_pairs = [] {
    const Expression points = input({100'000, 64});
    return sum_over(Expression{points.node, {100'000, 1, 64}} * points, {2});
  };
  Expression total = all_pairs() + all_pairs();
  total = total + all_pairs();
  EXPECT_FALSE(needs_flush(total.node));
}

}  // namespace
}  // namespace shunt::test
