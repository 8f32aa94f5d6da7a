#include <numeric>

#include "tests/runtime/mock_machine.hpp"

namespace shunt::test {
namespace {

TEST(Transfers, ShareARegionEvenlyBetweenTheFewestSlots) {
  constexpr int64_t in_a_slot = slot_bytes / 8;
  const auto lengths = [](const Region& region) {
    std::vector<Transfer> transfers;
    add_transfers(transfers, {.element_bytes = 8}, region);
    std::vector<int64_t> found(transfers.size());
    std::ranges::transform(transfers, found.begin(),
                           [](const Transfer& each) { return each.region.width * each.region.rows; });
    return found;
  };
  using testing::ElementsAre;
  EXPECT_THAT(lengths({0, in_a_slot}), ElementsAre(in_a_slot));
  EXPECT_THAT(lengths({0, in_a_slot + 2}), ElementsAre((in_a_slot / 2) + 64, (in_a_slot / 2) - 62));
  EXPECT_THAT(lengths({0, (2 * in_a_slot) - 1}), ElementsAre(in_a_slot, in_a_slot - 1));
  EXPECT_THAT(lengths({0, 1000, 1100, 5000}), ElementsAre(550'000, 550'000));
}

TEST(Transfers, OfStripsThatNearlyFillASlotHaveEveryRow) {
  std::vector<Transfer> transfers;
  add_transfers(transfers, {.element_bytes = 8, .moves_in_strips = true}, {0, 2096, 1000, 2096});
  ASSERT_EQ(transfers.size(), 2);
  for (const Transfer& each : transfers) EXPECT_EQ(each.region.rows, 1000);
}

/// Counting numbers that go to a mock device in runs of the given lengths, and come back.
class RoundTrip {
 public:
  explicit RoundTrip(const std::vector<int64_t>& lengths)
      : sent_(static_cast<size_t>(std::reduce(lengths.begin(), lengths.end()))), back_(sent_.size()) {
    std::iota(sent_.begin(), sent_.end(), 1);
    const std::vector<double> one{1};
    read(runtime_, borrowed(one, {1}) * number(2));  // which starts the device
    block_ = device().pool().take(sent_.size() * sizeof(int64_t), SIZE_MAX);
    int64_t offset = 0;
    for (const int64_t length : lengths)
      add_transfers(uploads, route_of(sent_), {std::exchange(offset, offset + length), length, 1, length});
    add_transfers(downloads, route_of(back_), {0, offset, 1, offset});
  }

  bool comes_back_from(std::span<const Stage> stages, int slots) {
    size_t committed = 0;
    device().run_stages(stages, committed, Staging{.slots = slots});
    return back_ == sent_;
  }

  std::vector<Transfer> uploads;
  std::vector<Transfer> downloads;

 private:
  Device& device() { return *runtime_.inventory().devices().at(1); }
  Route route_of(std::vector<int64_t>& host) const {
    return {reinterpret_cast<std::byte*>(host.data()),
            {},
            static_cast<shunt_buffer*>(block_.get()),
            sizeof(int64_t)};
  }

  Runtime runtime_{mock_settings("mock")};
  std::vector<int64_t> sent_;
  std::vector<int64_t> back_;
  Pool::Block block_;
};

TEST(UploadRing, KeepsUploadsApartWhileItIsFull) {
  // The longest of them makes sixteen slots, or five with some of the ring left over.
  for (const int64_t longest : {1000, 400'001}) {
    std::vector<int64_t> lengths(20, 1000);
    lengths[1] = longest;
    RoundTrip trip(lengths);
    // No upload may leave until the first stage's downloads have ended, so they fill the ring.
    std::vector<Stage> stages(1);
    stages[0].downloads.assign(40, {trip.downloads[0].route, {0, 1, 1, 1}});
    for (const Transfer& upload : trip.uploads) stages.push_back({.uploads = {upload}, .after = 1});
    stages.back().downloads = trip.downloads;
    EXPECT_TRUE(trip.comes_back_from(stages, 2)) << longest;
  }
}

TEST(UploadRing, TakesMoreSmallUploadsInOneStageThanItHasSlots) {
  RoundTrip trip(std::vector<int64_t>(17, 1));
  const Stage stage{.uploads = trip.uploads, .downloads = trip.downloads};
  EXPECT_TRUE(trip.comes_back_from({&stage, 1}, 4));
}

}  // namespace
}  // namespace shunt::test
