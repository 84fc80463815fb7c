#include "bench/workloads/builds.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "bench/node.h"
#include "bench/results.h"
#include "bench/workloads/kafka.h"
#include "bench/workloads/works.h"

namespace weir::bench {
namespace {

struct BuildCost {
  double per_second = 0;
  /// Of the server's processor time, for one message.
  double nanoseconds = 0;
};

/// Only the build's own commands speak to its node, since another build's protocol may differ.
BuildCost publish_with(const std::optional<std::string>& program, const std::filesystem::path& data,
                       const traffic::Shape& shape, bool over_kafka) {
  const test::ReservedPort port;
  Nodes node(data, 1, over_kafka ? test::Words{"--kafka", port.address()} : test::Words(), program);
  node.command({"stream", "create", "bench", "--bind", "bench"});
  const auto stored = [&node] {
    const auto stream = nlohmann::json::parse(node.command({"stream", "info", "bench", "--json"}));
    return stream.at("partitions").at(0).at("next").get<std::uint64_t>();
  };
  stored();  // Waits for a leader.
  const auto idle = node.processor_time(NodeId(1));
  const double per_second =
      over_kafka ? produce_to(port.address(), shape).per_second
                 : nlohmann::json::parse(
                       node.command({"bench", "bench", "--messages", std::to_string(shape.messages),
                                     "--size", std::to_string(shape.size), "--clients",
                                     std::to_string(shape.clients), "--in-flight",
                                     std::to_string(shape.in_flight), "--json"}))
                       .at("per_second")
                       .get<double>();
  const std::chrono::duration<double, std::nano> used = node.processor_time(NodeId(1)) - idle;
  node.restart();
  if (const std::uint64_t length = stored(); length != shape.messages) {
    throw std::runtime_error(fmt::format("{} has {} of {} messages", program.value_or("this build"),
                                         length, shape.messages));
  }
  return {per_second, used.count() / static_cast<double>(shape.messages)};
}

}  // namespace

void compare_builds(const std::filesystem::path& before, const Trial& trial) {
  // A node starts in a directory of its own.
  const std::string other = std::filesystem::absolute(before);
  for (auto [shape, over_kafka] :
       {std::pair(kSmallWork, false), {kLargeWork, false}, {kKafkaWork, true}}) {
    shape.messages /= trial.divisor;
    fmt::print("{} messages of {} bytes, {} clients x {} in flight{}\nMessages a second:\n",
               shape.messages, shape.size, shape.clients, shape.in_flight,
               over_kafka ? ", from librdkafka" : "");
    Comparison rates("THIS BUILD", "BEFORE");
    std::vector<std::pair<double, double>> times;
    for (std::size_t round = 0; round < trial.rounds; ++round) {
      // They take turns to go first, since the disk may still be busy with the run before.
      BuildCost now;
      if (round % 2 == 0) now = publish_with(std::nullopt, trial.data, shape, over_kafka);
      const BuildCost then = publish_with(other, trial.data, shape, over_kafka);
      if (round % 2 == 1) now = publish_with(std::nullopt, trial.data, shape, over_kafka);
      rates.add_round(now.per_second, then.per_second);
      times.emplace_back(now.nanoseconds, then.nanoseconds);
    }
    rates.print_medians();
    fmt::print("Nanoseconds of the server's processor time for a message:\n");
    Comparison costs("THIS BUILD", "BEFORE");
    for (const auto& [now, then] : times) costs.add_round(now, then);
    costs.print_medians();
    fmt::print("\n");
  }
  fmt::print("Each stream had its full length after a SIGKILL and a restart.\n");
}

}  // namespace weir::bench
