// Whatever was acknowledged is there at the end, in every stream that matched. Nothing else is,
// except what may have been stored without an answer.

#include <algorithm>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

bool matches(std::string_view filter, std::string_view topic) {
  if (filter == "#") return true;
  const std::size_t filter_end = filter.find('/');
  const std::size_t topic_end = topic.find('/');
  const std::string_view level = filter.substr(0, filter_end);
  if (level != "+" && level != topic.substr(0, topic_end)) return false;
  if (filter_end == std::string_view::npos) return topic_end == std::string_view::npos;
  filter.remove_prefix(filter_end + 1);
  if (topic_end == std::string_view::npos) return filter == "#";
  return matches(filter, topic.substr(topic_end + 1));
}

bool bound(const StreamOptions& stream, std::string_view topic) {
  return std::ranges::any_of(stream.bindings, [&](std::string_view filter) {
    const bool wild = filter.starts_with('+') || filter.starts_with('#');
    return !(wild && topic.starts_with('$')) && matches(filter, topic);
  });
}

bool same_data(const Message& a, const Message& b) {
  return a.topic == b.topic && a.payload == b.payload && a.key == b.key && a.id == b.id &&
         a.headers == b.headers;
}

void check_destinations(const Evidence& evidence, const Operation& operation,
                        const call::Publish& publish, Judge& judge) {
  // A client that heard from no node has only its cached bindings, and acknowledges nothing.
  const std::vector<Copy>& copies = publish.answer.copies;
  const bool acknowledged = copies.empty() || std::ranges::any_of(copies, [](const Copy& copy) {
                              return std::holds_alternative<Stored>(copy.outcome);
                            });
  std::size_t expected = 0;
  for (const auto& [stream, facts] : evidence.streams) {
    if (stream.namespace_name != publish.namespace_name) continue;
    if (!bound(facts.options, publish.message.topic)) continue;
    const Copy* copy = copy_for(publish, stream);
    judge.expect(copy != nullptr || !acknowledged || operation.invoked < facts.routed_from,
                 {&operation},
                 "A publish was acknowledged without a copy for {}, which is bound to its topic.",
                 stream.name);
    if (copy == nullptr) continue;
    ++expected;
    judge.expect(copy->partition < facts.options.partitions ||
                     !std::holds_alternative<Stored>(copy->outcome),
                 {&operation}, "A copy was stored in a partition that {} does not have.",
                 stream.name);
  }
  judge.expect(copies.size() == expected, {&operation},
               "A publish went to a stream twice, or to one that is not bound to its topic.");
}

void check_partition(const Ledger& ledger, const PartitionName& name,
                     const PartitionLedger& partition, Judge& judge) {
  const Log& log = *partition.log;
  for (const auto& [operation, message, stored] : partition.acknowledged) {
    judge.expect(
        stored.offset.value < log.size(), {operation},
        "Message {} was acknowledged at offset {} of {}, which in the end has only {} messages.",
        token_of(*message), stored.offset, name, log.size());
    const Message& found = log[stored.offset.value].message;
    judge.expect(
        same_data(found, *message), {operation},
        "Message {} was acknowledged at offset {} of {}, which in the end holds other data ({}).",
        token_of(*message), stored.offset, name, token_of(found));
  }
  for (const StoredMessage& stored : log) {
    const std::string_view token = token_of(stored.message);
    const auto publishes = ledger.publishes.find(token);
    const Operation* first =
        publishes == ledger.publishes.end() ? nullptr : publishes->second.front();
    judge.expect(first != nullptr && same_data(stored.message, message_of(*first)) &&
                     bound(*partition.options, stored.message.topic),
                 {first}, "Offset {} of {} holds a message that nobody published to it.",
                 stored.offset, name);
    judge.expect(!ledger.possible_sources(name.stream, token).empty(), {first},
                 "Offset {} of {} holds {}, which was refused there or not sent there.",
                 stored.offset, name, token);
  }
}

}  // namespace

void check_durability(const Case& run, Judge& judge) {
  for (const auto& [name, partition] : run.ledger.partitions) {
    check_partition(run.ledger, name, partition, judge);
  }
  for (const Operation& operation : run.evidence.history) {
    if (const auto* publish = operation.answered_as<call::Publish>()) {
      check_destinations(run.evidence, operation, *publish, judge);
    }
  }
}

}  // namespace weir::sim
