#include "sim/checks/history.h"

#include <fmt/format.h>

#include "core/base/ids.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

std::string show(const Error& error) {
  return fmt::format("{}: {}", to_string(error.code), error.message);
}

std::string show(const Stored& stored) {
  return fmt::format("offset {} epoch {}{}", stored.offset, stored.epoch,
                     stored.replayed ? " replayed" : "");
}

std::string show(const Acknowledgement& acknowledgement) {
  std::vector<std::string> copies;
  for (const Copy& copy : acknowledgement.copies) {
    const std::string outcome = std::visit(
        Overloaded{[](const Stored& stored) { return show(stored); },
                   [](const Refused& refused) { return "refused (" + show(refused.error) + ")"; },
                   [](const Unknown& unknown) { return "unknown (" + show(unknown.cause) + ")"; }},
        copy.outcome);
    copies.push_back(fmt::format("{}/{} {}", copy.destination, copy.partition, outcome));
  }
  return copies.empty() ? "no match" : fmt::to_string(fmt::join(copies, "; "));
}

std::string show(const std::vector<StoredMessage>& messages) {
  if (messages.empty()) return "nothing";
  return fmt::format("offsets {}..{} ({}..{})", messages.front().offset, messages.back().offset,
                     token_of(messages.front().message), token_of(messages.back().message));
}

std::string show(const OffsetRange& range) {
  return fmt::format("earliest {} next {}", range.earliest, range.next);
}
std::string show(Offset offset) { return fmt::format("offset {}", offset); }
std::string show(const std::optional<Stored>& stored) { return stored ? show(*stored) : "none"; }
std::string show(const HandoffTicket& ticket) { return fmt::format("handoff {}", ticket.id); }

std::string show(const PartitionInfo& info) {
  return fmt::format("epoch {} on {}", info.epoch, fmt::join(info.replicas, ","));
}

std::string show(const StreamInfo& info) {
  std::vector<std::string> partitions;
  for (const PartitionInfo& partition : info.partitions) partitions.push_back(show(partition));
  return fmt::to_string(fmt::join(partitions, "; "));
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
std::string ask(const call::CreateStream& create) {
  return fmt::format("create {}/{}", create.stream.namespace_name, create.stream.name);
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

}  // namespace

Status Operation::status() const {
  if (completed == kNever) return Status::unknown;
  if (error) return error->code == ErrorCode::unknown_outcome ? Status::unknown : Status::failed;
  Status worst = Status::ok;
  if (const auto* publish = std::get_if<call::Publish>(&call)) {
    for (const Copy& copy : publish->answer.copies) {
      if (std::holds_alternative<Unknown>(copy.outcome)) return Status::unknown;
      if (std::holds_alternative<Refused>(copy.outcome)) worst = Status::failed;
    }
  }
  return worst;
}

std::string_view token_of(const Message& message) {
  if (message.payload && !message.payload->empty()) {
    return std::string_view(*message.payload).substr(0, message.payload->find(':'));
  }
  if (message.headers.empty() || !message.headers.front().value) return {};
  return *message.headers.front().value;
}

std::string describe(const PartitionName& partition) {
  return fmt::format("{}/{}/{}", partition.stream.namespace_name, partition.stream.name,
                     partition.index);
}

std::string describe_call(const Operation& operation) {
  return std::visit([](const auto& call) { return ask(call); }, operation.call);
}

std::string describe_result(const Operation& operation) {
  if (operation.completed == kNever) return "no answer";
  if (operation.error) return "error " + show(*operation.error);
  return std::visit(Overloaded{[](const call::AbortHandoff&) { return std::string("done"); },
                               [](const auto& call) { return show(call.answer); }},
                    operation.call);
}

std::string describe(const Operation& operation) {
  return fmt::format("{}..{} {} #{} {} -> {}", format_time(operation.invoked.time),
                     operation.completed == kNever ? "" : format_time(operation.completed.time),
                     operation.task, operation.number, describe_call(operation),
                     describe_result(operation));
}

}  // namespace weir::sim
