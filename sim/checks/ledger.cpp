#include "sim/checks/ledger.h"

#include <algorithm>

namespace weir::sim {
namespace {

Moment completion(const Acknowledged& entry) { return entry.operation->completed; }

}  // namespace

const Acknowledged* PartitionLedger::furthest_before(Moment moment) const {
  const auto later = std::ranges::lower_bound(records, moment, {}, completion);
  return later == records.begin() ? nullptr : &*std::prev(later);
}

Ledger::Ledger(const Evidence& evidence) {
  for (const auto& [name, log] : evidence.logs) {
    partitions[name] = {.options = &evidence.streams.at(name.stream).options, .log = &log};
  }
  for (const Operation& operation : evidence.history) {
    const auto* publish = std::get_if<call::Publish>(&operation.call);
    if (publish == nullptr) continue;
    publishes[token_of(publish->message)].push_back(&operation);
    for (const Copy& copy : publish->answer.copies) {
      const auto* stored = std::get_if<Stored>(&copy.outcome);
      const auto found =
          partitions.find({{publish->namespace_name, copy.destination}, copy.partition});
      if (stored == nullptr || found == partitions.end()) continue;
      found->second.acknowledged.push_back({&operation, &publish->message, *stored});
    }
  }
  for (auto& [name, partition] : partitions) {
    std::vector<Acknowledged> entries = partition.acknowledged;
    std::ranges::sort(entries, {}, completion);
    for (const Acknowledged& entry : entries) {
      if (partition.records.empty() ||
          entry.stored.offset > partition.records.back().stored.offset) {
        partition.records.push_back(entry);
      }
    }
  }
}

std::vector<const Operation*> Ledger::possible_sources(const StreamName& stream,
                                                       std::string_view token) const {
  std::vector<const Operation*> sources;
  const auto found = publishes.find(token);
  if (found == publishes.end()) return sources;
  for (const Operation* operation : found->second) {
    const auto& publish = std::get<call::Publish>(operation->call);
    if (publish.namespace_name != stream.namespace_name) continue;
    const Copy* copy = copy_for(publish, stream);
    if (operation->completed == kNever ||
        (copy != nullptr && !std::holds_alternative<Refused>(copy->outcome))) {
      sources.push_back(operation);
    }
  }
  return sources;
}

const Message& message_of(const Operation& publish) {
  return std::get<call::Publish>(publish.call).message;
}

const Copy* copy_for(const call::Publish& publish, const StreamName& stream) {
  if (publish.namespace_name != stream.namespace_name) return nullptr;
  const auto found = std::ranges::find(publish.answer.copies, stream.name, &Copy::destination);
  return found == publish.answer.copies.end() ? nullptr : &*found;
}

}  // namespace weir::sim
