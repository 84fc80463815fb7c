#pragma once

// A small application, and a fixture for scenarios that are written as a user's are.

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "tests/process/scratch.h"
#include "weir/testing.h"

namespace weir::sim {

struct Ping {
  static constexpr Event type{"test.Ping"};
  std::uint64_t number = 0;
  void serialize(auto& archive) { archive(number); }
};

struct Pong {
  static constexpr Event type{"test.Pong"};
  std::uint64_t number = 0;
  void serialize(auto& archive) { archive(number); }
};

using Reaction = std::function<void(const Ping&, Context&)>;

struct Reactor {
  Reaction react;
  void handle(const Ping& ping, Context& context) const { react(ping, context); }
};

inline void reply(const Ping& ping, Context& context) { context.publish(Pong{ping.number}); }

inline void add_pings(Deployment& deployment, const Reaction& react,
                      const ConsumerSettings& settings = {.name = "c"}) {
  deployment.application(
      "app", [=](ApplicationBuilder& builder) { builder.consumer(settings).add(Reactor{react}); });
  deployment.workload(
      "pings",
      [](weir::Application& sender, std::uint64_t round) { sender.publish(Ping{round}).get(); },
      {8, 8});
}

inline Scenario calm(std::function<void(Deployment&)> deploy) {
  return {.name = "calm", .deploy = std::move(deploy), .nodes = {1}, .fault_count = {0, 0}};
}

/// Plans are saved in the current directory.
class OwnScenario : public testing::Test {
 protected:
  OwnScenario() { std::filesystem::current_path(scratch.path()); }
  ~OwnScenario() override {
    std::filesystem::current_path(before);
    for (const char* name : {"WEIR_SEED", "WEIR_SEEDS", "WEIR_PLAN", "WEIR_VERBOSE"})
      unsetenv(name);
  }

  static std::string failure_of(const Scenario& scenario, std::uint64_t seeds = 1) {
    const testing::AssertionResult result = passes(scenario, seeds);
    return result ? "it passed" : result.message();
  }

  std::filesystem::path before = std::filesystem::current_path();
  test::Scratch scratch;
};

}  // namespace weir::sim
