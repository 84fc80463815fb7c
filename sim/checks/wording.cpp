// The history in words, for traces and proofs.

#include <fmt/compile.h>
#include <fmt/format.h>

#include "core/base/ids.h"
#include "sim/checks/history.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

std::string show(const Error& error) {
  return fmt::format(FMT_COMPILE("{}: {}"), to_string(error.code), error.message);
}

std::string show(const Stored& stored) {
  return fmt::format(FMT_COMPILE("offset {} epoch {}{}"), stored.offset.value, stored.epoch.value,
                     stored.replayed ? " replayed" : "");
}

std::string show(const Receipt& receipt) {
  return fmt::format("{} '{}' partition {} sequence {} epoch {}{}",
                     receipt.applied ? "applied" : "rejected", receipt.result, receipt.partition,
                     receipt.sequence, receipt.epoch, receipt.replayed ? " replayed" : "");
}

std::string show(const Refused& refused) { return "refused (" + show(refused.error) + ")"; }
std::string show(const Unknown& unknown) { return "unknown (" + show(unknown.cause) + ")"; }
std::string show(const std::optional<Receipt>& found) { return found ? show(*found) : "none"; }
std::string show(const std::string& text) { return "'" + text + "'"; }

std::string show(const KeyPage& page) {
  return fmt::format("[{}]{}", fmt::join(page.keys, " "),
                     page.next ? " next " + show(*page.next) : "");
}

std::string show(const Execution& execution) {
  return std::visit([](const auto& outcome) { return show(outcome); }, execution);
}

std::string show(const Acknowledgement& acknowledgement) {
  fmt::memory_buffer line;
  for (const Copy& copy : acknowledgement.copies) {
    const std::string outcome = std::visit([](const auto& end) { return show(end); }, copy.outcome);
    fmt::format_to(fmt::appender(line), FMT_COMPILE("{}{}/{} {}"), line.size() == 0 ? "" : "; ",
                   copy.destination, copy.partition, outcome);
  }
  if (acknowledgement.live_failure)
    fmt::format_to(fmt::appender(line), "; not live: {}", acknowledgement.live_failure->message);
  return line.size() == 0 ? "no match" : fmt::to_string(line);
}

std::string show(const std::vector<StoredMessage>& messages) {
  if (messages.empty()) return "nothing";
  return fmt::format("offsets {}..{} ({}..{})", messages.front().offset, messages.back().offset,
                     token_of(messages.front().message), token_of(messages.back().message));
}

std::string show(const Delivery& delivery) {
  return fmt::format("{} (offset {} delivery {})", token_of(delivery.message), delivery.offset,
                     delivery.deliveries + delivery.given_back);
}
std::string show(const Message& message) { return std::string(token_of(message)); }

template <class Item>
std::string show_each(const std::vector<Item>& items) {
  std::string line;
  for (const Item& item : items) line += (line.empty() ? "" : ", ") + show(item);
  return line.empty() ? "nothing" : line;
}
std::string show(const std::vector<Delivery>& deliveries) { return show_each(deliveries); }
std::string show(const std::vector<Message>& messages) { return show_each(messages); }

std::string show(const QueueCounts& counts) {
  return fmt::format(
      "ready {} leased {} delayed {} parked {} acknowledged {} dead-lettered {} dropped {} "
      "purged {}",
      counts.ready, counts.leased, counts.delayed, counts.parked, counts.acknowledged,
      counts.dead_lettered, counts.dropped, counts.purged);
}
std::string show(std::uint64_t count) { return std::to_string(count); }
std::string show(const Spread& spread) {
  if (spread.behind.empty()) return "nobody behind";
  return fmt::format("behind: {}", fmt::join(spread.behind, ","));
}

std::string show(const OffsetRange& range) {
  return fmt::format("earliest {} next {}", range.earliest, range.next);
}
std::string show(Offset offset) { return fmt::format("offset {}", offset); }
std::string show(const std::optional<Stored>& stored) { return stored ? show(*stored) : "none"; }
std::string show(const HandoffTicket& ticket) { return fmt::format("handoff {}", ticket.id); }

std::string show(const PartitionInfo& info) {
  std::string line = fmt::format("epoch {} on {}", info.epoch, fmt::join(info.replicas, ","));
  if (!info.lost.empty()) line += fmt::format(" lost {}", fmt::join(info.lost, ","));
  if (info.handoff) line += fmt::format(" moving to {}", fmt::join(info.handoff->to, ","));
  return line;
}

std::string show(const std::vector<PartitionInfo>& infos) {
  std::vector<std::string> partitions;
  for (const PartitionInfo& partition : infos) partitions.push_back(show(partition));
  return fmt::to_string(fmt::join(partitions, "; "));
}
std::string show(const StateInfo& info) { return show(info.partitions); }

std::string show(const ClusterStatus& status) {
  constexpr auto kStates = words("active", "joining", "draining", "leaving");
  std::string line = status.settled ? "settled" : "not settled";
  for (const NodeStatus& node : status.nodes) {
    line += fmt::format(", n{} {}{}", node.id, kStates.at(static_cast<std::size_t>(node.state)),
                        node.reachable ? "" : " unreachable");
  }
  line += "; catalog " + show(status.catalog);
  for (const PartitionStatus& partition : status.partitions) {
    line += fmt::format("; {}/{} {}", partition.stream, partition.info.index, show(partition.info));
  }
  return line;
}

std::string ask(const call::Publish& publish) {
  const Message& message = publish.message;
  std::string line = fmt::format("publish {} to {} in {}", token_of(message), message.topic,
                                 publish.namespace_name);
  if (message.key) line += " key=" + *message.key;
  if (message.id) line += " id=" + *message.id;
  if (message.partition) line += fmt::format(" partition={}", *message.partition);
  return line;
}
std::string ask(const call::Fetch& fetch) {
  return fmt::format("fetch {} from {}", describe(fetch.partition), fetch.from);
}
std::string ask(const call::Offsets& offsets) {
  return "offsets of " + describe(offsets.partition);
}
std::string ask(const call::OffsetAt& search) {
  return fmt::format("offset of {} at {}", describe(search.partition),
                     format_time(search.time.time_since_epoch()));
}
std::string ask(const call::Receipt& receipt) {
  return fmt::format("receipt of {} in {}", receipt.id, describe(receipt.partition));
}
std::string ask(const call::Create& create) { return "create " + describe(create.destination); }
std::string ask(const call::Delete& erase) { return "delete " + describe(erase.destination); }
std::string ask(const call::Alter& alter) {
  return fmt::format("alter {}: {}", describe(alter.destination), alter.change);
}
std::string ask(const call::OpenWorker& open) {
  return fmt::format("work {} prefetch={}", describe(open.queue), open.prefetch);
}
std::string ask(const call::Take& take) {
  return fmt::format("take {} from {} as worker #{} wait={}", take.count, describe(take.queue),
                     take.worker, format_duration(take.wait));
}
std::string ask(const call::Settle& settle) {
  std::string line = fmt::format("{} {} of {} as worker #{}", name(settle.reply),
                                 show(settle.delivery), describe(settle.queue), settle.worker);
  return settle.delay > Duration{} ? line + " delay=" + format_duration(settle.delay) : line;
}
std::string ask(const call::CloseWorker& close) {
  return fmt::format("close worker #{}", close.worker);
}
std::string ask(const call::Peek& peek) {
  return fmt::format("peek at {} of {}", peek.count, describe(peek.queue));
}
std::string ask(const call::Purge& purge) { return "purge " + describe(purge.queue); }
std::string ask(const call::Count& count) { return "count " + describe(count.queue); }
std::string ask(const call::Subscribe& subscribe) {
  const std::string& share = subscribe.options.share;
  return fmt::format("subscribe to {} in {}{}", fmt::join(subscribe.options.filters, " "),
                     subscribe.namespace_name, share.empty() ? "" : " share=" + share);
}
std::string ask(const call::Receive& receive) {
  return fmt::format("receive on #{} wait={}", receive.subscription, format_duration(receive.wait));
}
std::string ask(const call::Unsubscribe& leave) {
  return fmt::format("unsubscribe #{}", leave.subscription);
}
std::string ask(const call::BeginHandoff& begin) {
  return fmt::format("hand {} to {}", describe(begin.partition), fmt::join(begin.to, ","));
}
std::string ask(const call::AwaitHandoff& await) {
  return fmt::format("await handoff {} of {}", await.handoff, describe(await.partition));
}
std::string ask(const call::AbortHandoff& abort) {
  return "abort the handoff of " + describe(abort.partition);
}
std::string ask(const call::Execute& execute) {
  const Instruction& command = execute.instruction;
  return fmt::format("execute '{}' on {} version={}{}{}", spell(command), command.target.state,
                     command.version, command.id ? " id=" + *command.id : "",
                     command.keyed ? "" : " without its key");
}
std::string ask(const call::Query& query) {
  return fmt::format("read {} version={}", describe(query.target), query.version);
}
std::string ask(const call::Trail& trail) { return "trail of " + describe(trail.target); }
std::string ask(const call::CommandReceipt& receipt) {
  return fmt::format("receipt of {} in {}", receipt.id, describe(receipt.target));
}
std::string ask(const call::ListKeys& list) {
  return fmt::format("keys of {} prefix='{}' from='{}' limit={}", list.state, list.range.prefix,
                     list.range.from, list.range.limit);
}
std::string ask(const call::CreateState& create) { return "create the state " + create.state; }
std::string ask(const call::UpgradeState& upgrade) { return "upgrade " + upgrade.state; }
std::string ask(const call::RetireVersion& retire) {
  return "retire the previous version of " + retire.state;
}
std::string ask(const call::ChangeNode& change) {
  return fmt::format("{} node {}", name(change.change), change.node);
}
std::string ask(const call::GetStatus& /*status*/) { return "status"; }

}  // namespace

std::string describe(const StreamName& destination) {
  return destination.namespace_name + "/" + destination.name;
}

std::string describe(const PartitionName& partition) {
  return fmt::format("{}/{}", describe(partition.stream), partition.index);
}

std::string describe(const RegisterName& target) { return target.state + "/" + target.key; }

std::string describe_call(const Operation& operation) {
  return std::visit([](const auto& call) { return ask(call); }, operation.call);
}

std::string describe_result(const Operation& operation) {
  if (operation.completed == kNever) return "no answer";
  if (operation.error) return "error " + show(*operation.error);
  const auto answer = [](const auto& call) {
    if constexpr (requires { call.answer; }) {
      return show(call.answer);
    } else {
      return std::string("done");
    }
  };
  return std::visit(answer, operation.call);
}

std::string describe(const Operation& operation) {
  return fmt::format("{}..{} {} #{} {} -> {}", format_time(operation.invoked.time),
                     operation.completed == kNever ? "" : format_time(operation.completed.time),
                     operation.task, operation.number, describe_call(operation),
                     describe_result(operation));
}

}  // namespace weir::sim
