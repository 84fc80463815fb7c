#include "tests/recovery/nodes.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace weir::test {

namespace fs = std::filesystem;

void Nodes::create_stream(const std::string& name, const Words& flags) const {
  cluster.ok(Words{"stream", "create", name, "--bind", name} + flags);
}

std::string Nodes::payload(std::size_t number) { return fmt::format("payload-{:04}", number); }

void Nodes::publish(const std::string& stream, std::size_t count) {
  for (; count > 0; --count) {
    only_copy(client.publish({.topic = stream, .payload = payload(published_[stream]++)}).get());
  }
}

void Nodes::expect_all_published(const std::string& stream) {
  const std::vector<StoredMessage> found = read_partition(client, stream, 0);
  ASSERT_EQ(found.size(), published_[stream]);
  for (const StoredMessage& stored : found) {
    EXPECT_EQ(stored.message.payload, payload(stored.offset.value));
  }
}

void Nodes::checkpoint(const std::string& destination, const std::string& nodes) {
  const std::size_t groups = files_of(1, ".checkpoint").size();
  cluster.ok({"handoff", destination, "0", "--to", nodes});
  await_settled();
  // Until then the directory also has the files of the group that was replaced.
  EXPECT_TRUE(eventually([&] {
    std::set<std::string> owners;
    for (const std::filesystem::path& file : files_of(1, "group-")) {
      const std::string name = file.filename();
      owners.insert(name.substr(0, name.find_first_of("-.", name.find('-') + 1)));
    }
    return owners.size() == groups;
  }));
}

ClusterStatus Nodes::await_settled() {
  Result<ClusterStatus> status;
  if (eventually([&] { return (status = client.status()) && status->settled; })) return *status;
  throw std::runtime_error(cluster.ok({"status"}));
}

std::unique_ptr<Child> Nodes::launch(std::size_t node, const Words& command) const {
  return std::make_unique<Child>(command + cluster.serve_arguments(node, cluster.data(node)));
}

std::vector<fs::path> Nodes::files_of(std::size_t node, std::string_view part) const {
  std::vector<fs::path> found;
  for (const auto& entry : fs::directory_iterator(cluster.data(node))) {
    const fs::path& file = entry.path();
    if (file.filename().string().find(part) != std::string::npos) found.push_back(file);
  }
  std::ranges::sort(found);
  return found;
}

std::pair<fs::path, std::size_t> Nodes::find_in_log(std::size_t node, std::string_view text) const {
  for (const fs::path& file : files_of(node, "log-")) {
    if (const auto at = read_file(file).find(text); at != std::string::npos) return {file, at};
  }
  throw std::runtime_error(fmt::format("node {} has no '{}' in its log", node, text));
}

void Nodes::overwrite(const fs::path& file, std::size_t at, std::string_view bytes) {
  write_file(file, read_file(file).replace(at, bytes.size(), bytes));
}

}  // namespace weir::test
