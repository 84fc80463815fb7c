// Measures what a long deadline costs in the simulator: the same seeds of one scenario, whose
// handler lets each order expire after two seconds, or after thirty days.

#include <fmt/core.h>

#include <cstdlib>

#include "sim/plan/scenario.h"
#include "sim/run/run.h"
#include "sim/sweep/summary.h"
#include "weir/simulation.h"

namespace {

using namespace std::chrono_literals;
using weir::Duration;
namespace sim = weir::sim;

struct Ordered {
  static constexpr weir::Event type{"bench.Ordered"};
  std::string order;
  [[nodiscard]] std::string_view routing_key() const { return order; }
  void serialize(auto& archive) { archive(order); }
};

struct Expired : Ordered {
  static constexpr weir::Event type{"bench.Expired"};
};

struct Expiry {
  Duration deadline;

  void handle(const Ordered& ordered, weir::Context& context) const {
    context.sleep(context.message().timestamp + deadline - context.now());
    context.publish(Expired{ordered});
  }
};

sim::Scenario scenario_with(Duration deadline) {
  const auto deploy = [deadline](sim::Deployment& all) {
    // A wall clock may jump by a year.
    all.patience(std::chrono::days(3000));
    all.application("expiry", [deadline](auto& builder) { builder.add(Expiry{deadline}); });
    all.workload("customer", [](weir::Application& app, std::uint64_t round) {
      app.publish(Ordered{std::to_string(round)}).get();
    });
    all.invariant("expired", [](weir::Application& app) {
      sim::expect(sim::logged<Expired>(app).size() == sim::logged<Ordered>(app).size(),
                  "An order has not expired just once.");
    });
  };
  return {"deadlines", deploy};
}

}  // namespace

int main(int argc, char** argv) {
  const std::uint64_t seeds = argc == 2 ? std::strtoull(argv[1], nullptr, 10) : 200;
  if (argc > 2 || seeds == 0) {
    fmt::print(stderr, "Usage: weir-deadlines [SEEDS]\n");
    return 2;
  }
  const std::array<Duration, 2> deadlines{2s, std::chrono::days(30)};
  std::array<std::chrono::duration<double>, 2> used{};
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    for (std::size_t which = 0; which < deadlines.size(); ++which) {
      const sim::Plan plan = sim::generate(scenario_with(deadlines.at(which)), seed);
      const sim::TimedResult ran = sim::timed([&] { return sim::run(plan); });
      used.at(which) += ran.processor_time;
      if (!ran.result.failure) continue;
      fmt::print(stderr, "{}", sim::describe_failure({plan.scenario, seed, *ran.result.failure}));
      return 1;
    }
  }
  fmt::print(
      "{} seeds: {:.2f} s of processor time with 2 seconds, {:.2f} s with 30 days, a ratio of "
      "{:.2f}\n",
      seeds, used[0].count(), used[1].count(), used[1] / used[0]);
}
