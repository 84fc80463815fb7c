#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace {

using testing::HasSubstr;

struct Ended {
  int status = 0;
  std::string output;  ///< Both streams.
};

Ended weir_sim(const std::string& arguments) {
  FILE* pipe = popen(("'" WEIR_SIM "' " + arguments + " 2>&1").c_str(), "r");
  Ended ended;
  for (int letter = std::fgetc(pipe); letter != EOF; letter = std::fgetc(pipe))
    ended.output += static_cast<char>(letter);
  const int status = pclose(pipe);
  ended.status = WEXITSTATUS(status);
  return ended;
}

/// The text of a number or a string in the JSON summary.
std::string field(const Ended& ended, const std::string& key) {
  const std::size_t begin = ended.output.find('"' + key + "\":");
  EXPECT_NE(begin, std::string::npos) << key << " is not in " << ended.output;
  const std::size_t value = begin + key.size() + 3;
  return ended.output.substr(value, ended.output.find_first_of(",}", value) - value);
}

struct CommandLine : testing::Test {
  ~CommandLine() override { std::filesystem::remove(file); }
  const std::string file =
      testing::TempDir() + "weir-sim-plan-" + std::to_string(getpid()) + ".json";
};

TEST_F(CommandLine, ASearchCountsSituationsAndRefusesADirectoryThatItCannotUse) {
  const Ended searched =
      weir_sim("run streams --search --seeds 18 --json -o " + testing::TempDir());
  EXPECT_EQ(searched.status, 0);
  EXPECT_GT(std::stoi(field(searched, "situations")), 100);
  const Ended refused = weir_sim("run streams --search -o /dev/null/found");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.output, HasSubstr("cannot save plans in /dev/null/found"));
}

TEST_F(CommandLine, ExplainsItself) {
  EXPECT_THAT(weir_sim("list").output, testing::AllOf(HasSubstr("streams"), HasSubstr("handoff")));
  EXPECT_EQ(field(weir_sim("list --json"), "name"), "\"streams\"");
  EXPECT_THAT(weir_sim("--version").output, testing::StartsWith("weir-sim "));
  const Ended help = weir_sim("replay --help");
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.output, HasSubstr("weir-sim replay handoff --seed 7"));
}

TEST_F(CommandLine, WrongUsageNamesTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "name a command"},
      {"fly", "fly"},
      {"run nothing", "the scenarios are streams, handoff"},
      {"run --seeds 0", "--seeds"},
      {"run --seeds 9..3", "from 9"},
      {"run --jobs -1", "--jobs"},
      {"run --shard 3/2", "from 1 to 2"},
      {"run --for 10", "units"},
      {"replay streams", "--seed N"},
      {"replay streams --plan x", "excludes"},
      {"replay --plan " + file, "No such file"},
      {"run --junit /no/such/folder/a.xml", "--junit: cannot write"},
      {"replay streams --seed 1 --node 9", "--node: expected a whole number from 1"},
      {"replay streams --seed 1 --from soon", "--from: 'soon' is not a duration"},
      {"replay streams --seed 1 --from 2 --to 1", "before --from"},
      {"replay streams --seed 1 --partition x/0", "no partition 'x/0'; there are catalog, "},
      {"replay streams --seed 1 --break-at 0", "--break-at"},
      {"report streams --seed 1 -o a.pdf", "ends in .html"},
      {"shrink streams --seed 1", "--output"},
      {"diagram streams --seed 1 -o a.dot", "--kind"},
      {"diagram streams --seed 1 --kind pie -o a.dot", "one of flow, sequence, handoff, topology"},
      {"diagram streams --seed 1 --kind flow -o a.pdf", ".dot, .svg or .png"},
      {"diagram tracking --seed 1 --kind flow --subject x -o a.dot",
       "no consumer 'x'; there are billing"},
      {"diagram --trace-file " + file + " --kind flow -o a.dot", "No such file"},
      {"diagram --trace-file x --kind handoff -o a.dot", "flow and sequence"},
  };
  for (const auto& [arguments, cause] : cases) {
    const Ended ended = weir_sim(arguments);
    EXPECT_EQ(ended.status, 2) << arguments;
    EXPECT_THAT(ended.output, HasSubstr(cause));
  }
}

TEST_F(CommandLine, ShardsAndJobsSplitASweepWithoutChangingIt) {
  const auto events = [](const std::string& flags) {
    return std::stoull(field(weir_sim("run --json --seeds 4..6 " + flags), "events"));
  };
  EXPECT_EQ(events("--jobs 1"), events("--shard 1/2 --jobs 3") + events("--shard 2/2"));
  EXPECT_EQ(field(weir_sim("run streams --json --seeds 4..6"), "runs"), "3");
}

TEST_F(CommandLine, SavedPlanReplaysToTheSameHash) {
  const Ended seeded = weir_sim("replay handoff --seed 2 --json --save-plan " + file);
  EXPECT_EQ(field(weir_sim("replay --json --plan " + file), "trace_hash"),
            field(seeded, "trace_hash"));
  EXPECT_THAT(
      weir_sim("replay --trace --plan " + file).output,
      testing::AllOf(HasSubstr(" publish m1 "), HasSubstr(" fault "), HasSubstr(" applied ")));
}

TEST_F(CommandLine, FiltersKeepTheirLinesAndTheFaults) {
  using testing::AllOf;
  using testing::Not;
  std::ofstream(file) << R"({"version": 1, "nodes": 3, "topics": ["a", "b"], "duration": "2s",
    "streams": [{"name": "s", "bindings": ["a"]}, {"name": "t", "bindings": ["b"]}],
    "clients": [{"tasks": [{"workload": "produce", "rounds": 20, "rest": "100ms"}]}],
    "faults": [{"kind": "crash", "at": "1s", "nodes": [3]}]})";
  const auto trace = [this](const std::string& flags) {
    return weir_sim("replay --plan " + file + " " + flags).output;
  };
  EXPECT_THAT(trace("--node 2"), AllOf(HasSubstr(" n2   "), HasSubstr(" crash nodes=3"),
                                       Not(HasSubstr(" n1   ")), Not(HasSubstr(" c1/"))));
  EXPECT_THAT(trace("--node c1,n1"), AllOf(HasSubstr(" n1   "), HasSubstr(" c1/produce1 ")));
  EXPECT_THAT(trace("--partition t/0"),
              AllOf(HasSubstr(" to b in default"), HasSubstr("applied partition="),
                    Not(HasSubstr(" to a in default")), Not(HasSubstr("partition=1 "))));
  EXPECT_THAT(trace("--from 1 --to 1999ms"),
              AllOf(HasSubstr("   1.0"), Not(HasSubstr("   0.")), Not(HasSubstr("   2."))));
}

TEST_F(CommandLine, BreakAtStopsInTheDebuggerJustBeforeItsEvent) {
  if (std::system("command -v gdb >/dev/null") != 0) {
    EXPECT_THAT(weir_sim("replay streams --seed 1 --break-at 9").output,
                HasSubstr("cannot run gdb"));
    return;
  }
  const std::string output =
      weir_sim("replay streams --seed 1 --trace --break-at 500 </dev/null").output;
  EXPECT_THAT(output,
              testing::AllOf(HasSubstr("Event 500 is next"), HasSubstr("SIGTRAP"),
                             testing::ContainsRegex("\n +[1-4][0-9][0-9] +0\\."),
                             testing::Not(testing::ContainsRegex("\n +5[0-9][0-9] +0\\."))));
}

TEST_F(CommandLine, APassingSweepPrintsAFewLinesUnlessItIsVerbose) {
  const std::string brief = weir_sim("run streams --seeds 2").output;
  EXPECT_EQ(std::ranges::count(brief, '\n'), 3) << brief;
  EXPECT_THAT(weir_sim("run streams --seeds 2 --verbose").output, HasSubstr("replica_lost="));
}

TEST_F(CommandLine, OneSeedDoesNotCoverEverything) {
  const Ended ended = weir_sim("run streams --seeds 1 --require-coverage");
  EXPECT_EQ(ended.status, 1);
  EXPECT_THAT(ended.output, HasSubstr("stayed at zero: "));
}

TEST_F(CommandLine, FailingPlanIsReportedAndShrunk) {
  // No election can end when a vote takes longer to travel than anyone waits for it.
  std::ofstream(file)
      << R"({"version": 1, "nodes": 3, "network": {"latency": "1s"}, "topics": ["a", "b"],
    "tuning": {"tick": "50ms", "election_timeout": "200ms", "link_timeout": "200ms"},
    "streams": [{"name": "s", "bindings": ["a"]}], "clients": [], "faults": [{"kind": "crash"}]})";
  const Ended replayed = weir_sim("replay --plan " + file);
  EXPECT_EQ(replayed.status, 1);
  EXPECT_THAT(replayed.output,
              testing::AllOf(HasSubstr("(liveness)"), HasSubstr("replay --plan " + file)));
  const Ended shrunk = weir_sim("shrink --plan " + file + " -o " + file);
  EXPECT_EQ(shrunk.status, 0);
  EXPECT_THAT(shrunk.output, HasSubstr("faults=0"));
  EXPECT_EQ(weir_sim("replay --plan " + file).status, 1);
}

}  // namespace
