#include "core/client/tools/reports.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace weir::tools {

// Settings come from any node, but offsets need a leader and the right to consume. So a failure is
// only a warning, and the later partitions are not waited for.
StreamReport with_ranges(const StreamInfo& stream, Client& client, const Warn& warn) {
  StreamReport report{stream};
  for (const PartitionInfo& partition : stream.partitions) {
    const Result<OffsetRange> range = client.offsets(stream.options.name, partition.index);
    if (!range) {
      warn(fmt::format("the offsets from partition {} on are unknown: {}", partition.index,
                       range.error().message));
      break;
    }
    report.ranges.push_back(*range);
  }
  return report;
}

// Settings come from any node, but counts need a leader and the right to consume. So a failure is
// only a warning, and after a timeout the other queues are not waited for.
std::vector<QueueReport> with_counts(const std::vector<QueueInfo>& queues, Client& client,
                                     const Warn& warn) {
  std::vector<QueueReport> reports;
  bool timed_out = false;
  for (const QueueInfo& queue : queues) {
    QueueReport& report = reports.emplace_back(QueueReport{queue});
    if (timed_out) continue;
    const Result<QueueCounts> counts = client.queue_counts(queue.options.name);
    if (counts) {
      report.counts = *counts;
      continue;
    }
    warn(fmt::format("the counts of '{}' are unknown: {}", queue.options.name,
                     counts.error().message));
    timed_out = counts.error().code == ErrorCode::unavailable;
  }
  return reports;
}

Result<std::vector<ConsumerReport>> consumers_of(const std::optional<std::string>& stream,
                                                 Client& client) {
  std::vector<ConsumerReport> all;
  const auto add = [&](const std::string& source) {
    return client.consumers(source).map([&](const std::vector<ConsumerInfo>& infos) {
      std::map<std::string, std::vector<ConsumerInfo>> named;
      for (const ConsumerInfo& info : infos) named[info.name].push_back(info);
      for (auto& [name, partitions] : named) all.push_back({source, name, std::move(partitions)});
    });
  };
  if (stream) return add(*stream).map([&] { return all; });
  const Result<std::vector<StreamInfo>> streams = client.streams();
  if (!streams) return fail(streams.error());
  for (const StreamInfo& each : *streams) {
    const Result<void> added = add(each.options.name);
    if (!added && added.error().code != ErrorCode::denied) return fail(added.error());
  }
  return all;
}

Result<ConsumerReport> find_consumer(const std::string& stream, const std::string& name,
                                     Client& client) {
  const auto all = consumers_of(stream, client);
  if (!all) return fail(all.error());
  const auto found = std::ranges::find(*all, name, &ConsumerReport::name);
  if (found != all->end()) return *found;
  return fail(ErrorCode::not_found, fmt::format("'{}' has no consumer '{}'", stream, name));
}

Result<MqttSession> find_session(const std::string& id, const std::optional<std::string>& owner,
                                 Client& client) {
  Result<std::vector<MqttSession>> found = client.find_mqtt_sessions(id);
  if (!found) return fail(found.error());
  std::erase_if(*found, [&](const MqttSession& each) { return owner && *owner != each.name.user; });
  if (found->size() == 1) return std::move(found->front());
  if (found->empty()) {
    return fail(
        ErrorCode::not_found,
        fmt::format("the client '{}' of the user '{}' has no MQTT session", id, owner.value()));
  }
  constexpr std::size_t kMaxUsersNamed = 10;
  std::vector<std::string> users;
  for (const MqttSession& session : *found) {
    if (users.size() < kMaxUsersNamed) users.push_back("'" + session.name.user + "'");
  }
  return fail(ErrorCode::invalid_argument,
              fmt::format("{} users have the client id '{}', so choose one with --owner: {}{}",
                          found->size(), id, fmt::join(users, ", "),
                          found->size() > users.size() ? ", ..." : ""));
}

}  // namespace weir::tools
