#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "cli/commands.h"
#include "core/base/ids.h"

namespace weir::cli {
namespace {

/// The handoff's phase and how much it has copied, or nothing if no node reports the handoff.
std::optional<std::string> progress_of(Client& client, const HandoffTicket& ticket) {
  const Result<ClusterStatus> status = client.status();
  if (!status) return std::nullopt;
  for (const PartitionStatus& partition : status->partitions) {
    const std::optional<HandoffInfo>& handoff = partition.info.handoff;
    if (partition.stream != ticket.stream || !handoff || handoff->id != ticket.id) continue;
    std::string text(to_string(handoff->phase));
    for (const ReplicaStatus& target : partition.targets) {
      text += fmt::format(", {} bytes on node {}", target.bytes, target.node);
    }
    return text;
  }
  return std::nullopt;
}

/// Waits for the handoff to end. A large partition takes longer than any timeout, so this gives up
/// only after a whole timeout without progress.
Result<PartitionInfo> see_through(Client& client, const HandoffTicket& ticket) {
  const Progress progress;
  std::optional<std::string> before;
  while (true) {
    Future<Result<PartitionInfo>> ending = client.await_handoff(ticket);
    while (progress.visible() && !ending.ready()) {
      if (const auto text = progress_of(client, ticket)) progress.show(*text);
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    Result<PartitionInfo> result = ending.get();
    if (result || result.error().code != ErrorCode::unavailable) return result;
    std::optional<std::string> now = progress_of(client, ticket);
    if (now == before) {
      result.error().message += "; the cluster keeps trying unless you run this with --abort";
      return result;
    }
    before = std::move(now);
  }
}

/// Zero if there is no such partition.
std::size_t replicas_of(const Handoff& command, const ClusterStatus& status) {
  const auto found = std::ranges::find_if(status.partitions, [&](const PartitionStatus& each) {
    return each.stream == command.stream && each.info.index == command.partition;
  });
  return found == status.partitions.end() ? 0 : found->info.replicas.size();
}

Result<PartitionInfo> move_partition(const Handoff& command, Client& client) {
  const Result<ClusterStatus> before = client.status();
  if (!before) return fail(before.error());
  const auto ticket = client.begin_handoff(command.stream, command.partition, command.to);
  if (!ticket) return fail(ticket.error());
  if (const std::size_t had = replicas_of(command, *before); command.to.size() < had) {
    print_warning(
        fmt::format("this leaves {}/{} with fewer replicas: {} instead of {}; --to names all the "
                    "nodes that are to have one",
                    command.stream, command.partition, command.to.size(), had));
  }
  return see_through(client, *ticket);
}

Result<PartitionInfo> abort_move(const Handoff& command, Client& client) {
  const Result<void> aborted = client.abort_handoff(command.stream, command.partition);
  if (!aborted) return fail(aborted.error());
  const auto pick = [&](const auto& info) { return info.partitions.at(command.partition); };
  Result<PartitionInfo> partition = client.stream(command.stream).map(pick);
  if (partition) return partition;
  if (partition = client.queue(command.stream).map(pick); partition) return partition;
  return client.state(command.stream).map(pick);
}

}  // namespace

Result<void> run(const Status& /*command*/, const Context& context) {
  return context.client.status().map(
      [&](const ClusterStatus& status) { print(context.format.status(status)); });
}

Result<void> run(const Handoff& command, const Context& context) {
  const Result<PartitionInfo> partition =
      command.abort ? abort_move(command, context.client) : move_partition(command, context.client);
  if (!partition) return fail(partition.error());
  print(context.format.placement(command.stream, *partition));
  return {};
}

}  // namespace weir::cli
