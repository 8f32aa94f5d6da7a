#include "core/partition/ring_products.hpp"
#include "core/types/shard_spec.hpp"
#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;

/// The second of three ranks. Blocks are words, and it notes what is done while each travels.
struct SpelledRing {
  static int rank() { return 1; }
  static int size() { return 3; }

  template <class Work>
  std::string pass(const std::string& block, int index, const Work& work) {
    diary += "send " + block + " [";
    work();
    diary += "] ";
    return "got" + std::to_string(index);
  }

  std::string diary;
};

TEST(Rings, GatherTheNextBlockWhileOneIsMultiplied) {
  SpelledRing ring;
  all_gather_product(ring, std::string("own"), [&](const std::string& block, int index) {
    ring.diary += block + "@" + std::to_string(index);
  });
  EXPECT_EQ(ring.diary, "send own [own@1] send got0 [got0@0] got2@2");
}

TEST(Rings, PassOnASumWhileTheNextTermIsMultiplied) {
  SpelledRing ring;
  const auto multiply = [&](int index) {
    ring.diary += "*";
    return "term" + std::to_string(index);
  };
  const auto add = [](const std::string& sum, const std::string& term, int) { return sum + "+" + term; };
  EXPECT_EQ(product_reduce_scatter(ring, multiply, add), "got1+term1");
  EXPECT_EQ(ring.diary, "*send term0 [*] send got2+term2 [*] ");
}

TEST(Shares, GiveTheFirstTheLongerBlocksAndNeighboursTheSameScarceThing) {
  const auto begins = [](auto share, int64_t things) {
    std::vector<int64_t> all(4);
    for (int64_t index = 0; index < 4; ++index)
      all[static_cast<size_t>(index)] = share(things, 4, index).begin;
    return all;
  };
  EXPECT_THAT(begins(block_of, 10), ElementsAre(0, 3, 6, 8));
  EXPECT_THAT(begins(block_of, 2), ElementsAre(0, 1, 2, 2));
  EXPECT_THAT(begins(share_of, 2), ElementsAre(0, 0, 1, 1));
}

}  // namespace
}  // namespace shunt::test
