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

Report::Operation calls_of(const char* name, const char* device, Seconds seconds, const char* reason) {
  return {
      .name = name, .dtype = "float64", .device = device, .calls = 1, .seconds = seconds, .reason = reason};
}

TEST(Report, OpensWithTheVerdictAndCountsOnlyCallsThatCouldMove) {
  const Report report{.operations = {calls_of("gemm", "cuda:0", 6, "forced"),
                                     calls_of("gemm", "original", 2, "too small to gain elsewhere"),
                                     calls_of("gesv", "original", 1, "the matrix is singular, or nearly so")},
                      .wall_seconds = 10};
  EXPECT_THAT(
      to_table(report),
      testing::StartsWith("The program took 10.0 s, and shunt claims no saving.\n"
                          "About 60% of its time was within reach. Its calls ran mostly on cuda:0.\n\n"));
}

TEST(Report, ShowsTheFewRowsThatHoldTheTimeAndTheCpuUnderOneName) {
  Report report{.operations = {calls_of("gemm", "original", 5, "to learn its speed"),
                               calls_of("gemm", "cpu", 3, "on several threads")},
                .wall_seconds = 10};
  for (int row = 0; row < 38; ++row)
    report.operations.push_back(calls_of(("slight" + std::to_string(row)).c_str(), "cpu", 0.01, "forced"));
  const std::string table = to_table(Findings{report});
  EXPECT_THAT(table,
              testing::ContainsRegex("gemm +float64 +- +cpu +2 +8.00 s +- +mostly: to learn its speed\n"
                                     "and 38 more, which took 380 ms"));
  EXPECT_THAT(table, testing::Not(HasSubstr("original")));
  EXPECT_THAT(to_json(report), testing::AllOf(HasSubstr("slight37"), HasSubstr("\"original\"")));
}

std::string advice_for(Breakdown::Language language, const Breakdown::Library& library) {
  return Summary({.report = {.wall_seconds = 10}, .breakdown = {language, {library}}}).remedies;
}

TEST(Advice, FollowsFromTheSamplesAndTheLanguage) {
  using enum Breakdown::Language;
  using enum Breakdown::Role;
  EXPECT_THAT(advice_for(cpp, {"a.out", program, 10, {{"Eigen::internal::gebp_kernel", 9}, {"main", 1}}}),
              testing::MatchesRegex("  90% went to Eigen's own kernels[^\n]*EIGEN_USE_BLAS[^\n]*\n"));
  EXPECT_THAT(advice_for(cpp, {"a.out", program, 10, {{"main", 10}}}), testing::Not(HasSubstr("Eigen")));
  EXPECT_THAT(advice_for(c, {"a.out", program, 10, {{"dgemm_kernel", 10}}}), HasSubstr("statically linked"));
  EXPECT_THAT(advice_for(fortran, {"libgfortran", other, 10}), HasSubstr("-fexternal-blas"));
  EXPECT_THAT(advice_for(python, {"libgomp", openmp, 10}), HasSubstr("OMP_NUM_THREADS"));
  EXPECT_THAT(advice_for(r, {"libR", program, 10}), HasSubstr("100% went to R itself"));
  EXPECT_THAT(advice_for(r, {"", unsampled, 10}), testing::MatchesRegex("[^\n]*crossprod[^\n]*\n"));
  EXPECT_THAT(advice_for(cpp, {"", unsampled, 10}), HasSubstr("Does it use Eigen?"));
}

TEST(Advice, DoesNotBlameABlasForTheCallsThatShuntSaw) {
  const Findings findings{
      .report = {.operations = {calls_of("gemm", "original", 3, "to learn its speed")}, .wall_seconds = 10},
      .breakdown = {Breakdown::Language::c, {{"libopenblas", Breakdown::Role::blas, 10}}}};
  EXPECT_THAT(Summary(findings).remedies,
              HasSubstr("70% went to BLAS and LAPACK routines that shunt does not"));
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
