// The times here are made up, and none comes from the clock.
#include "runtime/report/report.hpp"

#include <fstream>
#include <thread>

#include "core/operations/operations.hpp"
#include "tests/machines.hpp"
#include "tests/runtime/mock_machine.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Reporting : public testing::Test {
 protected:
  void offload(Seconds seconds, Recorder::Estimate on_fallback) {
    recorder.add_run(kernel, cpu, {.reason = "original", .seconds = seconds, .rival_seconds = on_fallback});
  }
  [[nodiscard]] Report report() const {
    return merge_report_counters(std::array{recorder.report_counters()}, 100);
  }

  Runtime runtime{mock_settings()};
  Device& cpu = runtime.inventory().cpu();
  Kernel kernel = graph_of({&routine_named("gemm"), float64, "NN", 99, 99, 99}).kernels[0];
  Recorder recorder;
};

TEST_F(Reporting, WhatIsSavedIsNetOfOverheadsLossesAndTheDriversExit) {
  runtime.inventory().platforms().at(1)->discover();
  Device& mock = *runtime.inventory().devices().at(1);
  mock.set_profile(std::make_shared<DeviceProfile>(profile_of({1e9, 1e9, 1e9, 1e9, /*start=*/5})));
  for (int call = 0; call < 2; ++call)
    recorder.add_run(kernel, mock, {.reason = "original", .seconds = 1, .rival_seconds = {11, true}});
  offload(3, {1, true});
  recorder.add_overhead(4);
  EXPECT_NEAR(report().saved_seconds, 20 - 2 - 4 - 3, 1e-6);
  EXPECT_THAT(to_table(report()), HasSubstr("saved an estimated 11.0 s after its own costs"));
  recorder.add_overhead(13);
  EXPECT_NEAR(report().saved_seconds, -2, 1e-6);
  EXPECT_THAT(to_table(report()), HasSubstr("more than it saved"));
}

TEST_F(Reporting, AnExtrapolatedTimeIsNoPartOfWhatIsClaimed) {
  offload(1, {21, false});
  EXPECT_EQ(report().saved_seconds, 0);
  EXPECT_THAT(to_table(report()), HasSubstr("21x faster than original, by extrapolation"));
  EXPECT_THAT(to_table(report()), HasSubstr("may have saved up to 20.0 s"));
  offload(1, {11, true});
  EXPECT_THAT(to_table(report()), HasSubstr("saved between 10.0 s and 30.0 s"));
}

TEST_F(Reporting, TheSavingsOfThreadsAreNotTakenToAddUp) {
  for (const Seconds on_fallback : {5, 8, 3}) std::thread([&] { offload(1, {on_fallback, true}); }).join();
  EXPECT_NEAR(report().saved_seconds, 7, 1e-6);
  EXPECT_NEAR(report().most_saved_seconds, 13, 1e-6);
}

TEST_F(Reporting, TheSavingsOfProcessesAddUpOnlyIfTheyFollowEachOther) {
  std::vector<std::unique_ptr<ReportCounters>> owners;
  std::vector<const ReportCounters*> all;
  for (const auto& [begin, end, saved] :
       {std::tuple(1, 10, 4.0), {2, 12, 5.0}, {11, 20, 3.0}, {21, 22, 1.0}}) {
    ReportCounters& report_counters = *owners.emplace_back(std::make_unique<ReportCounters>());
    for (const ReportCounters::Kind kind :
         {ReportCounters::Kind::saving, ReportCounters::Kind::timed_offload}) {
      ReportCounters::Row& row = report_counters.row_for(ReportCounters::make_key(kind, "", "", "", "", ""));
      row.rival_nanoseconds = nanoseconds_of(saved);
      row.first_nanosecond = begin;
      row.last_nanosecond = end;
    }
    all.push_back(&report_counters);
  }
  EXPECT_NEAR(merge_report_counters(all, 100).saved_seconds, 4 + 3 + 1, 1e-6);
}

TEST_F(Reporting, CallsPastTheLastRowAreStillCounted) {
  constexpr uint64_t calls = ReportCounters::capacity + 500;
  for (uint64_t call = 0; call < calls; ++call) {
    recorder.add_run(kernel, cpu, {.reason = std::to_string(call), .seconds = 1});
    if (call + 1 == ReportCounters::capacity) {
      EXPECT_THAT(report().omissions, testing::IsEmpty());
    }
  }
  offload(1, {9, true});
  recorder.add_overhead(2);
  const Report found = report();
  uint64_t counted = 0;
  for (const Report::Operation& row : found.operations) counted += row.calls;
  EXPECT_EQ(counted, calls + 1);
  EXPECT_NEAR(found.saved_seconds, 6, 1e-6);
  EXPECT_THAT(to_table(found), HasSubstr("more than 2048 different rows"));
}

TEST(Report, SaysThatAProcessCouldNotStoreItsCounters) {
  const std::string folder = scratch_folder();
  std::ofstream(folder + "/counters").flush();
  EXPECT_THAT(merge_report_counters_in(folder, 1, "").report.omissions,
              ElementsAre(HasSubstr("calls of some processes are missing")));
}

TEST(Timeline, IsReadFromAFileOfAnySize) {
  const std::string path = scratch_folder() + "/spans";
  const timeline::Span last{.lane = timeline::Lane::calls, .begin = 1, .seconds = 2, .name = "last"};
  // What comes before it is a hole, which takes no room.
  std::ofstream(path, std::ios::binary)
      .seekp(static_cast<std::streamoff>(((size_t{257} << 20) / sizeof last) * sizeof last))
      .write(reinterpret_cast<const char*>(&last), sizeof last);
  EXPECT_THAT(timeline::spans_in(path), ElementsAre(testing::Field(&timeline::Span::seconds, 2)));
}

}  // namespace
}  // namespace shunt::test
