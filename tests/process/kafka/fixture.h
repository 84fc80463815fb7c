#pragma once

#include <gmock/gmock.h>

#include <array>

#include "tests/process/cluster.h"

namespace weir::test {

/// Real nodes that speak Kafka's protocol, and other people's clients.
class KafkaClients : public ::testing::Test {
 protected:
  /// Also makes the stream `log`.
  void start(std::size_t nodes, const Words& flags = {}, const Authority* authority = nullptr);
  void restart(std::size_t node);
  /// Kills the first of three nodes, and waits until the others no longer name it as a broker.
  void kill_first_node();

  [[nodiscard]] static std::unique_ptr<Child> spawn(const Words& command);
  static Finished outcome(const Words& command, std::string_view input = "");
  /// The lines of a command that must succeed.
  static Words printed(const Words& command, std::string_view input = "");

  [[nodiscard]] Words kcat(const Words& arguments) const;
  /// A script of this folder, with the brokers as its first argument. It is run by the system's
  /// Python or Node.js, or else by the one in this `environment` under build/deps.
  [[nodiscard]] Words script(const std::string& name, const std::string& environment = "") const;
  [[nodiscard]] Words logged() const { return lines_of(cluster->ok({"read", "log"})); }

  /// Runs a client's tour on three nodes, and again with one dead. A tour is given a name. With the
  /// client's default settings it creates a topic of that name, produces four records, lists and
  /// describes topics, consumes from the start in a group of that name, lists and describes groups,
  /// leaves, produces three more records, and reads the group's lag.
  void expect_tours(const Words& tour);
  /// `login` is given a password, with which it logs in as `app` and produces "proved" to `log`.
  /// It writes `refusal` if the password is wrong.
  void expect_scram(const Words& login,
                    std::string_view refusal = "the user or the password is wrong");

  std::array<ReservedPort, 3> ports;
  ReservedPort mqtt;
  std::string brokers;
  std::optional<Cluster> cluster;

 private:
  void await_brokers(std::size_t node, std::size_t count) const;
};

}  // namespace weir::test
