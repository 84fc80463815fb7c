#pragma once

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "tests/process/cluster.h"

namespace weir::test {

/// The output of `--json`, line by line.
std::vector<nlohmann::json> objects(const std::string& text);
/// The lines `first`, `first + 1` and so on.
std::string numbered_lines(std::size_t count, std::size_t first = 0);
/// The size of all the segment files in a node's directory.
std::uint64_t segment_bytes_in(const std::string& directory);

/// A cluster, and the steps that tests of messaging have in common.
class Messaging : public ::testing::Test {
 protected:
  explicit Messaging(std::size_t nodes = 1, Words flags = {}) : cluster(nodes, std::move(flags)) {}

  /// The one object that a command prints with `--json`.
  [[nodiscard]] nlohmann::json ask(const Words& arguments) const;
  /// Makes a queue that is bound to the topic of its name.
  void create_queue(const std::string& name, const Words& flags = {}) const;
  void publish_lines(const std::string& topic, const std::string& lines) const;
  /// Starts `weir subscribe`, and returns once it is active.
  [[nodiscard]] std::unique_ptr<Child> subscriber(const Words& arguments,
                                                  Words environment = {}) const;
  /// Starts `weir`, as "$0", in a shell script.
  [[nodiscard]] std::unique_ptr<Child> script(const std::string& text) const;

  void await_counts(const std::string& queue, const QueueCounts& expected);
  std::size_t leader_of(const std::string& name);

  Cluster cluster;
  Client client = connect(cluster.client_options());
};

class MessagingOnThreeNodes : public Messaging {
 protected:
  MessagingOnThreeNodes();

  /// The flag with which a command uses this node for as long as it answers.
  [[nodiscard]] Words only(std::size_t node) const {
    return {"--server", cluster.port(node).address()};
  }
};

}  // namespace weir::test

namespace weir {
void PrintTo(const QueueCounts& counts, std::ostream* stream);
}  // namespace weir
