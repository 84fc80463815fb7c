#pragma once

#include <filesystem>

#include "tests/process/messaging.h"
#include "tests/process/monitored.h"

namespace weir::test {

/// Nodes with their default settings, and what a test does to their files.
class Nodes : public Messaging {
 protected:
  explicit Nodes(std::size_t count, const Words& flags = {})
      : Messaging(count, kMonitored + flags) {}

  void create_stream(const std::string& name, const Words& flags = {}) const;
  /// One at a time, so that each has a batch of the log to itself.
  void publish(const std::string& stream, std::size_t count);
  /// Whether the stream holds just what `publish` has put there.
  void expect_all_published(const std::string& stream);
  [[nodiscard]] static std::string payload(std::size_t number);

  ClusterStatus await_settled();
  /// Makes a checkpoint of partition 0 by a handoff, whose target begins with one.
  void checkpoint(const std::string& destination, const std::string& nodes = "1");
  void await_log(std::size_t node, std::string_view text) { cluster.process(node).await(text); }
  /// Starts a node that is not to get as far as serving, or not yet.
  [[nodiscard]] std::unique_ptr<Child> launch(std::size_t node,
                                              const Words& command = weir_command({})) const;

  /// Those whose names hold `part`, sorted.
  [[nodiscard]] std::vector<std::filesystem::path> files_of(std::size_t node,
                                                            std::string_view part) const;
  /// The file of the log that holds this text, and where.
  [[nodiscard]] std::pair<std::filesystem::path, std::size_t> find_in_log(
      std::size_t node, std::string_view text) const;
  static void overwrite(const std::filesystem::path& file, std::size_t at, std::string_view bytes);

 private:
  std::map<std::string, std::size_t> published_;
};

class OneNode : public Nodes {
 protected:
  OneNode() : Nodes(1) {}
};

class ThreeNodes : public Nodes {
 protected:
  ThreeNodes() : Nodes(3) {}
};

}  // namespace weir::test
