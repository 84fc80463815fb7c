// What a user gets when a run of their own scenario fails, dies or hangs.

#include <gmock/gmock.h>

#include <csignal>

#include "sim/plan/plan_file.h"
#include "tests/process/scratch.h"
#include "weir/simulation.h"

namespace weir::sim {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Findings : public testing::Test {
 protected:
  /// Its workload does `deed` in its third round.
  void go_wrong_by(Callback deed) {
    scenario_.deploy = [deed = std::move(deed)](Deployment& deployment) {
      deployment.workload("user", [deed](weir::Application&, std::uint64_t round) {
        if (round == 2) deed();
      });
    };
  }

  /// Gives the standard output.
  std::string command(const std::vector<std::string>& words, int status) const {
    std::vector<const char*> argv{"own-sim"};
    for (const std::string& word : words) argv.push_back(word.c_str());
    testing::internal::CaptureStdout();
    const int ended = main(static_cast<int>(argv.size()), argv.data(), {scenario_});
    std::string output = testing::internal::GetCapturedStdout();
    EXPECT_EQ(ended, status) << output;
    return output;
  }

  void expect_shrunk_to_three_rounds(const std::string& check) const {
    EXPECT_THAT(command({"shrink", "own", "--seed", "1", "--watchdog", "2s", "-o", plan}, 0),
                AllOf(HasSubstr("(" + check + ")"), HasSubstr("--break-at ")));
    const Plan small = load_plan(plan).value();
    EXPECT_EQ(small.steps(), 3);
    EXPECT_EQ(small.all_nodes(), 1);
  }

  test::Scratch scratch;
  const std::string plan = scratch / "small.json";
  const std::string page = scratch / "why.html";
  const std::string junit = scratch / "results.xml";

 private:
  Scenario scenario_{.name = "own", .fault_count = {1, 2}};
};

TEST_F(Findings, ARunThatKillsItsProcessIsShrunkAndReported) {
  go_wrong_by([] { std::raise(SIGKILL); });
  expect_shrunk_to_three_rounds("abort");
  EXPECT_THAT(command({"report", "--plan", plan, "-o", page}, 0), HasSubstr("failed (abort)"));
  EXPECT_THAT(test::read_file(page), AllOf(HasSubstr("Failed: abort"), HasSubstr("Killed"),
                                           HasSubstr("waiting for founding")));
}

TEST_F(Findings, TheReportPlotsTheChanceOfTheFailure) {
  go_wrong_by([] { expect(false, "no luck"); });
  command({"report", "own", "--seed", "1", "--forks", "2", "-o", page}, 0);
  EXPECT_THAT(test::read_file(page),
              AllOf(HasSubstr("The chance of this failure"), HasSubstr("even from the start")));
  command({"report", "own", "--seed", "1", "--forks", "0", "-o", page}, 0);
  EXPECT_THAT(test::read_file(page), Not(HasSubstr("The chance of this failure")));
}

TEST_F(Findings, ARunThatHangsIsShrunk) {
  go_wrong_by([] {
    for (volatile bool spin = true; spin;) {
    }
  });
  expect_shrunk_to_three_rounds("endless-loop");
}

TEST_F(Findings, ARunThatGoesOtherwiseEachTimeIsNotShrunk) {
  go_wrong_by([] {
    static int runs = 0;
    expect(++runs > 1, "the first run of this process");
  });
  testing::internal::CaptureStderr();
  command({"shrink", "own", "--seed", "1", "-o", plan}, 1);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("so it cannot be shrunk"));
  EXPECT_FALSE(load_plan(plan));
}

TEST_F(Findings, UsersTextStaysTextInTheReportAndInJUnit) {
  go_wrong_by([] { expect(false, "<script>\"a\" & \xff\x01</script>"); });
  const auto as_text = AllOf(HasSubstr("&#60;script&#62;&#34;a&#34; &#38; ??"),
                             Not(HasSubstr("<script>\"a")), Not(HasSubstr("\xff")));
  command({"report", "own", "--seed", "1", "-o", page}, 0);
  EXPECT_THAT(test::read_file(page), AllOf(as_text, HasSubstr("<svg"), HasSubstr("leader of ")));
  command({"run", "--seeds", "2", "--junit", junit}, 1);
  EXPECT_THAT(test::read_file(junit),
              AllOf(as_text, HasSubstr(R"(<testsuite name="own" tests="2" failures="2")"),
                    HasSubstr("own-sim replay own --seed 2 --trace")));
  EXPECT_THAT(command({"run", "--seeds", "50", "--jobs", "1", "--fail-fast"}, 1),
              HasSubstr("1 run, 1 failed"));
}

TEST_F(Findings, APassingSweepAndRunSaySo) {
  go_wrong_by([] {});
  command({"run", "--seeds", "3", "--junit", junit}, 0);
  EXPECT_THAT(test::read_file(junit), AllOf(HasSubstr(R"(failures="0")"), HasSubstr("3 passed")));
  command({"run", "--seeds", "1", "--junit", junit, "--require-coverage"}, 0);
  EXPECT_THAT(test::read_file(junit), HasSubstr("coverage"));
  command({"report", "own", "--seed", "1", "-o", page}, 0);
  EXPECT_THAT(test::read_file(page), HasSubstr("<h1>Passed"));
}

}  // namespace
}  // namespace weir::sim
