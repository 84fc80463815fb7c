// examples/replicated-kv, as real processes and in its own simulator.

#include <gmock/gmock.h>

#include <array>
#include <csignal>
#include <regex>

#include "tests/process/cluster.h"

namespace weir::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

Finished run_built(const std::string& program, const Words& arguments) {
  const char* path = std::getenv("PATH");
  Child child(Words{built_program(program)} + arguments,
              {"PATH=" + std::string(path != nullptr ? path : "")});
  return finish(child);
}

class ReplicatedKv : public ::testing::Test {
 protected:
  void start(std::size_t index) {
    instances_.at(index) = std::make_unique<Child>(
        Words{built_program("kv"), "serve", "--data", scratch / std::to_string(index), "--index",
              std::to_string(index), "--peers", address(0) + "," + address(1) + "," + address(2)});
    instances_.at(index)->await("ready on");
  }
  int stop(std::size_t index, int signal) {
    instances_.at(index)->signal(signal);
    return instances_.at(index)->wait();
  }
  [[nodiscard]] std::string address(std::size_t index) const { return ports_.at(index).address(); }
  /// An instance gives its peers half a second, which a busy machine may overrun.
  static std::string ok(const Words& arguments) {
    Finished last;
    EXPECT_TRUE(eventually([&] { return (last = run_built("kv", arguments)).status == 0; }))
        << last;
    return last.out;
  }

  Scratch scratch;

 private:
  std::array<ReservedPort, 3> ports_;
  std::array<std::unique_ptr<Child>, 3> instances_;
};

TEST_F(ReplicatedKv, ThreeProcessesKeepAWriteThroughKillsAndRefuseWithoutAMajority) {
  for (const std::size_t index : {0U, 1U, 2U}) start(index);
  ok({"put", address(0), "fruit", "apple"});
  stop(0, SIGKILL);
  ok({"put", address(1), "fruit", "pear"});
  stop(1, SIGKILL);
  expect_refusal(run_built("kv", {"get", address(2), "fruit"}), 1, "no majority");
  EXPECT_EQ(stop(2, SIGTERM), 0);
  start(0);
  start(2);
  EXPECT_EQ(ok({"get", address(0), "fruit"}), "pear\n");
}

TEST_F(ReplicatedKv, WrongFlagsAndABusyDirectoryOrAddressAreNamed) {
  const auto serve = [](const Words& flags) { return run_built("kv", Words{"serve"} + flags); };
  expect_refusal(serve({"--peers", address(0)}), 2, "--data");
  expect_refusal(serve({"--data", scratch / "x", "--peers", "nonsense"}), 2, "--peers");
  expect_refusal(serve({"--data", scratch / "x", "--peers", address(0), "--index", "1"}), 2,
                 "instances 0 to 0");
  start(0);
  expect_refusal(serve({"--data", scratch / "0", "--peers", address(1)}), 1, "locked");
  expect_refusal(serve({"--data", scratch / "x", "--peers", address(0)}), 1, address(0));
}

TEST_F(ReplicatedKv, TheSimulatorFindsShrinksAndExplainsTheLostWriteAndTheFixMendsIt) {
  const Finished sweep = run_built("kv-sim", {"run", "first-try"});
  std::smatch found;
  ASSERT_TRUE(std::regex_search(sweep.out, found,
                                std::regex(R"(FAILED first-try seed (\d+) \(linearizability\))")))
      << sweep;
  const std::string plan = scratch / "small.json";
  EXPECT_THAT(run_built("kv-sim", {"shrink", "first-try", "--seed", found[1], "-o", plan}).out,
              ::testing::ContainsRegex("to +steps=[0-9] "));
  ASSERT_EQ(run_built("kv-sim", {"report", "--plan", plan, "-o", scratch / "why.html"}).status, 0);
  EXPECT_THAT(read_file(scratch / "why.html"),
              AllOf(HasSubstr("cannot come after write"), HasSubstr("node kv-0"),
                    HasSubstr("It became certain ")));
  const Finished fixed = run_built("kv-sim", {"run", "kv", "--seeds", "2000"});
  EXPECT_EQ(fixed.status, 0) << fixed;
}

}  // namespace
}  // namespace weir::test
