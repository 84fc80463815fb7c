#include "tests/process/messaging.h"

#include "cli/output/format.h"

void weir::PrintTo(const QueueCounts& counts, std::ostream* stream) {
  for (const auto& [name, count] : cli::kQueueCounts)
    *stream << name << '=' << counts.*count << ' ';
}

namespace weir::test {

std::vector<nlohmann::json> objects(const std::string& text) {
  std::vector<nlohmann::json> parsed;
  for (const std::string& line : lines_of(text)) parsed.push_back(nlohmann::json::parse(line));
  return parsed;
}

std::string numbered_lines(std::size_t count, std::size_t first) {
  std::string lines;
  for (std::size_t i = 0; i < count; ++i) lines += std::to_string(first + i) + '\n';
  return lines;
}

std::uint64_t segment_bytes_in(const std::string& directory) {
  std::uint64_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    std::error_code deleted;
    const std::uintmax_t size = entry.file_size(deleted);
    if (!deleted && entry.path().extension() == ".segment") bytes += size;
  }
  return bytes;
}

nlohmann::json Messaging::ask(const Words& arguments) const {
  return nlohmann::json::parse(cluster.ok(arguments + Words{"--json"}));
}

void Messaging::create_queue(const std::string& name, const Words& flags) const {
  cluster.ok(Words{"queue", "create", name, "--bind", name} + flags);
}

void Messaging::publish_lines(const std::string& topic, const std::string& lines) const {
  cluster.ok({"publish", topic, "--lines"}, lines);
}

std::unique_ptr<Child> Messaging::subscriber(const Words& arguments, Words environment) const {
  auto child = cluster.spawn(Words{"subscribe"} + arguments, std::move(environment));
  child->await("subscribed");
  return child;
}

std::unique_ptr<Child> Messaging::script(const std::string& text) const {
  return std::make_unique<Child>(Words{"sh", "-c", text} + weir_command({}),
                                 Words{"WEIR_SERVER=" + cluster.port(1).address()});
}

void Messaging::await_counts(const std::string& queue, const QueueCounts& expected) {
  QueueCounts counts;
  if (eventually([&] { return (counts = must(client.queue_counts(queue))) == expected; })) return;
  throw std::runtime_error(queue + " has " + ::testing::PrintToString(counts) + "and not " +
                           ::testing::PrintToString(expected));
}

std::size_t Messaging::leader_of(const std::string& name) {
  std::optional<NodeId> leader;
  EXPECT_TRUE(eventually([&] {
    for (const PartitionStatus& partition : must(client.status()).partitions) {
      if (partition.stream == name) leader = partition.leader;
    }
    return leader.has_value();
  }));
  return leader.value().value;
}

MessagingOnThreeNodes::MessagingOnThreeNodes() : Messaging(3) {
  // A client turns away from a node that has no catalog yet. This returns once each has it.
  create_queue("founded");
  cluster.ok({"queue", "delete", "founded"});
}

}  // namespace weir::test
